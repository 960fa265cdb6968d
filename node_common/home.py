"""The files of one fake driver on its node. Those under /var/lib outlive a crash and a reboot."""

import fcntl
import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from node_common.script import Script

HOMES = Path(os.environ.get("FAKE_DRIVER_HOMES", "/var/lib/dra-conformance"))
KUBELET_ROOT = Path(os.environ.get("KUBELET_ROOT", "/var/lib/kubelet"))
# The kubelet's --root-dir does not move this one.
DEVICE_PLUGIN_ROOT = Path(os.environ.get("DEVICE_PLUGIN_ROOT", "/var/lib/kubelet/device-plugins"))
CDI_ROOT = Path(os.environ.get("CDI_ROOT", "/var/run/cdi"))


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{threading.get_native_id()}.draft")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError:
        with suppress(OSError):
            draft.unlink()
        raise


class Home:
    def __init__(self, process_name: str) -> None:
        """That is the driver's name, followed in a second instance by + and a number."""
        parts = re.fullmatch(r"([A-Za-z][A-Za-z0-9.-]{0,62})(\+[0-9]+|)", process_name)
        if not parts:
            raise ValueError(f"{process_name!r} is not a driver name")
        name, instance = parts.groups()
        self.name = name
        self.folder = HOMES / process_name
        self.script_file = self.folder / "script.json"
        self.calls_file = self.folder / "calls.jsonl"
        self.plugin_folder = KUBELET_ROOT / "plugins" / name
        self.checkpoint_file = self.plugin_folder / "checkpoint.json"
        self.output_file = self.folder / "output.log"
        self._registration = KUBELET_ROOT / "plugins_registry" / f"{name}{instance}-reg"
        self.dra_socket = self.plugin_folder / f"dra{instance}.sock"
        self.device_plugin_socket = DEVICE_PLUGIN_ROOT / f"{name}.sock"

    def script(self) -> Script:
        return msgspec.json.decode(self.script_file.read_bytes(), type=Script)

    def write_script(self, script: Script) -> None:
        write_atomically(self.script_file, msgspec.json.encode(script))

    def registration_socket(self, reboots: int) -> Path:
        return Path(f"{self._registration}{reboots or ''}.sock")

    def registration_sockets(self) -> list[Path]:
        """Also those that a reboot has left behind."""
        pattern = re.compile(re.escape(self._registration.name) + r"[0-9]*\.sock")
        return [path for path in self._registration.parent.glob("*.sock") if pattern.fullmatch(path.name)]

    def remove_sockets_of_dead_instances(self) -> None:
        registrations = self._registration.parent.glob(f"{self.name}+*-reg.sock")
        for path in (*registrations, *self.plugin_folder.glob("dra+*.sock")):
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(str(path)):
                    path.unlink(missing_ok=True)

    @contextmanager
    def file_lock(self) -> Iterator[None]:
        self.plugin_folder.mkdir(parents=True, exist_ok=True)
        folder = os.open(self.plugin_folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def cdi_file(self, claim_uid: str) -> Path:
        return CDI_ROOT / f"{self.name}_{claim_uid}.json"

    def cdi_files(self) -> list[Path]:
        return sorted(CDI_ROOT.glob(self.cdi_file("*").name))

    def remove_drafts(self) -> None:
        """Those that a kill in mid-write has left."""
        for file in (self.plugin_folder / "*", self.cdi_file("*")):
            for draft in file.parent.glob(f".{file.name}.*.draft"):
                with suppress(OSError):
                    draft.unlink()


class StandaloneHome(Home):
    """Only the driver itself writes this script, so it is never read back: it may list thousands of devices."""

    _script: Script

    def script(self) -> Script:
        return self._script

    def write_script(self, script: Script) -> None:
        super().write_script(script)
        # A new object is how the driver's loops know of a change.
        self._script = msgspec.structs.replace(script)
