"""Stops a static pod of kind's control plane by taking its manifest away."""

from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.control_plane import Component, ControlPlane
from dra_conformance.cluster.kind.engine import EngineError
from dra_conformance.cluster.kind.plan import KindPlan
from dra_conformance.errors import ClusterDown
from dra_conformance.waiting.deadlines import Deadline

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
[ -n "$2" ] || exit 0
# A static pod has a small share of a busy machine, and its start must not count as a component's slow reaction.
until kubectl --kubeconfig=admin.conf --server="https://127.0.0.1:${2%/*}" --insecure-skip-tls-verify \\
    get --raw="/${2#*/}" > /dev/null 2>&1 || ! pgrep -f "^$1 " > /dev/null; do sleep 1; done
"""
_PROCESS_ID = 'pgrep -f "^$1 " || true'
# The port and the path that show that it is at work. The API server's are the same on every backend.
_READINESS = {"kube-scheduler": "10259/readyz", "kube-controller-manager": "10257/healthz"}


class KindControlPlane(ControlPlane):
    def __init__(self, cluster: Cluster, plan: KindPlan) -> None:
        super().__init__(cluster)
        self._plan = plan
        self._started: dict[Component, str] = {}

    def _stop(self, component: Component) -> None:
        self._run(_STOP, "stop", component)

    def _start(self, component: Component, *, may_exit: bool, previous_minor: bool) -> None:
        self._run(_START, "start", component)
        self._started[component] = self._run(_PROCESS_ID, "find", component)

    def has_exited(self, component: Component) -> bool:
        """The kubelet may have started another."""
        return self._run(_PROCESS_ID, "find", component) != self._started[component]

    def _run(self, script: str, verb: str, component: Component) -> str:
        command = ["exec", self._plan.control_plane, "sh", "-c", script, "sh", component, _READINESS.get(component, "")]
        try:
            return self._plan.engine.run(*command, deadline=Deadline.CLUSTER_START)
        except (EngineError, OSError) as error:
            raise ClusterDown(f"Cannot {verb} {component}: {self._cluster.diagnose() or error}") from None
