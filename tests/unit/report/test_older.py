"""Reports and profiles that a released version stored open whole."""

import json

import pytest
import yaml

from dra_conformance.catalogue import checks
from dra_conformance.driver.profile import reading
from dra_conformance.report import merge, older, stored
from tools.checkout import CHECKOUT

WITH_STATEMENT = CHECKOUT / "tests/data/report-with-statement-0.1.0.json"
WITHOUT_STATEMENT = CHECKOUT / "tests/data/report-0.1.0.json"


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("file", [WITH_STATEMENT, WITHOUT_STATEMENT])
def test_nothing_that_was_stored_is_lost(cli, file):
    cli("report", file, "--out=out").expect(1)

    old, new = json.loads(file.read_text()), cli.results().report
    # Statements are worked out anew, and name the checks that were added since.
    assert [key for key in old.keys() - {"statements"} if not is_within(old[key], new[key])] == []


@pytest.mark.parametrize("file", [WITH_STATEMENT, WITHOUT_STATEMENT])
def test_the_migration_loses_nothing_and_a_second_one_changes_nothing(file):
    old = json.loads(file.read_text())

    new = older.migrated(old).model_dump(mode="json")

    assert is_within(old, new)
    assert older.migrated(new).model_dump(mode="json") == new


def test_the_migration_gives_levels_and_features():
    report = stored.load(WITHOUT_STATEMENT).report

    assert {check.id: check.feature for check in report.checks if check.feature} == {
        "LIFE-004": "core",
        "RPC-015": "core",
    }
    assert {"REG-001", "REG-002"} & set(report.deselected_must) == {"REG-001"}
    assert report.deselected_features["REG-002"] == "core"


@pytest.mark.parametrize(
    "file", sorted((CHECKOUT / "tests/data/released-profiles").iterdir()), ids=lambda file: file.stem
)
def test_a_released_profile_opens_whole(file):
    assert is_within(yaml.safe_load(file.read_text()), reading.parse(file).model_dump(mode="json"))


def test_the_statement_is_the_one_that_was_stored():
    report = stored.load(WITH_STATEMENT).report
    old, new = ({one.name: one.status for one in it.statements[0].features} for it in (report, merge.merge([report])))

    # The report is older than some features.
    assert (new, new["core"]) == (dict.fromkeys(new, "not-tested") | old, "fails")


@pytest.mark.parametrize(
    ("reason", "others_pass", "status"),
    [
        ("the profile has no `configs.valid`", False, "not-tested"),
        ("the profile has no `configs.valid`", True, "not-tested"),
        ("the driver refuses a configuration: no", False, "not-supported"),
        ("the driver returns no CDI ids", False, "not-supported"),
        ("the driver returns no CDI ids", True, "conforms"),
    ],
)
def test_the_start_of_a_skips_reason_said_what_was_lacking(tmp_path, reason, others_pass, status):
    content, name = json.loads(WITH_STATEMENT.read_text()), "opaque-configuration"
    ids = [check.id for check in checks.of_feature(name)]
    passed = next(check for check in content["checks"] if check["id"] == "LIFE-004")
    skip = {"outcome": "skipped", "skipKind": "not-offered", "reason": reason}
    content["checks"] += [
        passed | {"id": id, "feature": name} | ({"outcome": "passed"} if others_pass and number else skip)
        for number, id in enumerate(ids)
    ]
    content["deselected"] = [id for id in content["deselected"] if id not in ids]
    sweeps = [check.id for check in checks.catalogue() if name in check.exercises]
    content["checks"] += [passed | {"id": id} for id in sweeps]
    (tmp_path / "conformance.json").write_text(json.dumps(content))

    (statement,) = merge.merge([stored.load(tmp_path).report]).statements

    assert {feature.name: feature.status for feature in statement.features}[name] == status
