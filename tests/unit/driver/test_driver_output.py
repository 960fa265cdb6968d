import pytest

from dra_conformance.driver.launch.controllers import ending_of
from dra_conformance.driver.launch.ending import Exited, Killed, SeenInPod
from dra_conformance.driver.launch.output import log_tail, shows_crash

CHATTER = "".join(f"line {number}\n" for number in range(100))
PANIC = "panic: runtime error: index out of range\n" + "goroutine 1 [running]:\n" * 100


def test_a_long_log_is_shown_by_its_end():
    shown = log_tail(CHATTER).splitlines()

    assert shown[-1] == "line 99"
    assert "line 0" not in shown


def test_a_panic_is_shown_from_its_first_line():
    assert log_tail(CHATTER + PANIC).splitlines()[1] == "panic: runtime error: index out of range"


@pytest.mark.parametrize(
    ("ending", "output", "crashed"),
    [
        (Exited(2), CHATTER + PANIC, True),
        (Exited(101), "thread 'main' panicked at src/main.rs:3:5", True),
        (Killed(11), "", True),
        (Exited(2), "goroutine 9 gp=0xc0 m=nil [select, 2 minutes]:\n" + CHATTER, True),
        (Exited(255), "F0102 main.go:1] leader election lost\ngoroutine 1 [running]:\n", False),
        (Exited(2), CHATTER, False),
        (ending_of({"exitCode": 137, "reason": "OOMKilled"}), "", True),
        (ending_of({"exitCode": 137, "reason": "Error"}), "", False),
        (Exited(1), "cannot open the checkpoint; not a panic: giving up", False),
        (SeenInPod("was killed by signal, as its pod says"), "", False),
        (Exited(1), "was killed by signal: a child of the driver", False),
        (None, "", False),
    ],
)
def test_a_crash_is_told_from_giving_up(ending, output, crashed):
    assert shows_crash(ending, output) is crashed
