"""The pace of a driver's loops. They look at the script seldom, since the agent wakes them when it changes."""

import signal
import threading

# A process that has yet to set its handler ignores this one.
SCRIPT_CHANGED = signal.SIGURG
_IDLE_SECONDS = 0.25
_woken = threading.Condition()


def wait() -> None:
    with _woken:
        _woken.wait(_IDLE_SECONDS)


def wake() -> None:
    with _woken:
        _woken.notify_all()
