"""`report --compare`: which environments are the same one, and what is news."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.nights import matrix, result, run, saved

from dra_conformance.report.compare import compare
from dra_conformance.verdict.model import Cases, Finding, GapResult

OTHERS = [{"kubernetes": "v1.34.0"}, {"backend": "kind"}, {"kubernetes": "v1.37.2"}, {"stock": True}]


def own(digit, **more):
    return {"own_binaries": {"kubelet": digit * 64}} | more


def main(digit, version="v1.38.0-alpha.1"):
    return own(digit, kubernetes=f"{version}+{digit * 14}", kubernetes_commit=digit * 40)


def lines(base, new):
    return [line for pair in compare(base, new).pairs for line in pair.lines]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (own("a"), own("b"), "own kubelet from aaaaaaaa to bbbbbbbb"),
        ({}, own("b"), "own kubelet from none to bbbbbbbb"),
        ({}, {"kubernetes": "v1.34.4"}, "Kubernetes from v1.34.3 to v1.34.4"),
        (main("a"), main("b"), f"commit from {'a' * 12} to {'b' * 12}"),
        (main("a"), main("a", "v1.39.0-alpha.0"), "Kubernetes from v1.38.0-alpha.1 to v1.39.0-alpha.0"),
        (
            {"kubernetes": "v1.37.3", "kubernetes_asked": "latest"},
            {"kubernetes": "v1.38.0", "kubernetes_asked": "latest"},
            "Kubernetes from v1.37.3 to v1.38.0",
        ),
        ({"driver": "d", "driver_version": "1"}, {"driver": "d", "driver_version": "2"}, "driver version from 1 to 2"),
        ({"components": {"runc": "1.3"}}, {"components": {"runc": "1.4"}}, "runc from 1.3 to 1.4"),
        ({}, {"component_flags": {"kubelet": ["--v=5"]}}, "settings from none to kubelet --v=5"),
    ],
)
def test_an_environment_that_moved_on_keeps_its_old_failures(before, after, said):
    base = matrix(run("F.", **before), *(run("..", **other) for other in OTHERS))
    new = matrix(*(run("..", **other) for other in OTHERS), run("FF", **after))

    compared = compare(base, new)

    assert [(pair.differences, pair.lines) for pair in compared.pairs] == [
        ([said], ["new failure: A-2 (passed to failed) t"])
    ]
    assert compared.notes == ["No change in 4 other environments."]


@given(st.permutations(range(4)), st.permutations(range(4)))
def test_like_environments_that_all_move_on_are_not_crossed(first_order, second_order):
    def night(build, order):
        versions = [{"driver_version": f"{major}.0.{build}"} for major in (1, 2)]
        profiles = [{"profile": {"mode": mode, "image": f"d:{build}"}} for mode in "xy"]
        all_runs = [run(signs, driver="d", **one) for signs, one in zip(".FsE", versions + profiles, strict=True)]
        return matrix(*(all_runs[index] for index in order))

    compared = compare(night(1, first_order), night(2, second_order))

    assert ([pair.changes for pair in compared.pairs], compared.notes) == ([[]] * 4, [])


def test_an_added_or_dropped_environment_is_said_once():
    base = matrix(run("F.."), run("...", kubernetes="v1.35.0"))
    new = matrix(run("...", kubernetes="v1.35.0"), run("FF.", kubernetes="v1.36.0"))

    assert (compare(base, new).pairs, compare(base, new).notes) == (
        [],
        [
            "New environment: Kubernetes v1.36.0 on native (2 of 3 checks failed)",
            "Environment no longer run: Kubernetes v1.34.3 on native (1 of 3 checks failed)",
            "No change in 1 other environment.",
        ],
    )


def test_one_run_pairs_with_its_place_in_a_matrix():
    assert lines(run("F."), matrix(run("..", backend="kind"), run("F."))) == []


def test_two_single_runs_are_compared_however_unlike():
    (pair,) = compare(run("."), run("F", backend="kind", kubernetes="v1.37.0")).pairs

    assert pair.summary == "Changed: backend from native to kind; Kubernetes from v1.34.3 to v1.37.0."
    assert pair.lines == ["new failure: A-1 (passed to failed) t"]


def test_each_kind_of_change():
    assert lines(run(".-E..g.FF.F.-."), run("FFFEE.g.g--s..")) == [
        "new failure: A-1 (passed to failed) t",
        "fails, not judged before: A-2 (not run to failed) t",
        "fails, not judged before: A-3 (error to failed) t",
        "new error: A-4, A-5",
        "closed gap: A-6 (known-gap to passed) t",
        "reopened gap: A-7 (passed to known-gap) t",
        "fixed: A-8 (failed to passed) t",
        "now a known gap: A-9 (failed to known-gap) t",
        "no longer run: A-10, A-11 (had failed)",
        "now skipped: A-12",
        "now run: A-13",
    ]


def test_a_known_race_and_a_reworded_title_are_no_news():
    race = GapResult(id="G", link="l", state="open", race=True)

    assert (
        lines(run("", checks=[result("R-1", "known-gap", gap=race)]), run("", checks=[result("R-1", title="u")])) == []
    )


def test_a_sweep_that_already_failed_does_not_hide_another_finding():
    def sweep(*ids):
        found = [Finding(id=id, level="must", blame="driver") for id in ids]
        return run("", checks=[result("S-1", "failed", findings=found, cases=Cases(required=2, run=2))])

    assert lines(sweep("leak"), sweep("leak", "crash")) == ["new finding: S-1 (crash) t"]
    assert lines(sweep("leak", "crash"), sweep("leak")) == []


def test_shards_that_each_build_one_commit_are_one_run_unless_it_was_changed():
    def verdict(first, second):
        return matrix(run(".-", **own("a", kubernetes_commit=first)), run("-.", **own("b", kubernetes_commit=second)))

    assert verdict("c" * 40, "c" * 40).verdict == "passed"
    assert verdict("c" * 40, "d" * 40).verdict == "partial"
    assert verdict("c" * 40 + "-dirty", "c" * 40 + "-dirty").verdict == "partial"


def test_every_format_shows_it(cli):
    base, new = saved(cli, matrix(run("."), run(".", **own("a"))), matrix(run("."), run("F", **own("b"))))

    shown = [cli("report", new, "--compare", base, how).expect(1).stdout for how in ("--out=out", "--markdown")]

    for text in (*shown, (cli.out / "index.html").read_text()):
        assert "Changed: own kubelet from aaaaaaaa to bbbbbbbb." in text
        assert text.count("new failure") == 1
