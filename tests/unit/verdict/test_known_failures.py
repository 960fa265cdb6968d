"""A known failure stays a failure, and only the exit code forgives it."""

import pytest
from support.observed import (
    BY_ID,
    ERROR,
    LOST_SLICE,
    PASSED,
    SWEEP,
    failed,
    in_case,
    part,
    result_in,
    settled,
    skipped,
    status_in,
    sweep,
)

from dra_conformance.report import badge, known_failures, merge
from dra_conformance.verdict import rule
from dra_conformance.verdict.model import Report

KNOWN = {"LIFE-1": ["failure"], "RPC-1": ["failure", LOST_SLICE.id], SWEEP: ["file-left:checkpoint"]}
OLD, NEW = in_case("a"), in_case("c", "spec")
ADVICE, HELPERS = in_case("c", "log", is_recommendation=True), in_case("c", upstream=LOST_SLICE)
BLOCKED = skipped("blocked", blocked_by="LIFE-1")
RUNS = [
    ({"RPC-1": failed()}, 0),
    ({"RPC-1": failed(upstream=LOST_SLICE)}, 0),
    ({"RPC-1": failed(), "CFG-1": failed()}, 1),
    ({"RPC-1": failed(), "CFG-1": ERROR}, 3),
    ({"RPC-1": failed(), "CFG-1": skipped("waived")}, 4),
    ({"RPC-1": ERROR}, 3),
    ({"LIFE-1": failed(), "LIFE-2": BLOCKED}, 0),
    ({"LIFE-1": failed(), "LIFE-2": failed()}, 0),
    ({SWEEP: sweep(OLD)}, 0),
    ({SWEEP: sweep(OLD, NEW)}, 1),
    ({SWEEP: sweep(OLD, ADVICE)}, 0),
    ({SWEEP: sweep(OLD, HELPERS)}, 4),
    ({SWEEP: sweep(OLD, HELPERS, ADVICE)}, 4),
    ({SWEEP: [part("ac", OLD)]}, 4),
    ({SWEEP: [part("ac", OLD, ADVICE)]}, 4),
    ({SWEEP: [part("ac", OLD), part("bd", ending=ERROR)]}, 3),
]


def code_of(report):
    return rule.judge(report).exit_code


def stored(*reports):
    return merge.merge([Report.model_validate_json(report.model_dump_json()) for report in reports])


@pytest.mark.parametrize(("ends", "code"), RUNS)
def test_the_exit_code_goes_by_what_is_new(ends, code):
    report = settled(ends, KNOWN)
    halves = list(BY_ID)[3:-1], [*list(BY_ID)[:3], SWEEP]
    shards = [settled(ends, KNOWN, only=half) for half in halves]

    assert code_of(report) == code_of(stored(report)) == code_of(stored(*shards)) == code
    assert code_of(merge.join_rounds([report, report])) == code


@pytest.mark.parametrize("ends", [ends for ends, _ in RUNS])
def test_the_list_changes_neither_verdict_nor_statement_nor_badge(ends):
    listed, unlisted = settled(ends, KNOWN), settled(ends)

    assert (listed.verdict, listed.statements) == (unlisted.verdict, unlisted.statements)
    assert badge.render(listed) == badge.render(unlisted)
    assert (listed.verdict != "passed", status_in(listed) != "conforms") == (True, True)


@pytest.mark.parametrize(("found", "known"), [(OLD, "file-left:checkpoint"), (HELPERS, LOST_SLICE.id)])
def test_a_new_should_beside_a_known_finding_fails_a_strict_run(found, known):
    assert code_of(settled({SWEEP: sweep(found, ADVICE)}, {SWEEP: [known]}, strict=True)) == 1


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        ({"RPC-1": failed()}, {}, 0),
        ({"RPC-1": failed()}, {"RPC-1": ERROR}, 3),
        ({"LIFE-1": failed(), "LIFE-2": BLOCKED}, {}, 0),
        ({"LIFE-1": failed(), "LIFE-2": BLOCKED}, {"LIFE-2": failed()}, 1),
        ({"LIFE-1": failed()}, {"LIFE-1": failed(upstream=LOST_SLICE)}, 4),
        ({SWEEP: sweep(OLD)}, {SWEEP: sweep(NEW)}, 1),
        ({SWEEP: sweep(OLD, ADVICE)}, {SWEEP: sweep(NEW)}, 1),
        ({SWEEP: sweep(OLD)}, {SWEEP: sweep(HELPERS)}, 4),
    ],
)
def test_it_hides_nothing_that_another_round_met(first, second, code):
    rounds = [settled(first, KNOWN), settled(second, KNOWN)]

    for ordered in (rounds, rounds[::-1]):
        whole = merge.join_rounds(ordered)
        assert (whole.verdict, code_of(whole), code_of(stored(whole))) == ("failed", code, code)


@pytest.mark.parametrize(
    ("id", "end", "is_pointed_out"),
    [
        ("LIFE-1", PASSED, True),
        ("LIFE-1", failed(), False),
        ("LIFE-1", skipped("waived"), False),
        (SWEEP, sweep(), True),
        (SWEEP, sweep(NEW), True),
        (SWEEP, [part("ac")], False),
        (SWEEP, [part("abcd", ending=ERROR)], False),
        (SWEEP, [part("a", only="a")], False),
    ],
)
def test_one_that_has_been_shown_to_pass_is_pointed_out(id, end, is_pointed_out):
    report = settled({id: end}, {id: KNOWN[id]})

    assert result_in(report, id).no_longer_failing == KNOWN[id] * is_pointed_out
    assert any("no longer fails" in line for line in known_failures.lines(report)) == is_pointed_out


def test_one_that_fails_in_any_round_is_not_said_to_pass():
    whole = merge.join_rounds([settled({SWEEP: sweep(found)}, KNOWN) for found in (NEW, OLD)])

    assert result_in(whole, SWEEP).no_longer_failing == []
