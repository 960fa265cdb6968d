"""Kills the processes of one pod."""

import os
import signal
from contextlib import suppress

from node_agent.inspect import processes


def kill_pod(uid: str) -> None:
    if uid == processes.pod_of(os.getpid()):
        raise ValueError(f"{uid} is the agent's own pod")
    for pid in processes.pids():
        if processes.pod_of(pid) == uid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
