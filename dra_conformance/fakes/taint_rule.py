"""An administrator's DeviceTaintRule."""

from dra_conformance.catalogue.needs import Feature
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting import journal
from dra_conformance.workloads.namespace import Workloads
from node_common.script import Effect

ADMIN_TAINT = "dra-conformance.test/maintenance"


class TaintRule:
    def __init__(self, workloads: Workloads, selector: Object, effect: Effect, api_version: str | None = None) -> None:
        """Without `api_version`, the newest that the cluster serves."""
        api_version = api_version or workloads.cluster.handle.features.get(Feature.TAINT_RULES)
        if api_version is None:
            raise HarnessError("A check that makes a taint rule must declare that it needs Feature.TAINT_RULES.")
        self._api, self._kind = workloads.cluster.api, kinds.taint_rule_kind(api_version)
        spec = {"deviceSelector": selector, "taint": {"key": ADMIN_TAINT, "effect": effect}}
        self._name = workloads.create(self._kind, spec=spec)["metadata"]["name"]

    def lift(self) -> None:
        journal.note("faults", "Lift the admin's rule")
        self._api.delete(self._kind, self._name)
