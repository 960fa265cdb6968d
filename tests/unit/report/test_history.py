"""`report` over several nights: what counts as a night, and what the history says of each check."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.cli import Results
from support.nights import history_of, matrix, result, run, saved

from dra_conformance.report import html, markdown, nights, terminal
from dra_conformance.verdict.model import GapResult
from tools.checkout import CHECKOUT


def nightly(signs, builds=""):
    """One check, with a sign for each night. `builds` has a kubelet's hash for each."""
    hashes = [{"own_binaries": {"kubelet": digit * 64}} for digit in builds] or [{}] * len(signs)
    return [run(sign + ".", day=day, **hashes[day - 1]) for day, sign in enumerate(signs, 1)]


def signs_of(past):
    return {grid.name: {row.name: row.signs for row in (*grid.notable, *grid.steady)} for grid in past.grids}


@pytest.mark.parametrize(
    ("signs", "builds", "note"),
    [
        ("...", "", ""),
        ("--.", "", ""),
        ("sss", "", ""),
        (".Es.", "", ""),
        (".F.", "", "Unstable: failed in 1 of 3 runs; last failed on 2027-01-02."),
        (
            ".F.",
            "abc",
            "Unstable: failed in 1 of 3 runs; last failed on 2027-01-02. "
            "Changed as it began to fail: own kubelet from aaaaaaaa to bbbbbbbb.",
        ),
        (".F.F.", "abcde", "Unstable: failed in 2 of 5 runs; last failed on 2027-01-04."),
        (".FF.", "", "Unstable: failed in 2 of 4 runs; last failed on 2027-01-03."),
        (".g.", "abc", "Unstable: known-gap in 1 of 3 runs."),
        (".FF.", "abbc", "Failed from 2027-01-02, passed since 2027-01-04."),
        ("gg.", "", "Known-gap from 2027-01-01, passed since 2027-01-03."),
        ("-FF", "", "Fails since 2027-01-02, its first result."),
        (".-FEsF", "", "Fails since 2027-01-03; last passed on 2027-01-01."),
        ("gF", "", "Fails since 2027-01-02; last met its known gap on 2027-01-01."),
        ("F.F", "", "Fails since 2027-01-03; last passed on 2027-01-02. Unstable: failed in 2 of 3 runs."),
        (
            "..FF",
            "abcd",
            "Fails since 2027-01-03; last passed on 2027-01-02. "
            "Changed in between: own kubelet from bbbbbbbb to cccccccc.",
        ),
        ("F--", "", "Fails since 2027-01-01, its first result. Not run since 2027-01-02."),
        ("..s", "", "Skipped since 2027-01-03."),
        (".EE", "", "Ends in error since 2027-01-02."),
    ],
)
def test_what_is_said_of_a_check(signs, builds, note):
    (grid,) = history_of(*nightly(signs, builds)).grids

    assert [(row.signs, row.note) for row in (*grid.notable, *grid.steady) if row.name == "A-1"] == [(signs, note)]


def test_the_summary_counts_each_check_once():
    (grid,) = history_of(*(run(signs, day=day) for day, signs in enumerate([".F..", "F...", ".FF."], 1))).grids

    assert grid.summary == "1 failing and unstable, 1 failing, 1 unstable, 1 steady"


def test_a_known_race_is_steady_and_a_flake_within_a_night_is_not():
    race = result("R-1", "known-gap", gap=GapResult(id="G", link="l", state="open", race=True))
    flake = result("X-1", "failed", rounds=["passed", "failed"])
    checks = [[result("R-1"), flake], [race, result("X-1")], [result("R-1"), result("X-1")]]

    (grid,) = history_of(*(run("", day=day, checks=some) for day, some in enumerate(checks, 1))).grids

    assert [(row.name, row.note) for row in grid.notable] == [
        ("X-1", "Unstable: failed in 1 of 4 runs; last failed on 2027-01-01.")
    ]


@given(st.data(), st.integers(2, 5), st.integers(0, 23))
def test_loose_shards_of_a_matrix_find_their_nights_in_any_order(data, count, hour):
    expected = {version: data.draw(st.text(".F", min_size=count, max_size=count)) for version in ("1.34", "1.35")}
    reports = [
        run(shard, day=day, hour=hour + data.draw(st.floats(0, 3.5)), kubernetes=f"v{version}.{day}")
        for version, signs in expected.items()
        for day, sign in enumerate(signs, 1)
        for shard in (f"{sign}-", "-.")
    ]

    past = history_of(*data.draw(st.permutations(reports)))

    assert signs_of(past) == {
        f"Kubernetes {version} on native": {"A-1": signs, "A-2": "." * count} for version, signs in expected.items()
    }


@pytest.mark.parametrize(
    "reports",
    [
        pytest.param([run(".-", hour=23.9), run("-.", hour=24.1)], id="shards around midnight"),
        pytest.param([run(".-"), run("-.", day=3)], id="a shard that was run after the weekend"),
        pytest.param([run("F.."), run(".--", hour=12)], id="one check again"),
        pytest.param([run(), run(kubernetes="v1.34.0", hour=4)], id="two patch releases"),
        pytest.param([run(), run(own_binaries={"kubelet": "a"}, hour=15)], id="an own build in the afternoon"),
        pytest.param([run(driver="a"), run(driver="b", day=30)], id="two vendors"),
        pytest.param([run(), run(kubernetes="v1.35.0", day=5)], id="two minor versions"),
        pytest.param([run(), run()], id="one folder twice"),
    ],
)
def test_these_are_merged_and_have_no_history(reports):
    assert (nights.group(reports), history_of(*reports)) == ([[0, 1]], None)


def test_a_shard_never_fills_in_for_one_of_another_night(cli):
    reports = [run(signs, day=day, driver="d") for day, signs in [(1, ".-"), (1, "-."), (2, ".-"), (3, "-.")]]

    cli("report", *saved(cli, *reports)).expect(4)

    assert signs_of(history_of(*reports)) == {"d, Kubernetes 1.34 on native": {"A-1": "..-", "A-2": ".-."}}


def test_a_job_that_runs_every_six_hours_has_a_night_for_each_run():
    assert nights.group([run(hour=hour) for hour in (0, 6, 12, 18, 24)]) == [[0], [1], [2], [3], [4]]


@pytest.mark.parametrize(("signs", "code"), [(".F.", 0), ("..F", 1), ("FFE", 3)])
def test_the_verdict_and_the_files_are_the_last_nights(cli, signs, code):
    *earlier, last = saved(cli, *nightly(signs))

    shown = cli("report", last, *earlier, "--out=out").expect(code).stdout

    cli("report", last, "--out=alone").expect(code)
    assert Results(cli.out).report == Results(cli.folder / "alone").report
    assert f"A-1  {signs}  " in shown
    cli("report", last, *earlier, "--out", earlier[0]).expect_error(2, "would replace")


def test_a_rerun_in_the_same_night_shows_in_the_history_and_hides_no_failure(cli):
    names = saved(cli, *(run(sign, hour=3 + number / 10) for number, sign in enumerate(".F.")))

    shown = cli("report", *names).expect(1).stdout

    assert "A-1  .F.  Unstable" in shown
    assert "The last 3 runs are of one night" in shown
    assert "With --nights" in shown


def test_nights_is_not_suggested_where_a_run_has_several_folders():
    past = history_of(*(run(shard, hour=hour) for hour in (1, 2) for shard in (".-", "-.")))

    assert past.notes == ["The last 2 runs are of one night, so the verdict counts each check's worst outcome in them."]


def test_runs_that_look_like_a_matrix_can_be_declared_nights(cli):
    builds = [run(sign, hour=hour, own_binaries={"kubelet": str(hour)}) for hour, sign in enumerate(".F.")]
    *names, undated = saved(cli, *reversed(builds), run().model_copy(update={"started": ""}))

    assert "History" not in cli("report", *names).expect(1).stdout
    assert "A-1  .F.  Unstable" in cli("report", "--nights", *names).expect(0).stdout
    assert "A-1  .F  Fails since" in cli("report", "--nights", *names[1:]).expect(1).stdout
    cli("report", "--nights", *names, undated).expect_error(2, "when each run started")


def test_runs_that_look_like_nights_can_be_merged(cli):
    names = saved(cli, run("F", driver="d", driver_version="1"), run(".", day=30, driver="d", driver_version="2"))

    assert "History" in cli("report", *names).expect(0).stdout
    assert "History" not in cli("report", "--merge", *names, "--out=out").expect(1).stdout
    assert [one["driverVersion"] for one in Results(cli.out).report["merged"]] == ["1", "2"]
    cli("report", "--merge", "--nights", *names).expect_error(2, "one of the two")


def test_a_whole_matrix_that_is_rerun_with_another_build_shows_in_the_history():
    reports = [
        one
        for hour, sign in enumerate(".FF")
        for one in (run(sign, hour=hour, own_binaries={"kubelet": str(hour)}), run(hour=hour + 0.5))
    ]

    assert [rows["A-1"] for rows in signs_of(history_of(*reports)).values()] == [".FF", "..."]


def test_one_shard_that_is_run_again_counts_as_its_worse_run():
    past = history_of(run(".."), run("F-", day=2), run("-.", day=2), run(".-", day=2, hour=5))

    assert list(signs_of(past).values()) == [{"A-1": ".F", "A-2": ".."}]


def test_a_night_on_which_no_cluster_started_is_a_night_of_its_environment():
    broken = run("", day=2, backend=None, kubernetes=None).model_copy(update={"problem": "no cluster"})

    (grid,) = history_of(run(), broken, run(day=3)).grids

    assert (grid.verdicts, grid.differences[2]) == (["passed", "error", "passed"], [])
    assert nights.group([run(), broken]) == [[0], [1]]


@pytest.mark.parametrize("started", ["", "yesterday", "0001-01-01T00:00:00+10:00"])
def test_results_without_a_date_count_for_the_verdict(started):
    reports = [run("F").model_copy(update={"started": started}), *nightly("..")]

    assert nights.group(reports) == [[1], [2, 0]]
    assert len(history_of(*reports).dates) == 2


def test_an_environment_that_misses_a_night_keeps_its_grid():
    old, new = {"kubernetes": "v1.34.0"}, {}
    reports = [run("F", **old), run(".", day=2, **new), matrix(run("F", day=3, **old), run(day=3, **new))]

    past = history_of(*reports, matrix(run("F", day=6, **old)))

    assert sorted(rows["A-1"] for rows in signs_of(past).values()) == ["-..-", "F-FF"]
    assert len({grid.name for grid in past.grids}) == 2
    assert past.grids[1].summary == "not run after 2027-01-03; 1 steady"
    assert past.notes[1:] == ["There are no results between 2027-01-03 and 2027-01-06."]


@pytest.mark.parametrize("file", sorted(CHECKOUT.glob("tests/data/report-*.json")), ids=lambda file: file.name)
def test_files_of_a_release_give_a_history(cli, file):
    content = json.loads(file.read_text())
    names = saved(cli, *(content | {"started": f"2026-12-0{day}T03:00:00+00:00"} for day in (1, 2, 3)))

    assert "FFF  Fails since 2026-12-01" in cli("report", *names).expect(1).stdout


def test_a_drivers_text_stays_text():
    text = "<script>x</script>|[a](b)`\n::error::x\x1b[2J"
    failed = result(text, "failed", title=f"t [{text}]")
    reports = [
        run("", day=day, checks=[one], driver=text, driver_version=f"{day}{text}")
        for day, one in enumerate([failed.model_copy(update={"outcome": "passed"}), failed], 1)
    ]
    past, clean = history_of(*reports), run()

    screen = terminal.history(past).plain
    summary = MarkdownIt("js-default", {"html": True}).render(markdown.render(clean, None, past))

    assert "\x1b" not in screen
    assert [line for line in screen.splitlines() if line.lstrip().startswith("::")] == []
    for page in (summary, html.render(clean, str, None, past).decode()):
        assert "driver version from 1&lt;script&gt;" in page
        assert "<script>x" not in page
        assert 'href="b"' not in page
