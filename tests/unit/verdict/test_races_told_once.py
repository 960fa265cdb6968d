"""A race that is reported in many checks is one finding, of one check."""

from hypothesis import given
from hypothesis import strategies as st
from support.made_up_catalogue import made_up
from support.observed import skipped

from dra_conformance.failures import Cause
from dra_conformance.verdict.observation import Ending, Observation, Race, Upstream
from dra_conformance.verdict.settle import results_of

OWNER = made_up("RACE-1", "core", level="should", provokes=Cause.DATA_RACE)
FIRST, SECOND = made_up("LIFE-1", "core"), made_up("LIFE-2", "core")
ON_MAP, AT_START = Race("get+put", "On a map."), Race("run+start", "At the start.", in_discovery=True)
HELPERS = Race("a+b", "In the helper.", Upstream("helper-races-on-registration-status", "v0.36.2"))


def saw(check, *races, ending=None):
    return Observation(check=check, races=races, ending=ending or Ending())


def results(*observations):
    return {one.id: one for one in results_of(observations, [FIRST, SECOND, OWNER], {})}


@given(st.permutations([saw(OWNER), saw(FIRST, ON_MAP, ON_MAP, AT_START), saw(SECOND, ON_MAP)]))
def test_each_pair_of_accesses_is_one_finding_that_names_when_it_came(observations):
    found = results(*observations)

    assert [one.outcome for one in found.values()] == ["passed", "passed", "failed"]
    assert [one.id for one in found["RACE-1"].findings] == ["data-race:get+put", "data-race:run+start"]
    assert found["RACE-1"].reason == "On a map.\nSeen in LIFE-1, LIFE-2.\nAt the start.\nSeen in discovery."


def test_it_is_told_though_that_check_met_no_process_with_the_detector():
    assert results(saw(OWNER, ending=skipped("not-offered")), saw(FIRST, ON_MAP))["RACE-1"].outcome == "failed"


def test_the_helpers_race_is_a_known_gap_and_hides_none_of_the_drivers():
    alone, both = results(saw(FIRST, HELPERS))["RACE-1"], results(saw(FIRST, HELPERS, ON_MAP))["RACE-1"]

    assert (alone.outcome, alone.blame) == ("known-gap", "helper")
    assert (both.outcome, [one.blame for one in both.findings]) == ("failed", ["driver", "helper"])
