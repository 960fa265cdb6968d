"""What a run could leave on the host."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

# The first six are those that a kubelet sets as it starts; the rest are set by network plugins.
_SYSCTLS = (
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
    "net/ipv4/ip_forward",
    "net/ipv4/conf/all/route_localnet",
    "net/ipv6/conf/all/forwarding",
    "kernel/hostname",
)
_FIREWALL_LISTINGS = (("iptables", "-S"), ("iptables", "-t", "nat", "-S"), ("nft", "--stateless", "list", "ruleset"))
_NODE_PATHS = ("/var/lib/kubelet", "/var/lib/dra-conformance", "/var/lib/cni", "/var/log/pods", "/run/cdi")
_LISTENING = "0A"


def snapshot():
    """Equal before and after a run, unless something else changes the host meanwhile."""
    return {
        "sysctls": {name: _read(Path("/proc/sys", name)) for name in _SYSCTLS},
        "mounts": sorted(line.split()[4] for line in _read(Path("/proc/self/mountinfo")).splitlines()),
        "links": sorted(line.partition(":")[0].strip() for line in _read(Path("/proc/net/dev")).splitlines()[2:]),
        "firewall": [_output(command) for command in _FIREWALL_LISTINGS if shutil.which(command[0])],
        "tables": _read(Path("/proc/net/ip_tables_names")),
        "node paths": [path for path in _NODE_PATHS if os.path.exists(path)],
    }


def process_table():
    """The parent and start time of every process that is not a zombie. An id alone may be used again."""
    table = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        fields = _read(file).rpartition(")")[2].split()
        if fields and fields[0] != "Z":
            table[int(file.parent.name)] = (int(fields[1]), fields[19])
    return table


def command_line(pid):
    return _read(Path(f"/proc/{pid}/cmdline")).replace("\0", " ").strip()


def listening_addresses(pids):
    """Each address, in the kernel's hexadecimal, on which these processes listen in the host's network."""
    sockets = set()
    for pid in pids:
        with suppress(OSError):
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):
                    sockets.add(os.readlink(descriptor))
    rows = [line.split() for name in ("tcp", "tcp6") for line in _read(Path("/proc/net", name)).splitlines()[1:]]
    return {row[1].partition(":")[0] for row in rows if row[3] == _LISTENING and f"socket:[{row[9]}]" in sockets}


class Footprint:
    """The processes and cgroups of the native clusters in one state folder, whatever else the machine runs."""

    def __init__(self, state):
        self._state = state
        self.processes, self.cgroups = {}, set()

    def look(self):
        """Add what is there now."""
        table = process_table()
        family = {pid for pid in table if str(self._state) in command_line(pid)}
        while children := {pid for pid, (parent, _) in table.items() if parent in family} - family:
            family |= children
        self.processes |= {(pid, table[pid][1]): command_line(pid) for pid in family}
        for file in self._state.glob("*/cgroups.json"):
            self.cgroups.update(json.loads(_read(file) or "{}").values())

    def running(self, word=""):
        table = process_table()
        alive = {(pid, started) for pid, (_, started) in table.items()}
        return {key[0]: command for key, command in self.processes.items() if key in alive and word in command}

    def remains(self):
        self.look()
        folders = [str(path) for path in self._state.glob("*")]
        return [*self.running().values(), *filter(os.path.exists, sorted(self.cgroups)), *folders]


def _read(path):
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _output(command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def process_of(cluster, word):
    """The innermost of the cluster's processes with `word` in its command; `unshare` repeats its child's."""
    commands = {pid: command_line(pid) for pid in process_table()}
    (pid,) = (
        pid
        for pid, command in commands.items()
        if word in command and str(cluster.folder.path) in command and not command.startswith("unshare")
    )
    return pid
