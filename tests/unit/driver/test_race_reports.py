"""A report of the race detector gives the same finding in every run and build, whatever stands between its lines."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.launch import deaths
from dra_conformance.driver.launch.ending import Exited
from dra_conformance.driver.launch.race_reports import race_cut_short, race_in
from dra_conformance.verdict.observation import Upstream

RECORDED = (Path(__file__).parents[2] / "data/race-report.txt").read_text().splitlines()[1:-1]
HELPER = "k8s.io/dynamic-resource-allocation"
INFOS = [f"path\tx\nmod\tdra-conformance.test/companion\t(devel)\t\ndep\t{HELPER}\tv0.36.2\th1:x\n"]
OWN, LOGGED = "dra-conformance.test/companion/pkg", 'I0102 03:04:05.6 7 driver.go:1] "Prepared" claim="a"'


def race_of(*stacks):
    lines = ["WARNING: DATA RACE"]
    for kind, stack in zip(("Write", "Previous read"), stacks, strict=True):
        lines.append(f"{kind} at 0x00c0 by goroutine 7:")
        lines += [f"  {function}()\n      /src/file.go:{line} +0x1f" for line, function in enumerate(stack, 1)]
        lines += ["  [failed to restore the stack]"] * (not stack) + [""]
    return race_in("\n".join(lines), INFOS)


def test_both_accesses_are_shown_with_their_stacks():
    lines = race_in("\n".join(RECORDED), INFOS).text.splitlines()

    assert lines[0] == "A data race between ledger.Ledger.Book and ledger.Ledger.Booked."
    assert [line for line in lines[1:] if not line.startswith(" ")] == ["Read:", "Previous write:"]
    assert lines[-2:] == [
        "  main.(*plugin).PrepareResourceClaims.func1",
        "      main/main.go:34",
    ]


@given(st.lists(st.sampled_from([n for n, line in enumerate(RECORDED) if not line.startswith("      ")])))
def test_other_output_between_its_lines_changes_nothing(places):
    lines = [one for place, line in enumerate(RECORDED) for one in (*[LOGGED] * places.count(place), line)]

    assert race_in("\n".join(lines), INFOS) == race_in("\n".join(RECORDED), INFOS)


@pytest.mark.parametrize("length", range(len(RECORDED)))
def test_a_report_that_breaks_off_is_the_same_finding_or_none(length):
    race = race_in("\n".join(RECORDED[:length]), INFOS)

    is_whole = RECORDED[:length].count("") == 2
    assert race == (race_in("\n".join(RECORDED), INFOS) if is_whole else None)


@given(st.lists(st.sampled_from([*RECORDED, "  ()", "      :1"]) | st.text(max_size=20)))
def test_no_text_breaks_the_reader(lines):
    race = race_in("\n".join(lines), INFOS)

    assert race is None or race.text.startswith("A data race")


@pytest.mark.parametrize(
    "function",
    [
        f"{OWN}.(*State).Get",
        f"{OWN}.(*State).Get.func2.1",
        f"{OWN}.(*State).Get.gowrap1",
        f"{OWN}.(*State).Get-fm",
        f"{OWN}.(*State).Get-range1",
        f"{OWN}.(*State[go.shape.struct {{ a.b/c.D [2]int }}]).Get",
    ],
)
def test_the_id_has_the_drivers_functions_in_any_order_and_nothing_of_the_build(function):
    stacks = ["runtime.mapassign", "k8s.io/apimachinery/pkg/util/sets.Insert", function, "main.main"], ["main.put"]

    assert race_of(*stacks).accesses == race_of(*reversed(stacks)).accesses == "main.put+pkg.State.Get"


def test_a_race_within_libraries_says_so():
    race = race_of(["reflect.Copy", f"{HELPER}/resourceslice.sync"], ["gopkg.in/yaml%2ev3.Marshal"])

    assert race.text.splitlines()[1] == (
        f"Both accesses are in the Go helper ({HELPER}/resourceslice) and gopkg.in/yaml.v3. "
        "Neither stack has code of the driver's."
    )
    assert race.upstream is None


def test_a_race_on_the_registration_status_is_the_helpers_unless_the_driver_writes_it():
    api, read = "k8s.io/kubelet/pkg/apis/pluginregistration/v1", [f"{OWN}.Start.func1"]
    handler = f"{api}._Registration_NotifyRegistrationStatus_Handler"

    stored = race_of([f"{HELPER}/kubeletplugin.(*registrationServer).NotifyRegistrationStatus", handler], read)
    decoded = race_of([f"{api}.(*RegistrationStatus).Reset", handler], read)

    assert stored.upstream == decoded.upstream == Upstream("helper-races-on-registration-status", "v0.36.2")
    assert race_of([f"{OWN}.(*server).NotifyRegistrationStatus", handler], read).upstream is None
    assert race_of(read, [handler]).upstream is None


def test_a_race_counts_though_the_detector_has_lost_the_earlier_stack():
    assert race_of(["main.put"], []).accesses == "main.put+unknown"


@pytest.mark.parametrize(
    ("code", "has_race_detector", "is_clean"), [(66, True, True), (66, False, False), (1, True, False)]
)
def test_only_the_detectors_own_exit_code_is_excused(code, has_race_detector, is_clean):
    launcher = SimpleNamespace(last_exit=lambda _: Exited(code))

    assert (deaths.unclean_after_sigterm(launcher, None, has_race_detector=has_race_detector) is None) == is_clean


def test_a_stack_shows_no_folder_of_the_build():
    text = race_of([f"{OWN}.Get"], ["main.put"]).text

    assert f"      {OWN}/file.go:1" in text.splitlines()
    assert "/src" not in text


def test_a_report_that_stays_cut_short_shows_the_access_that_is_whole():
    race = race_cut_short("\n".join([*RECORDED[: RECORDED.index("") + 2], LOGGED]), INFOS)

    assert race.accesses == "cut-short"
    assert [line for line in race.text.splitlines()[1:] if not line.startswith(" ")] == ["Read:"]
