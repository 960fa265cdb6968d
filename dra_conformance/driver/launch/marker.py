"""A file in the cluster's folder that tells a run's next check what the last one saw of the driver there."""

from pathlib import Path

import msgspec

from dra_conformance.cluster.handle import Handle
from node_agent.protocol import Uptime


class LastSeen(msgspec.Struct):
    uptime: Uptime
    pid: int | None = None


class Marker:
    """Exists while the run has its driver on the cluster. `node` is given for a copy on a second node."""

    def __init__(self, handle: Handle, run_id: str, node: str | None = None) -> None:
        self._file = Path(handle.folder, f"driver-{run_id}-{node}" if node else f"driver-{run_id}")

    def read(self) -> LastSeen | None:
        return msgspec.json.decode(self._file.read_bytes(), type=LastSeen) if self._file.exists() else None

    def write(self, uptime: Uptime, pid: int | None = None) -> None:
        self._file.write_bytes(msgspec.json.encode(LastSeen(uptime, pid)))

    def remove(self) -> None:
        self._file.unlink()
