"""The file that records which claims are prepared. The node agent reads it too, so this loads no gRPC."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from fake_driver.grants import Grant, Refusal
from fake_driver.home import Home, write_atomically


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
