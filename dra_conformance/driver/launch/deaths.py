"""Reports the end of a driver's process, from what its launcher saw."""

from contextlib import suppress

from dra_conformance.driver.launch.base import Launcher
from dra_conformance.driver.launch.ending import Ending, Exited, is_clean_after_sigterm
from dra_conformance.driver.launch.output import log_tail
from dra_conformance.errors import DriverDidNotStart, DriverFault
from dra_conformance.failures import Cause
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from node_agent.protocol import Registration

# What Go's race detector makes of 0, once it has reported.
_AFTER_A_RACE = Exited(66)
_CRASH_HINT = "The driver's process ended unasked. Its output is in the evidence."


def while_serving(launcher: Launcher) -> DriverFault:
    return DriverFault(f"The driver {_how(launcher)}. {log_tail(launcher.output())}", Cause.EXITED)


def between_checks(launcher: Launcher) -> DriverFault:
    """It has a hint of its own, since that of the check which finds it is about something else."""
    message = f"The driver {_how(launcher)} between two checks. {log_tail(launcher.output())}"
    return DriverFault(message, Cause.EXITED, hint=_CRASH_HINT)


def before_registering(launcher: Launcher) -> DriverDidNotStart | None:
    """None while the driver and its companions may yet start."""
    if failure := launcher.companion_report():
        return DriverDidNotStart(failure)
    if ending := launcher.exit_report():
        return DriverDidNotStart(f"The driver {ending} before it registered. {log_tail(launcher.output())}")
    return None


def unclean_after_sigterm(launcher: Launcher, ended: Registration, *, has_race_detector: bool) -> Ending | None:
    """An ending that never shows is not held against the driver."""
    ending = None
    with suppress(WaitTimeout):
        ending = wait_for("its exit code", lambda: launcher.last_exit(ended), deadline=Deadline.DRIVER_REACTION)
    if has_race_detector and ending == _AFTER_A_RACE:
        return None
    return None if ending is None or is_clean_after_sigterm(ending) else ending


def _how(launcher: Launcher) -> str:
    return str(launcher.exit_report() or "stopped serving")
