"""Where a check's timeline opens on the page."""

from support.nights import result

from dra_conformance.report.html import around_failure
from dra_conformance.verdict.model import Finding, Mark

SET_UP = [Mark(lane="steps", label="set up", at=at, until=at + 0.5) for at in range(20)]
WAIT = Mark(lane="steps", label="wait", at=20, until=40, bad=True)
RETRIES = [Mark(lane="calls", label="retry", at=at, until=at, bad=True) for at in range(21, 40)]
LATER = Mark(lane="steps", label="go on", at=41, until=42)


def test_at_the_wait_that_failed_with_what_came_during_it():
    check = result("A-1", "failed", timeline=[*SET_UP, WAIT, *RETRIES])

    assert around_failure(check) == (SET_UP[:-4], [*SET_UP[-4:], WAIT, *RETRIES], WAIT)


def test_at_the_end_if_an_assertion_failed_later():
    marks = [*SET_UP, WAIT, *RETRIES, LATER]

    folded, shown, failure = around_failure(result("A-1", "failed", reason="Expected 1.\nSeen: 2", timeline=marks))

    assert (folded + shown, len(shown)) == ([*marks, failure], 5)
    assert (failure.label, failure.at) == ("Expected 1.", 42)


def test_at_a_sweeps_first_failure():
    found = [Finding(id="leak", level="must", blame="driver", cases=["one"])]

    assert around_failure(result("A-1", "failed", findings=found, timeline=[*SET_UP, WAIT, LATER]))[2] == WAIT


def test_at_the_start_if_nothing_failed():
    assert around_failure(result("A-1", timeline=[*SET_UP, WAIT])) == ([], [*SET_UP, WAIT], None)
