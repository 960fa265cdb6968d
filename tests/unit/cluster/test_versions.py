"""The table of versions, and its agreement with what real runs showed."""

import re

import pytest
from support.recorded import recorded_outcome

from dra_conformance import Feature
from dra_conformance.catalogue import checks
from dra_conformance.cluster import versions
from dra_conformance.cluster.kind import node_image, packages
from dra_conformance.cluster.toolchain import kubernetes, pins
from dra_conformance.errors import UsageError
from dra_conformance.fakes import mappings
from dra_conformance.skips import SkipKind
from dra_conformance.verdict.model import CheckResult, Environment, Report
from tools import by_version
from tools.checkout import CHECKOUT


def test_a_version_inherits_features_and_replaces_those_that_it_lists():
    older, newer = versions.requirements("v1.35.4"), versions.requirements("v1.36.0-gke.1")

    assert older.keys() < newer.keys()
    assert (older[Feature.TAINT_RULES].api, newer[Feature.TAINT_RULES].api) == (
        "resource.k8s.io/v1alpha3",
        "resource.k8s.io/v1beta2",
    )


def test_a_version_newer_than_the_table_has_every_feature():
    assert versions.newer_than_table("v1.99.0")
    assert not any(versions.newer_than_table(str(release)) for release in pins.kubernetes_releases())
    assert set(versions.requirements("v1.99.0")) == set(Feature)


@pytest.mark.parametrize(
    ("version", "kind"), [("v1.35.4", SkipKind.NOT_IN_VERSION), ("v1.36.3", SkipKind.MISSING_FEATURE)]
)
def test_a_feature_that_is_off_is_told_from_one_that_does_not_exist(version, kind):
    assert versions.refusal([Feature.NODE_ALLOCATABLE], version, []).kind == kind


def test_a_gap_that_a_feature_closes_is_open_while_its_gate_is_off():
    def is_open(asked):
        features = versions.features_with("v1.37.2", versions.gates_for("v1.37.2", asked))
        return versions.gaps()["KEP-5517"].is_open_in("v1.37.2", features)

    assert (is_open({}), is_open({"DRANodeAllocatableResources": False})) == (False, True)


def test_turning_a_gate_off_takes_along_those_that_rest_on_it():
    def off(gate):
        return {name for name, on in versions.gates_for("v1.36.3", {gate: False}).items() if not on}

    assert off("DRADeviceTaints") == {"DRADeviceTaints", "DRADeviceTaintRules"}
    assert off("DRADeviceTaintRules") == {"DRADeviceTaintRules"}


def test_a_mapping_is_spelt_as_each_version_has_it():
    old, new = (versions.requirements(version)[Feature.NODE_ALLOCATABLE].names for version in ("1.36", "1.37"))

    assert mappings.per_device(old, "cpu") == {
        "nodeAllocatableResourceMappings": {"cpu": {"allocationMultiplier": "1"}}
    }
    assert mappings.per_capacity(new, "cpu") == {
        "nodeAllocatableResources": {"cpu": {"mapping": {"capacityKey": "cpu", "capacityMultiplier": "1"}}}
    }


@pytest.mark.parametrize("release", [one for one in pins.kubernetes_releases() if not one.is_prerelease], ids=str)
def test_kind_has_an_image_and_a_release_for_each_minor_version(release):
    assert f":v{release.major}.{release.minor}." in node_image.published(release)
    assert packages.kind_for(str(release))


def test_no_check_names_a_version():
    for file in (CHECKOUT / "suites").rglob("*.py"):
        assert not re.search(r"handle\.kubernetes|import.*\bversions\b", file.read_text()), file


def test_the_docs_show_of_real_runs_what_the_table_records():
    generated = (CHECKOUT / "docs/versions.md").read_text().partition(by_version.BEGIN)[2].partition(by_version.END)[0]
    head, _, *rows, _ = (line.strip("| ").split(" | ") for line in generated.strip().splitlines())
    words = {"passed": "holds", "known-gap": "**gap**", "skipped": "-"}
    behaviour = [
        check for check in checks.select([], slow=True) if check.suite not in (checks.CONFORMANCE, checks.ALLOCATION)
    ]
    expected = {check.id: [words[recorded_outcome(check, version)] for version in head[2:]] for check in behaviour}

    assert head[2:] == [str(kubernetes.release_named(f"1.{minor}")) for minor in range(34, 34 + len(head[2:]))]
    assert {row[0]: row[2:] for row in rows} == {id: row for id, row in expected.items() if set(row) != {"holds"}}


def test_a_run_that_skipped_a_must_makes_no_table():
    skip = CheckResult(id="T-1", suite="health", title="", level="must", outcome="skipped", skip_kind="missing-feature")
    with pytest.raises(UsageError, match="is partial"):
        by_version.render([Report(verdict="partial", environment=Environment(), checks=[skip])])


def test_a_run_that_failed_makes_no_table():
    with pytest.raises(UsageError, match="is failed"):
        by_version.render([Report(verdict="failed", environment=Environment(), checks=[])])


@pytest.mark.parametrize(
    ("asked", "release"),
    [("1.38", "1.38.0-rc.0"), ("v1.39.0-alpha.2", "1.39.0-alpha.2"), ("1.35", "1.35.12"), ("latest", "1.37.3")],
)
def test_a_minor_version_may_stand_for_a_pre_release_and_latest_never_does(asked, release):
    assert kubernetes.choose(asked).as_option() == release


def test_a_gate_that_a_newer_version_has_dropped_is_left_out_unless_the_user_named_it():
    gates = {"Dropped": True, "Kept": True, "Misspelt": True}
    known = kubernetes.gates_listed_in("kube:Kept=true|false (BETA - default=true)")

    assert versions.without_dropped(gates, {"Misspelt": True}, known) == {"Kept": True, "Misspelt": True}


@pytest.mark.parametrize(("version", "had"), [("v1.34.3", False), ("v1.35.0", True), ("v1.38.0-rc.0", True)])
def test_only_a_version_from_the_gaps_first_on_can_have_closed_it(version, had):
    assert versions.gaps()["health-of-named-claims"].was_ever_open_by(version) == had


def test_an_upgrade_comes_from_the_newest_release_of_the_minor_version_before():
    assert [str(kubernetes.release_before(one)) for one in ("v1.34.3", "v1.35.2", "v1.38.0-rc.0")] == [
        "None",
        "1.34.3",
        "1.37.3",
    ]
