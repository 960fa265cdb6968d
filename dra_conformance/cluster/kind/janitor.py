"""The process that creates a kind cluster, notices when it dies, and deletes it once the run is gone."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from dra_conformance.cluster.kind import adapter, logs, plan
from dra_conformance.cluster.kind.engine import EngineError
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.errors import HarnessError
from dra_conformance.text import tail
from dra_conformance.waiting.deadlines import Deadline

_POLL_SECONDS = 0.1
_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def sweep(folder: ClusterFolder) -> None:
    """The folder stays if the engine does not answer, so that a later run can finish."""
    if plan.plan_file(folder).exists() and not (cluster := plan.read_plan(folder)).engine.is_gone_for_good():
        with open(os.devnull, "wb") as log:
            deleting = adapter.start("delete", folder, log)
        with suppress(subprocess.TimeoutExpired):
            deleting.wait(Deadline.NODE_START.seconds)
        _end(deleting)
        # kind never removes a network, and misses a container that the engine was still making.
        engine = cluster.engine
        if containers := engine.run("ps", "--all", "--quiet", f"--filter=label=io.x-k8s.kind.cluster={cluster.name}"):
            engine.run("rm", "--force", "--volumes", *containers.split())
        # On Podman, kind makes a node's volume beforehand, so that it is no anonymous one.
        for node in cluster.containers if engine.program == "podman" else ():
            if volumes := engine.run("volume", "ls", "--quiet", f"--filter=label={node}"):
                engine.run("volume", "rm", "--force", *volumes.split())
        if cluster.name in engine.run("network", "ls", "--format={{.Name}}").split():
            engine.run("network", "rm", cluster.name)
    folder.remove()


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _create(folder: ClusterFolder) -> bool:
    log_file = folder.logs / "kind.log"
    with log_file.open("wb") as log:
        creating = adapter.start("create", folder, log)
    try:
        while creating.poll() is None and folder.wanted():
            time.sleep(_POLL_SECONDS)
    finally:
        _end(creating)
    if creating.returncode:
        folder.record_failure(f"kind failed.\n{cause_in(tail(log_file, 5000))}")
    return creating.returncode == 0


def cause_in(log: str) -> str:
    """kind ends with the whole output of the command that failed, and kubeadm with a stack trace."""
    lines = [line for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if line.lower().startswith(("error", "docker: "))]
    return "\n".join(
        line if len(line) < 400 else f"{line[:150]} ... {line[-250:]}" for line in errors[-4:] or lines[-8:]
    )


def _watch(folder: ClusterFolder, cluster: plan.KindPlan) -> str | None:
    """Returns why the cluster died, or None once it is no longer wanted."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    waiters = {name: cluster.engine.spawn("wait", name, **quiet) for name in cluster.containers}
    try:
        while folder.wanted():
            for name, waiter in waiters.items():
                rebooting = plan.reboot_lock(folder, name).held
                if waiter.poll() is not None and not rebooting():
                    # A second reboot may have begun meanwhile, or even ended.
                    if _why_down(cluster, name) and not rebooting() and (why := _why_down(cluster, name)):
                        return why
                    waiters[name] = cluster.engine.spawn("wait", name, **quiet)
            time.sleep(_POLL_SECONDS)
    finally:
        for waiter in waiters.values():
            waiter.kill()
            waiter.wait()
    return None


def _why_down(cluster: plan.KindPlan, name: str) -> str | None:
    try:
        state = cluster.engine.run("inspect", "--format={{.State.Running}} {{.RestartCount}} {{.State.ExitCode}}", name)
    except EngineError as error:
        return f"the container {name} is out of reach: {error}"
    running, restarts, code = state.split()
    if running != "true":
        return f"the container {name} ended with exit code {code}"
    return None if restarts == "0" else f"the container {name} crashed, and {cluster.engine.program} restarted it"


def _lay_to_rest(folder: ClusterFolder, cluster: plan.KindPlan) -> None:
    # Only a running container can read its journal.
    with suppress(EngineError):
        cluster.engine.run("start", *cluster.containers)
    for name, log in logs.read(cluster).items():
        (folder.logs / f"{name}.log").write_text(log)
    plan.logs_saved_file(folder).touch()
    # With the API server gone, whatever a check waits for fails at once, and gives the recorded reason.
    with suppress(EngineError):
        cluster.engine.run("kill", *cluster.containers)


def keep(folder: ClusterFolder) -> None:
    for number in _SIGNALS:
        signal.signal(number, lambda *_: sys.exit(1))
    cluster = plan.read_plan(folder)
    try:
        if _create(folder):
            plan.created_file(folder).touch()
            if why := _watch(folder, cluster):
                folder.record_failure(why)
                _lay_to_rest(folder, cluster)
        while folder.wanted():
            time.sleep(_POLL_SECONDS)
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        # Whoever sweeps the folder next reports it.
        with suppress(HarnessError):
            sweep(folder)


if __name__ == "__main__":
    # The caller's folder may be gone by the time that a kept cluster is deleted.
    os.chdir("/")
    kept = ClusterFolder(Path(sys.argv[1]))
    kept.janitor.take()
    keep(kept)
