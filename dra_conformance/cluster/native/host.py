"""What the native backend asks of the machine, and how its janitor gets to be root in a usable cgroup."""

import os
import shutil
import site
import subprocess
import sys
import threading
import time
from pathlib import Path

from dra_conformance.cluster import capacity, inotify, own_cgroups
from dra_conformance.errors import HarnessError

_CAP_SYS_ADMIN = 21
_TICKET_RENEWAL_SECONDS = 60


def obstacles(sudo: bool) -> list[str]:
    if sys.platform != "linux":
        return ["It needs Linux."]
    from dra_conformance.cluster.native import cgroups

    found = []
    if os.geteuid() != 0:
        if not sudo:
            found.append("It needs root: add --sudo, which elevates the cluster alone.")
        elif not shutil.which("sudo"):
            found.append("--sudo needs sudo, which is not on PATH.")
    elif not _has_capability(_CAP_SYS_ADMIN):
        found.append("It needs CAP_SYS_ADMIN: in a container, run with --privileged.")
    elif not all(os.access(hierarchy.own, os.W_OK) for hierarchy in own_cgroups.hierarchies()):
        found.append("It needs to create cgroups, and /sys/fs/cgroup is read-only.")
    if not shutil.which("unshare"):
        found.append("It needs `unshare`: install util-linux.")
    if not _under_systemd_v2() and (missing := cgroups.missing_controllers()):
        found.append(f"It needs the cgroup controllers {', '.join(missing)}: have them delegated to this cgroup.")
    return found


def needs_sudo(sudo: bool) -> bool:
    return sudo and os.geteuid() != 0


def ask_for_sudo() -> None:
    """Asks for the password now, while there is a terminal to ask on; later calls use sudo's ticket."""
    if not shutil.which("sudo"):
        raise HarnessError("The native backend needs root, and sudo is not on PATH.")
    if subprocess.run(["sudo", "true"], check=False).returncode:
        raise HarnessError("sudo refused, and the native backend needs root.")


def keep_sudo_ticket() -> None:
    """A run starts clusters until its end, by when the ticket would have lapsed."""

    def renew() -> None:
        while True:
            time.sleep(_TICKET_RENEWAL_SECONDS)
            subprocess.run(["sudo", "--non-interactive", "true"], stdin=subprocess.DEVNULL, capture_output=True)

    threading.Thread(target=renew, daemon=True).start()


def python_environment() -> dict[str, str]:
    """What root's Python needs to find the packages that this one does, `pip install --user` included."""
    path = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(":") if entry]
    return {"PYTHONPATH": ":".join(path), "PYTHONUSERBASE": site.getuserbase()}


def as_root(command: list[str]) -> list[str]:
    if os.geteuid() == 0:
        return command
    variables = [f"{name}={value}" for name, value in python_environment().items()]
    return ["sudo", "--non-interactive", "env", *variables, *command]


def in_delegated_cgroup(command: list[str]) -> list[str]:
    """systemd owns a v2 tree, and hands controllers only to a scope that asks. The scope joins the caller's slice."""
    if not _under_systemd_v2():
        return command
    own = Path("/proc/self/cgroup").read_text().strip().rpartition("::")[2]
    scope = ["systemd-run", "--scope", "--quiet", "--collect", "--property=Delegate=yes"]
    return [*scope, f"--slice={system_slice(own)}", *command]


def system_slice(cgroup: str) -> str:
    """The innermost slice of the system manager. Slices below a service belong to a user's own manager."""
    innermost = "-.slice"
    for part in filter(None, cgroup.split("/")):
        if not part.endswith(".slice"):
            break
        innermost = part
    return innermost


def _under_systemd_v2() -> bool:

    return own_cgroups.is_v2() and Path("/run/systemd/system").is_dir() and shutil.which("systemd-run") is not None


def _has_capability(number: int) -> bool:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return bool(int(status["CapEff"], 16) >> number & 1)


def instances_held_by_root(sudo: bool) -> int:
    """Nodes run as root, whose inotify instances no other user can see."""
    if not needs_sudo(sudo):
        return inotify.held_by(0)
    done = subprocess.run(as_root([sys.executable, "-I", inotify.__file__]), capture_output=True, check=False)
    return capacity.UNSEEN_INSTANCES if done.returncode else int(done.stdout)
