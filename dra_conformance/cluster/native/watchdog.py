"""Notices a part that is alive and does not answer, which would otherwise show as one time-out after another."""

import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

from node_agent.protocol import rpc

_TICK_SECONDS = 0.5


def watch(answers: Callable[[], bool], seconds: float, on_silence: Callable[[str], None]) -> None:
    """Call `on_silence`, with what to say of the part, once `answers` has not been true for `seconds`."""
    answered = threading.Event()

    def probe() -> None:
        while True:
            if answers():
                answered.set()
            time.sleep(2 * _TICK_SECONDS)

    def count() -> None:
        # Ticks, not the clock: when the whole machine stands still, so does the count.
        silent = 0.0
        while silent < seconds:
            time.sleep(_TICK_SECONDS)
            silent = 0 if answered.is_set() else silent + _TICK_SECONDS
            answered.clear()
        on_silence(f"has not answered for {seconds:g} s")

    for work in (probe, count):
        threading.Thread(target=work, daemon=True).start()


def is_not_hung(family: socket.AddressFamily, address: str | tuple[str, int], request: bytes, seconds: float) -> bool:
    """False only if the server takes the request and says nothing. One that is down is its supervisor's business."""
    with socket.socket(family) as connection:
        connection.settimeout(seconds)
        try:
            connection.connect(address)
            connection.sendall(request)
            connection.recv(1)
        except (TimeoutError, BlockingIOError):
            return False
        except OSError:
            pass
    return True


def answers_ping(path: Path, seconds: float) -> bool:
    try:
        rpc.call(path, "ping", seconds)
    except OSError:
        return False
    return True
