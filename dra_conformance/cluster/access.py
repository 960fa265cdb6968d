"""One check's access to a cluster: what the cluster shares with its nodes and its control plane."""

from pathlib import Path

from dra_conformance.catalogue import capabilities
from dra_conformance.catalogue.needs import Needs
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.errors import HarnessError
from dra_conformance.kube.api import Api


class ClusterAccess:
    def __init__(self, handle: Handle, needs: Needs) -> None:
        self.handle, self.needs = handle, needs
        self.capabilities = capabilities.OF_BACKEND[handle.backend]
        self.folder = ClusterFolder(Path(handle.folder))
        self.api = Api(Path(handle.kubeconfig), handle.context, self.diagnose)
        # False once a check has done something whose effects outlast it.
        self.reusable = True

    @property
    def dedicated(self) -> bool:
        """Whether it runs no one else's workloads."""
        return self.capabilities.starts_clusters

    def require(self, need: str) -> None:
        if not getattr(self.needs, need):
            raise HarnessError(f"A check that does this to a cluster must declare Needs({need}=True).")

    def diagnose(self) -> str:
        """Why the cluster is down, if the backend knows that it is."""
        return self.folder.breakdown() if self.dedicated else self.folder.failure()

    def confirm_alive(self) -> None:
        if failure := self.diagnose():
            raise HarnessError(f"The cluster died: {failure}")
        self.api.raw("GET", "/version")
