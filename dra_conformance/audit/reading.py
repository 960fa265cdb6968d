"""Takes a snapshot of a cluster, page by page, with nothing but GET."""

import time
from collections.abc import Iterable, Iterator

from dra_conformance.audit import facts
from dra_conformance.audit.facts import ClaimFacts, ClusterSnapshot, DeviceId, Failures, NodeFacts, PodFacts, PoolFacts
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Kind, Object

TAINT_RULES = "devicetaintrules"
_FAILED_PREPARE = "FailedPrepareDynamicResources"
# The kubelet records these only once the pod's claims are prepared.
_PAST_PREPARE = ("FailedCreatePodSandBox", "Pulling", "Pulled", "Created", "Started", "BackOff")


@facts.of_known_shape()
def read(api: Api) -> ClusterSnapshot:
    seen = ClusterSnapshot(taken_at=time.time())

    def each(kind: Kind, fields: str = "") -> Iterator[Object]:
        try:
            yield from api.each(kind, fields=fields)
        except ApiError as error:
            if error.status == 403:
                seen.unread[kind.plural] = f"no permission to list {kind.plural} across the cluster"
            elif error.status == 404:
                seen.unread[kind.plural] = f"the cluster does not serve {kind.plural} in {kind.api_version}"
            else:
                raise

    # Claims come before pods, so that a pod that a claim is reserved for cannot be too new for the list.
    allocated = filter(objects.allocation_results, each(kinds.CLAIM))
    seen.claims = {facts.full_name(claim): ClaimFacts.of(claim) for claim in allocated}
    for event in each(kinds.EVENT, f"involvedObject.kind=Pod,reason={_FAILED_PREPARE}"):
        seen.failures.setdefault(event["involvedObject"].get("uid", ""), []).append(Failures.of(event))
    seen.pods = [PodFacts.of(pod) for pod in each(kinds.POD)]
    if any(pod.uid in seen.failures and not pod.ended for pod in seen.pods):
        for event in each(kinds.EVENT, f"involvedObject.kind=Pod,reason!={_FAILED_PREPARE}"):
            uid = event["involvedObject"].get("uid")
            if uid in seen.failures and event.get("reason") in _PAST_PREPARE:
                seen.progress[uid] = max(seen.progress.get(uid, 0), Failures.of(event).last)
    seen.pools = newest_pools(each(kinds.SLICE))
    seen.devices = {DeviceId(*key, name): one for key, pool in seen.pools.items() for name, one in pool.devices.items()}
    seen.nodes = {node["metadata"]["name"]: NodeFacts.of(node) for node in each(kinds.NODE)}
    if rule_kind := _taint_rule_kind(api):
        rules = (rule["spec"] for rule in each(rule_kind) if facts.bars_new_pods(rule["spec"]["taint"]))
        # An empty selector matches every device, and a missing one none.
        seen.taint_selectors = [rule["deviceSelector"] for rule in rules if rule.get("deviceSelector") is not None]
    return seen


def newest_pools(slices: Iterable[Object]) -> dict[tuple[str, str], PoolFacts]:
    """The scheduler reads only a pool's highest generation."""
    pools: dict[tuple[str, str], PoolFacts] = {}
    for found in slices:
        spec = found["spec"]
        key, generation = (spec["driver"], spec["pool"]["name"]), spec["pool"].get("generation", 0)
        if key not in pools or pools[key].generation < generation:
            pools[key] = PoolFacts(
                generation, spec.get("nodeName"), facts.moment(found["metadata"].get("creationTimestamp"))
            )
        if pools[key].generation == generation:
            pools[key].add(found)
    return pools


def _taint_rule_kind(api: Api) -> Kind | None:
    groups = (group for group in api.request("GET", "/apis")["groups"] if group["name"] == "resource.k8s.io")
    for version in (version["groupVersion"] for group in groups for version in group["versions"]):
        if any(found["name"] == TAINT_RULES for found in api.request("GET", f"/apis/{version}")["resources"]):
            return kinds.taint_rule_kind(version)
    return None
