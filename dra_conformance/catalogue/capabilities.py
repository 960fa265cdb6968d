"""What each backend can do, whatever the machine, the version and the options."""

from collections.abc import Mapping

import msgspec

from dra_conformance.catalogue.needs import Needs
from dra_conformance.skips import CannotApply, SkipKind


class Capabilities(msgspec.Struct, frozen=True, kw_only=True):
    # It starts its clusters. They run no one else's workloads, and their kubelets resync at the pace that it sets.
    starts_clusters: bool = True
    # The workload image is the agent's image, with Python and the fake driver in it.
    has_agent_image: bool = True
    # A program that the agent starts finds a kubeconfig on the node.
    agent_has_kubeconfig: bool = False
    # The fields of `Needs` that it cannot meet.
    refuses: Mapping[str, tuple[SkipKind, str]] = {}

    def refusal(self, needs: Needs) -> CannotApply | None:
        asked = (why for need, why in self.refuses.items() if getattr(needs, need) != getattr(Needs(), need))
        return next((CannotApply(*why) for why in asked), None)


_LEFT_ALONE = SkipKind.NO_NODE_CONTROL, "an existing cluster's components and Nodes are left alone"

OF_BACKEND = {
    "native": Capabilities(has_agent_image=False, agent_has_kubeconfig=True),
    "kind": Capabilities(
        refuses={
            "upgrades": (SkipKind.NO_NODE_CONTROL, "a node image holds one version; the native backend has two"),
            "deletes_node": (SkipKind.NO_NODE_CONTROL, "on kind, the agent's pod would go with the Node"),
        }
    ),
    "existing": Capabilities(
        starts_clusters=False,
        refuses={
            "reboots": (SkipKind.NO_NODE_CONTROL, "the harness never reboots a node of an existing cluster"),
            "stops_kubelet": (
                SkipKind.NO_NODE_CONTROL,
                "the kubelet cannot be left stopped: it is the only way to the node",
            ),
            **dict.fromkeys(("outages", "drains", "deletes_node", "upgrades"), _LEFT_ALONE),
            "pod_gc_threshold": (SkipKind.CLUSTER_SETTING, "the pod garbage collector's threshold cannot be set"),
            "binding_timeout": (SkipKind.CLUSTER_SETTING, "the scheduler's binding time-out cannot be set"),
            "new_cluster": (SkipKind.CLUSTER_SETTING, "it needs a cluster that the run starts"),
        },
    ),
}
