"""How many writes of a ResourceSlice the API server has refused since the run installed the driver."""

from pathlib import Path

from dra_conformance.audit import inventory
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.skips import CannotApply, SkipKind


class RefusedSlices:
    def __init__(self, client: NodeClient) -> None:
        self._client = client
        # A kept cluster also remembers the refusals of earlier builds.
        self._earlier = Path(client.cluster.handle.folder, f"driver-{client.run_id}.refusals")

    def start_counting(self) -> None:
        if self._client.cluster.dedicated:
            self._earlier.write_text(str(self._ever()))

    def count(self) -> int:
        if not self._client.cluster.dedicated:
            raise CannotApply(SkipKind.CLUSTER_SETTING, "the API server's count of refusals includes other drivers'")
        return self._ever() - int(self._earlier.read_text())

    def _ever(self) -> int:
        return inventory.refused_slice_writes(self._client.api.raw("GET", "/metrics").decode())
