"""The fake driver's record of prepared claims. The node agent reads it too, so this loads no gRPC."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from node_common.home import Home, write_atomically

MODES = ("normal", "fast", "quiet")


class Refusal(Exception):
    """The claim cannot be prepared or unprepared; the text goes to the kubelet."""


class Grant(msgspec.Struct):
    request: str
    pool: str
    device: str
    exclusive: bool
    cores: list[int] = []
    slots: list[int] = []
    # Each is counterSet/counter.
    counters: list[str] = []
    share_id: str | None = None
    cdi_name: str = ""
    mode: str = MODES[0]
    # The other settings of its configuration, where they are not the default.
    tuning: dict[str, int] = {}


class PreparedClaim(msgspec.Struct):
    name: str
    grants: list[Grant]
    namespace: str = ""
    # The UIDs of the pods that it was reserved for when it was first prepared.
    pods: list[str] = []


def read_checkpoint(home: Home, read: Callable[[Path], bytes] = Path.read_bytes) -> dict[str, PreparedClaim]:
    try:
        return msgspec.json.decode(read(home.checkpoint_file), type=dict[str, PreparedClaim])
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError, OSError) as error:
        raise Refusal(f"the checkpoint is unreadable: {error}") from error


def write_checkpoint(
    home: Home, prepared: dict[str, PreparedClaim], write: Callable[[Path, bytes], None] = write_atomically
) -> None:
    write(home.checkpoint_file, msgspec.json.encode(prepared))
