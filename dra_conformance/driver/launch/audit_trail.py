"""The part of the cluster's audit log that is about this launch of the driver, and about the present check."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from dra_conformance.driver.node_client import NodeClient
from dra_conformance.kube.kinds import Object


class _Places(msgspec.Struct):
    """Lines of the log. A kept cluster also has the requests of earlier builds."""

    launch: int
    read: int
    # For the lines after those that were read.
    is_excused: bool = False


class AuditTrail:
    """It keeps its places in a file, since a check may have several subjects. Without a log it has no lines."""

    def __init__(self, client: NodeClient) -> None:
        self._cluster = client.cluster
        self._file = Path(client.cluster.handle.folder, f"driver-{client.run_id}.audit")

    @property
    def exists(self) -> bool:
        return self._file.exists()

    @property
    def is_excused(self) -> bool:
        return self.exists and self._places().is_excused

    def begin(self) -> None:
        """Before the driver is launched."""
        if (lines := self._cluster.audit_log()) is not None:
            self._save(_Places(len(lines), len(lines)))

    def excuse(self) -> None:
        """Until the check ends."""
        if self.exists:
            self._save(msgspec.structs.replace(self._places(), is_excused=True))

    def since_launch(self) -> list[str]:
        return self._cluster.audit_log(self._places().launch) or [] if self.exists else []

    def of_check(self) -> list[str]:
        """Since the check before ended."""
        return self._cluster.audit_log(self._places().read) or [] if self.exists else []

    def end_check(self) -> list[str]:
        """Returns its lines."""
        lines = self.of_check()
        if self.exists:
            places = self._places()
            self._save(_Places(places.launch, places.read + len(lines)))
        return lines

    def _places(self) -> _Places:
        return msgspec.json.decode(self._file.read_bytes(), type=_Places)

    def _save(self, places: _Places) -> None:
        self._file.write_bytes(msgspec.json.encode(places))


def events_in(lines: Iterable[str]) -> Iterator[Object]:
    for line in lines:
        # An API server that is killed may leave half a line.
        with suppress(ValueError):
            yield json.loads(line)
