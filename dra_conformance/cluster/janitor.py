"""Launching a cluster's janitor: the process that outlives the run, and takes the cluster down after it."""

import subprocess
import sys
import threading

from dra_conformance.cluster.state import ClusterFolder, write_private
from dra_conformance.errors import HarnessError
from dra_conformance.text import tail
from dra_conformance.waiting.waits import harness_duty, wait_for


def command_for(module: str, folder: ClusterFolder) -> list[str]:
    # -P: it must not import from the working folder.
    return [sys.executable, "-P", "-m", module, str(folder.path)]


def launch(folder: ClusterFolder, command: list[str], *, new_session: bool = True) -> None:
    """Returns once the janitor holds its lock. A session of its own keeps Ctrl-C from it."""
    with write_private(folder.janitor_log, "").open("ab") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=new_session
        )
    threading.Thread(target=process.wait, daemon=True).start()
    with harness_duty():
        wait_for("the cluster's janitor", lambda: process.returncode is not None or folder.janitor.held())
    if not folder.janitor.held():
        raise HarnessError(f"The cluster's janitor did not start. {tail(folder.janitor_log)}")
