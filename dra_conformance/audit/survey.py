"""One audit: every rule that the permissions allow, and a second look at what they find."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dra_conformance.audit import allocations, overbooking, pools, rules
from dra_conformance.audit.facts import ClusterSnapshot, of_known_shape
from dra_conformance.audit.findings import AuditFinding, Criteria
from dra_conformance.audit.reading import TAINT_RULES
from dra_conformance.kube import kinds

_PODS, _CLAIMS, _SLICES, _NODES = (kind.plural for kind in (kinds.POD, kinds.CLAIM, kinds.SLICE, kinds.NODE))


@dataclass(frozen=True)
class AuditRule:
    apply: Callable[[ClusterSnapshot, Criteria], Iterator[AuditFinding]]
    reads: tuple[str, ...]
    hint: str


RULES = {
    "stuck-prepare": AuditRule(
        rules.stuck_in_prepare,
        (_PODS, kinds.EVENT.plural),
        "The kubelet never gives up. Repair the driver, or taint the device and delete the pod.",
    ),
    "unhealthy-device": AuditRule(
        rules.unhealthy_devices,
        (_PODS, _CLAIMS, _SLICES, TAINT_RULES),
        "Health alone moves no pod. A NoSchedule taint keeps new pods off, and NoExecute evicts.",
    ),
    "rejected-pod": AuditRule(rules.rejected_pods, (_PODS,), "`dra-conformance reap` removes these."),
    "overbooked-node": AuditRule(
        overbooking.overbooked_nodes,
        (_PODS, _CLAIMS, _SLICES, _NODES),
        "The scheduler counts requests and claims apart. Mirror each claim in its pod's requests.",
    ),
    "leaked-claim": AuditRule(
        rules.leaked_claims,
        (_PODS, _CLAIMS),
        "If a pod cannot go, see why unprepare fails on its node. Otherwise delete the claim.",
    ),
    "stuck-terminating": AuditRule(
        rules.stuck_terminating,
        (_PODS, _CLAIMS, _NODES),
        "See in the kubelet's log why unprepare fails. A forced deletion frees the device while it is prepared.",
    ),
    "claim-on-lost-node": AuditRule(
        rules.claims_on_lost_nodes,
        (_PODS, _CLAIMS, _NODES),
        "If the machine is off, taint its Node with node.kubernetes.io/out-of-service.",
    ),
    "double-allocation": AuditRule(
        allocations.double_allocations,
        (_CLAIMS, _SLICES),
        "Only the driver keeps these claims apart. Delete the pods of all but one.",
    ),
    "empty-pool": AuditRule(pools.empty_pools, (_SLICES,), "The driver runs, and has found no hardware."),
    "incomplete-pool": AuditRule(
        pools.incomplete_pools,
        (_SLICES,),
        "From 1.35 the scheduler allocates nothing from such a pool. See why the driver cannot publish.",
    ),
    "missing-slices": AuditRule(
        pools.missing_slices,
        (_SLICES, _NODES),
        "The kubelet wipes the slices of a driver that is gone. See whether the driver runs on the node.",
    ),
}


@dataclass(frozen=True)
class Survey:
    # Both by the name of the rule.
    findings: dict[str, list[AuditFinding]]
    not_checked: dict[str, str]
    notes: list[str]
    counts: dict[str, int]


@of_known_shape()
def judge(seen: ClusterSnapshot, criteria: Criteria) -> Survey:
    findings, not_checked = {}, {}
    for name, rule in RULES.items():
        if reasons := [seen.unread[plural] for plural in rule.reads if plural in seen.unread]:
            not_checked[name] = "; ".join(reasons)
        elif found := sorted(rule.apply(seen, criteria), key=lambda finding: finding.subject):
            findings[name] = found
    counts = {"pods": len(seen.pods), "claims": len(seen.claims), "devices": len(seen.devices)}
    return Survey(findings, not_checked, list(_blind_spots(seen, criteria)), counts | {"nodes": len(seen.nodes)})


def audit(look: Callable[[], ClusterSnapshot], criteria: Criteria, settle: float) -> Survey:
    """The lists are not of one instant, and controllers take a moment. Only what two looks both see counts."""
    first = judge(look(), criteria)
    if not first.findings:
        return first
    time.sleep(settle)
    second = judge(look(), criteria)
    earlier = {(name, found.subject, found.identity) for name, listed in first.findings.items() for found in listed}
    lasting = {
        name: kept
        for name, listed in second.findings.items()
        if (kept := [found for found in listed if (name, found.subject, found.identity) in earlier])
    }
    return Survey(lasting, first.not_checked | second.not_checked, second.notes, second.counts)


def _blind_spots(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[str]:
    running = [pod for pod in seen.pods if pod.claims and pod.last_start and not pod.ended]
    if silent := sum(not pod.reports_health for pod in running):
        yield f"{silent} of {len(running)} running pods with claims show no device health."
    for driver in overbooking.memory_left_out(seen, criteria):
        yield f"The memory of {driver} was taken to be its devices' own. If it is the node's, pass --memory-driver."
    published = {device.driver for device in seen.devices}
    for driver in sorted((criteria.cpu_drivers | criteria.memory_drivers) - published):
        yield f"No devices of {driver} were seen."
