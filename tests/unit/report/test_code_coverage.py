"""Shards add up to one coverage profile, and the page lists what none of them reached."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.errors import UsageError
from dra_conformance.report.merge import merge
from dra_conformance.report.output import COVERAGE_FILE, PAGE_FILE, OutputFolder
from dra_conformance.verdict import code_coverage
from dra_conformance.verdict.model import Environment, GoFunction, Report

BLOCKS = {"prepare": ["3.1,4.2 2", "5.1,6.2 1"], "<undo>": ["9.1,9.9 3"], "main": ["20.1,29.2 4"]}


def shard(*reached, **environment):
    functions = (
        GoFunction(
            name=name, file="m/a.go", paths=["prepare"] * (name != "main"), blocks={b: b in reached for b in own}
        )
        for name, own in BLOCKS.items()
    )
    coverage = code_coverage.added_up(functions)
    return Report(
        verdict="passed", environment=Environment(driver="d", code_coverage=coverage, **environment), checks=[]
    )


@given(st.lists(st.sets(st.sampled_from([block for own in BLOCKS.values() for block in own])), min_size=1))
def test_shards_give_what_one_run_would(parts):
    merged = merge([shard(*part) for part in parts])

    assert merged.environment.code_coverage == shard(*set().union(*parts)).environment.code_coverage


def test_the_folder_has_the_profile_and_the_page_the_functions_on_the_paths(tmp_path):
    OutputFolder(tmp_path).write_report(merge([shard("3.1,4.2 2"), shard("5.1,6.2 1")]))

    assert (tmp_path / COVERAGE_FILE).read_text().splitlines() == [
        *("mode: set", "m/a.go:3.1,4.2 2 1", "m/a.go:5.1,6.2 1 1", "m/a.go:9.1,9.9 3 0", "m/a.go:20.1,29.2 4 0")
    ]
    page = (tmp_path / PAGE_FILE).read_text()
    assert all(words in page for words in ("30.0% of 10 statements", "1 of the 2 functions", "&lt;undo&gt;", "a.go:9"))
    assert "a.go:20" not in page


def test_the_profile_mixes_no_two_builds():
    first, second = shard("3.1,4.2 2", driver_digest="a", driver_version="v1"), shard("9.1,9.9 3", driver_digest="b")

    assert code_coverage.profile_of(merge([first, second])) == code_coverage.profile_of(first)


def test_the_next_run_removes_the_profile_and_never_a_strangers(tmp_path):
    OutputFolder(tmp_path).write_report(shard())
    OutputFolder(tmp_path).open()
    assert not (tmp_path / COVERAGE_FILE).exists()

    (tmp_path / COVERAGE_FILE).write_text("Mine")
    with pytest.raises(UsageError, match=COVERAGE_FILE):
        OutputFolder(tmp_path).open()
