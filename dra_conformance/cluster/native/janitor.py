"""The one process of a cluster that stays in the host's namespaces. It undoes all once the run is gone."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from dra_conformance.cluster import own_cgroups
from dra_conformance.cluster.native import cgroups, plan, watchdog
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.text import tail

_POLL_SECONDS = 0.2


def _groups_file(folder: ClusterFolder) -> Path:
    return folder.path / "cgroups.json"


def has_left_cgroups(folder: ClusterFolder) -> bool:
    return _groups_file(folder).exists()


def _groups(folder: ClusterFolder) -> list[Path]:
    return list(map(Path, json.loads(_groups_file(folder).read_text()).values())) if has_left_cgroups(folder) else []


def _thaw(folder: ClusterFolder) -> None:
    for group in _groups(folder):
        cgroups.thaw(group)


def sweep(folder: ClusterFolder) -> None:
    _thaw(folder)
    for group in _groups(folder):
        cgroups.remove_cluster_group(group)
    folder.remove()


def _start_control_plane(folder: ClusterFolder) -> subprocess.Popen[bytes]:
    cluster = plan.read_plan(folder.path)
    groups = {found.controllers: str(found.own / cluster.cgroup) for found in own_cgroups.hierarchies()}
    # Recorded first, so that a later run finds them whenever this process is killed.
    folder.publish(_groups_file(folder), json.dumps(groups))
    if missing := cgroups.missing_controllers():
        raise OSError(f"its cgroup lacks the controllers {', '.join(missing)}")
    for group in groups.values():
        cgroups.create_cluster_group(Path(group))
    with socket.create_server(("127.0.0.1", 0), backlog=256) as outside:
        control_plane = plan.python_module(
            "dra_conformance.cluster.native.control_plane", folder.path, json.dumps(groups), outside.fileno()
        )
        process = subprocess.Popen(
            [*plan.UNSHARE, "--mount-proc", *control_plane],
            env=cluster.environment,
            stdin=subprocess.PIPE,
            pass_fds=[outside.fileno()],
        )
        folder.publish(plan.port_file(folder.path), str(outside.getsockname()[1]))
    return process


def _watch_control_plane(folder: ClusterFolder, control_plane: subprocess.Popen[bytes]) -> None:
    """Returns once the cluster has failed, or is no longer wanted."""
    seconds, control = plan.read_plan(folder.path).silence_seconds, plan.control_plane_socket(folder.path)
    silences: list[str] = []
    # Until its socket is there the control plane is starting, which has a deadline of its own.
    watchdog.watch(lambda: not control.exists() or watchdog.answers_ping(control, seconds), seconds, silences.append)
    while folder.wanted() and not folder.failure():
        if control_plane.poll() is not None:
            folder.record_failure(f"the cluster's first process ended. {tail(folder.janitor_log)}")
        elif silences:
            folder.record_failure(f"the cluster's first process {silences[0]}.")
        time.sleep(_POLL_SECONDS)


def keep(folder: ClusterFolder) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    control_plane = None
    try:
        try:
            control_plane = _start_control_plane(folder)
            _watch_control_plane(folder, control_plane)
            # Whatever still waits for the cluster then fails at once.
            control_plane.kill()
            _thaw(folder)
        except OSError as error:
            folder.record_failure(f"the cluster could not be set up: {error}")
        # A dead cluster's folder stays while it is wanted, for its logs.
        while folder.wanted():
            time.sleep(_POLL_SECONDS)
    finally:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        if control_plane:
            control_plane.kill()
            control_plane.communicate()
        sweep(folder)


def main(command: str, folder: ClusterFolder) -> None:
    os.chdir("/")
    if command == "sweep":
        sweep(folder)
        return
    folder.janitor.take()
    if command == "detach":
        # Under sudo. It needed the caller's terminal to find its ticket, and must not pass Ctrl-C on.
        log = os.open(folder.janitor_log, os.O_WRONLY | os.O_APPEND)
        # sudo's own terminal hangs up as the parent ends, which may be before the child has left it.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        if os.fork():
            os._exit(0)
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for stream in (1, 2):
            os.dup2(log, stream)
    keep(folder)


if __name__ == "__main__":
    main(sys.argv[1], ClusterFolder(Path(sys.argv[2])))
