"""Stops a static pod of kind's control plane by taking its manifest away."""

from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.control_plane import Component, ControlPlane
from dra_conformance.cluster.kind.engine import EngineError
from dra_conformance.cluster.kind.plan import Plan
from dra_conformance.errors import ClusterDown
from dra_conformance.kube.waiting import Deadline

# The kubelet may start the container once more before it misses the manifest, so the pod's folder must be gone too.
_STOP = """
cd /etc/kubernetes
[ ! -e "manifests/$1.yaml" ] || mv "manifests/$1.yaml" .
while pkill -KILL -f "^$1 " || ls -d /var/lib/kubelet/pods/*/containers/"$1" > /dev/null 2>&1; do sleep 0.2; done
"""
_START = """
cd /etc/kubernetes
mv "$1.yaml" manifests/
until pgrep -f "^$1 " > /dev/null; do sleep 0.2; done
"""


class KindControlPlane(ControlPlane):
    def __init__(self, cluster: Cluster, plan: Plan) -> None:
        super().__init__(cluster)
        self._plan = plan

    def _stop(self, component: Component) -> None:
        self._run(_STOP, "stop", component)

    def _start(self, component: Component, *, may_exit: bool, previous_minor: bool) -> None:
        self._run(_START, "start", component)

    def _run(self, script: str, verb: str, component: Component) -> None:
        command = ["exec", self._plan.control_plane, "sh", "-c", script, "sh", component]
        try:
            self._plan.engine.run(*command, deadline=Deadline.NODE_START)
        except (EngineError, OSError) as error:
            raise ClusterDown(f"Cannot {verb} {component}: {self._cluster.diagnose() or error}") from None
