"""How runs on one cluster know of each other: by the agent's namespace, and a Lease in it that the janitor renews."""

import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dra_conformance.cluster.agent_pod import AgentPods
from dra_conformance.cluster.handle import RUN_LABEL
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.waiting.deadlines import timeout_scale

LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
BEAT_SECONDS = 2
_SILENT_SECONDS = 20
_LEASE_NAME = "run"
_ANNOTATION = "dra-conformance.test/existing"


@dataclass(frozen=True)
class RunNamespace:
    id: str
    nodes: Sequence[str]
    disruptive: bool

    def annotations(self) -> dict[str, str]:
        return {_ANNOTATION: json.dumps({"nodes": list(self.nodes), "disruptive": self.disruptive})}

    def clashes_with(self, other: "RunNamespace") -> bool:
        sharing = other.id != self.id and not set(self.nodes).isdisjoint(other.nodes)
        return sharing and (self.disruptive or other.disruptive)


def present(api: Api) -> list[RunNamespace]:
    """Runs of this backend that have not been removed, alive or not."""
    runs = []
    for namespace in api.each(kinds.NAMESPACE, labels=RUN_LABEL):
        metadata = namespace["metadata"]
        if (text := metadata.get("annotations", {}).get(_ANNOTATION)) and "deletionTimestamp" not in metadata:
            try:
                facts = json.loads(text)
                runs.append(
                    RunNamespace(metadata["labels"][RUN_LABEL], list(facts["nodes"]), bool(facts["disruptive"]))
                )
            except (ValueError, KeyError, TypeError):
                raise HarnessError(f"Namespace {metadata['name']} has a broken annotation {_ANNOTATION}.") from None
    return runs


def refuse_clash(api: Api, run: RunNamespace) -> None:
    for other in filter(run.clashes_with, present(api)):
        raise HarnessError(
            f"Run {other.id} is on {', '.join(other.nodes)}, and a run with --allow-disruptive shares no node. "
            "Wait for it, choose another --node, or, if it was killed, remove it with `dra-conformance clean`."
        )


def create_lease(api: Api, run_id: str) -> None:
    api.create(LEASE, LEASE.new(_LEASE_NAME, AgentPods(api, run_id).namespace, {RUN_LABEL: run_id}))


def renew_lease(api: Api, run_id: str) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())
    api.patch(LEASE, _LEASE_NAME, AgentPods(api, run_id).namespace, {"spec": {"renewTime": now}})


def silent(api: Api, run_ids: Collection[str]) -> set[str]:
    """The runs whose Lease stands still. It is watched, not read, so that no two machines' clocks are compared."""

    def renewal(run_id: str) -> object:
        lease: Object = api.get(LEASE, _LEASE_NAME, AgentPods(api, run_id).namespace) or {}
        return lease.get("spec", {}).get("renewTime")

    unchanged = {run_id: renewal(run_id) for run_id in run_ids}
    give_up = time.monotonic() + _SILENT_SECONDS * max(1.0, timeout_scale())
    while unchanged and time.monotonic() < give_up:
        time.sleep(BEAT_SECONDS / 2)
        unchanged = {run_id: first for run_id, first in unchanged.items() if renewal(run_id) == first}
    return set(unchanged)
