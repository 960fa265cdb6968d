"""The rules about pods, devices and claims. Each is a pure function of a snapshot."""

from collections import defaultdict
from collections.abc import Iterator

from dra_conformance.audit.facts import BadHealth, ClusterSnapshot, DeviceId, PodFacts
from dra_conformance.audit.findings import AuditFinding, Criteria, span

# The kubelet retries every 60 to 90 s, but after a burst it records only one event in 5 minutes for a pod.
_LONGEST_SILENCE = 15 * 60


def stuck_in_prepare(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[AuditFinding]:
    """Goes by events. The phase will not do: it can stay Running after a reboot, or Pending once the pod runs."""
    for pod in seen.pods:
        if pod.ended or pod.due_to_go:
            continue
        progress = max(pod.last_start, seen.progress.get(pod.uid, 0))
        failures = [found for found in seen.failures.get(pod.uid, []) if found.last > progress]
        if (times := sum(found.times for found in failures)) < 2:
            continue
        latest = max(failures, key=lambda found: found.last)
        age = seen.taken_at - max(progress, min(found.first for found in failures))
        if age >= criteria.older_than and seen.taken_at - latest.last <= _LONGEST_SILENCE:
            summary = f"Prepare has failed at least {times} times in {span(age)}: {latest.message}"
            details = {"failures": times, "seconds": int(age), "message": latest.message, "claims": list(pod.claims)}
            yield AuditFinding(pod.name, pod.node, summary, details, (pod.uid,))


def rejected_pods(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[AuditFinding]:
    for pod in seen.pods:
        if pod.rejected_at is None or pod.due_to_go:
            continue
        if (age := seen.taken_at - pod.rejected_at) >= criteria.older_than:
            details = {"seconds": int(age), "message": pod.message}
            yield AuditFinding(pod.name, pod.node, f"Rejected {span(age)} ago: {pod.message}", details, (pod.uid,))


def unhealthy_devices(seen: ClusterSnapshot, _: Criteria) -> Iterator[AuditFinding]:
    holders: dict[tuple[DeviceId | str, str | None], dict[str, PodFacts]] = defaultdict(dict)
    for pod in seen.pods:
        # The status of a pod that has ended is no longer kept up.
        for report in () if pod.ended else pod.unhealthy:
            holders[_device_behind(report, seen) or report.resource_id, pod.node][pod.name] = pod
    for (device, node), pods in holders.items():
        users = sorted(name for name, pod in pods.items() if not pod.due_to_go)
        allocatable = _is_allocatable(device, seen) if isinstance(device, DeviceId) else None
        if users or allocatable:
            use = f"In use by {', '.join(users)}." if users else "Its pods are being deleted."
            outlook = {
                True: " Still allocatable: no taint keeps the next pod off.",
                False: " Already tainted or withdrawn.",
                None: "",
            }[allocatable]
            yield AuditFinding(str(device), node, use + outlook, {"inUseBy": users, "allocatable": allocatable})


def _device_behind(report: BadHealth, seen: ClusterSnapshot) -> DeviceId | None:
    """Pod status names a device by its first CDI ID, which the driver makes up, or else as driver/pool/device."""
    claim = seen.claims.get(report.claim or "")
    devices = {share.device for share in claim.shares} if claim else set()
    exact = {device for device in devices if str(device) == report.resource_id}
    alike = {device for device in devices if report.resource_id.endswith((f"={device.name}", f"-{device.name}"))}
    return next((found.pop() for found in (exact, devices, alike) if len(found) == 1), None)


def _is_allocatable(device: DeviceId, seen: ClusterSnapshot) -> bool | None:
    """None where a taint rule that selects by class or CEL may cover it."""
    if device not in seen.devices or seen.devices[device].tainted:
        return False
    own = {"driver": device.driver, "pool": device.pool, "device": device.name}
    covering = [rule for rule in seen.taint_selectors if all(rule.get(key, own[key]) == own[key] for key in own)]
    if any(set(rule) <= set(own) for rule in covering):
        return False
    return None if covering else True


def leaked_claims(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[AuditFinding]:
    """Every claim looks leaked in the moment of its release, so only a second look makes these findings good."""

    def is_overdue(pod: PodFacts) -> bool:
        return pod.due_to_go is not None and seen.taken_at - pod.due_to_go >= criteria.older_than

    pods = {pod.uid: pod for pod in seen.pods}
    live = {pod.uid for pod in seen.pods if not (pod.ended or is_overdue(pod))}
    wanted = {name for uid in live for name in pods[uid].claims}
    for name, claim in seen.claims.items():
        users = claim.reserved_for
        if claim.has_other_users or not live.isdisjoint(users) or (name in wanted and not users):
            continue
        fates = [f"pod {user}, which {_fate(pods.get(uid), seen)}" for uid, user in users.items()]
        devices = [str(share.device) for share in claim.shares]
        summary = f"Holds {', '.join(devices)} for {' and '.join(fates) or 'no pod'}."
        node = next((seen.devices[share.device].node for share in claim.shares if share.device in seen.devices), None)
        details: dict[str, object] = {"devices": devices, "reservedFor": list(users.values())}
        yield AuditFinding(name, node, summary, details, (claim.uid, *sorted(users)))


def stuck_terminating(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[AuditFinding]:
    """A failing unprepare leaves no event, and the kubelet withholds the pod's final phase until it has succeeded."""
    for pod in seen.pods:
        node = seen.nodes.get(pod.node or "")
        if not (pod.claims and pod.due_to_go and pod.awaits_kubelet and node and node.is_ready) or pod.ended:
            continue
        if (age := seen.taken_at - max(pod.due_to_go, node.ready_changed_at)) >= criteria.older_than:
            held = (share for name in pod.claims if name in seen.claims for share in seen.claims[name].shares)
            drivers = sorted({share.device.driver for share in held})
            summary = f"Should have gone {span(age)} ago, and has claims of {', '.join(drivers) or 'no known driver'}."
            details = {"seconds": int(age), "claims": list(pod.claims), "drivers": drivers}
            yield AuditFinding(pod.name, pod.node, summary, details, (pod.uid,))


def claims_on_lost_nodes(seen: ClusterSnapshot, criteria: Criteria) -> Iterator[AuditFinding]:
    lost_for = {name: seen.taken_at - node.ready_changed_at for name, node in seen.nodes.items() if node.is_lost}
    stranded = {pod.uid: pod for pod in seen.pods if pod.node in lost_for and not pod.ended}
    for name, claim in seen.claims.items():
        for node in sorted({str(stranded[uid].node) for uid in claim.reserved_for if uid in stranded}):
            if lost_for[node] >= criteria.older_than:
                users = sorted(
                    user for uid, user in claim.reserved_for.items() if uid in stranded and stranded[uid].node == node
                )
                devices = [str(share.device) for share in claim.shares]
                summary = (
                    f"Holds {', '.join(devices)} for {', '.join(users)}, on a node lost {span(lost_for[node])} ago."
                )
                details = {"devices": devices, "reservedFor": users, "seconds": int(lost_for[node])}
                yield AuditFinding(name, node, summary, details, (claim.uid, node))


def _fate(pod: PodFacts | None, seen: ClusterSnapshot) -> str:
    if pod is None:
        return "is gone"
    if pod.ended or pod.due_to_go is None:
        return "has ended"
    return f"should have gone {span(seen.taken_at - pod.due_to_go)} ago"
