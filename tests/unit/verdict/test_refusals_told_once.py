"""A write that is refused in many checks is one finding, of one check."""

from hypothesis import given
from hypothesis import strategies as st
from support.made_up_catalogue import made_up
from support.observed import failed, skipped

from dra_conformance.failures import Cause
from dra_conformance.verdict.observation import Ending, Observation, RefusedWrite
from dra_conformance.verdict.outcome import AcceptedFailure
from dra_conformance.verdict.settle import results_of

OWNER = made_up("INV-5", "core", level="should", provokes=Cause.WRITE_REFUSED)
FIRST, SECOND = made_up("LIFE-1", "core"), made_up("LIFE-2", "core", after=("LIFE-1",))
EVENT, STATUS = RefusedWrite("events", "No right."), RefusedWrite("resourceclaims/status", "Not allocated.")


def saw(check, *refused, ending=None):
    return Observation(check=check, refused_writes=refused, ending=ending or Ending(), rerun=f"run {check.id}")


def results(*observations, known=None):
    return {one.id: one for one in results_of(observations, [OWNER, FIRST, SECOND], known or {})}


@given(st.permutations([saw(OWNER), saw(FIRST, EVENT), saw(SECOND, EVENT, STATUS)]))
def test_each_resource_is_one_finding_of_the_check_about_refusals(observations):
    found = results(*observations)

    assert [one.outcome for one in found.values()] == ["failed", "passed", "passed"]
    assert [one.id for one in found["INV-5"].findings] == ["write-refused:events", f"write-refused:{STATUS.resource}"]
    assert found["INV-5"].reason == "No right.\nSeen in LIFE-1, and in 1 more.\nNot allocated.\nSeen in LIFE-2."
    assert (found["INV-5"].level, found["INV-5"].rerun) == ("should", "run LIFE-1")


def test_it_is_told_though_that_check_was_not_selected_and_can_be_a_known_failure():
    found = results(saw(FIRST, EVENT), known={"INV-5": AcceptedFailure("Planned", ["write-refused:events"])})

    assert [(one.blame, one.known) for one in found["INV-5"].findings] == [("driver", "Planned")]


def test_what_a_check_has_failed_for_is_not_told_again():
    told = RefusedWrite(STATUS.resource, STATUS.text, is_told=True)

    found = results(saw(OWNER), saw(FIRST, STATUS), saw(SECOND, told, ending=failed()))

    assert [one.outcome for one in found.values()] == ["passed", "passed", "failed"]


def test_a_waiver_holds():
    assert results(saw(OWNER, ending=skipped("waived")), saw(FIRST, EVENT))["INV-5"].outcome == "skipped"
