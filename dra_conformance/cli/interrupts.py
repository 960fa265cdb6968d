"""Each signal that asks a command to stop ends it as tidily as Ctrl-C does."""

import math
import signal
import time

# Prow aborts a job with SIGINT and SIGTERM at once, and `timeout` signals both its child and the group.
SAME_REQUEST_SECONDS = 1


def install() -> None:
    last = -math.inf

    def interrupt(number: int, _: object) -> None:
        nonlocal last
        if number == signal.SIGHUP:
            # A terminal that closes sends this twice, and the second must not cut the clean-up short.
            signal.signal(signal.SIGHUP, lambda *_: None)
        if time.monotonic() - last >= SAME_REQUEST_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)
