"""A run of the behaviour suites, and all that it must leave and not leave."""

import json
import stat
import subprocess
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
from support import host, junit
from support.cli import Cli
from support.recorded import may_show_gap, recorded_outcome

from dra_conformance.catalogue import checks
from dra_conformance.verdict.model import Report
from tools.checkout import NATIVE

SUITES = ["prepare", "health", "admission", "accounting", "allocation", "cleanup"]
LOOPBACK = "0100007F"
EVERY_CHECK = checks.select(SUITES)
MEASURING = ("PREP-003", "ACCT-001")
FIRST_OF_EACH_FILE = {check.location.partition("::")[0]: check for check in reversed(EVERY_CHECK)}.values()
MAIN_PATH = [check for check in EVERY_CHECK if check in FIRST_OF_EACH_FILE or check.id in MEASURING]


def secrets_open_to_others(state):
    """Folders and files that hold a key, with their modes, if anyone but the owner may read them."""
    exposed = {}
    for path in [*state.glob("*"), *state.glob("*/*"), *state.glob("*/config/*")]:
        with suppress(OSError):
            content = path.read_bytes() if path.is_file() else b""
            if path.parent == state or b"PRIVATE KEY" in content or b"client-key-data" in content:
                exposed[str(path)] = stat.S_IMODE(path.stat().st_mode) & 0o077
    return exposed


@pytest.fixture(
    scope="module",
    params=[pytest.param(MAIN_PATH, id="main-path", marks=pytest.mark.main_path), pytest.param(EVERY_CHECK, id="all")],
)
def run(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("suites")
    with closing(Cli(folder, folder / "state")) as cli:
        seen = SimpleNamespace(before=host.snapshot(), footprint=host.Footprint(cli.state), addresses=set(), modes={})
        seen.checks = request.param
        process = cli.start("run", *(check.id for check in seen.checks), *NATIVE, f"--out={cli.out}")
        for _ in range(300):
            with suppress(subprocess.TimeoutExpired):
                seen.finished = cli.finish(process, timeout=3)
                break
            seen.footprint.look()
            seen.addresses |= host.listening_addresses([process.pid, *seen.footprint.running()])
            seen.modes |= secrets_open_to_others(cli.state)
        else:
            pytest.fail("The run did not end.")
        seen.remains, seen.after, seen.results = seen.footprint.remains(), host.snapshot(), cli.results()
        print(seen.finished)
        yield seen


def test_every_check_passes_or_shows_its_known_gap(run):
    run.finished.expect(0)
    version = run.results.report["environment"]["kubernetes"]
    expected = {check.id: recorded_outcome(check, version) for check in run.checks}
    shown = [check for check in run.checks if run.results.outcomes[check.id] == "known-gap"]
    assert run.results.outcomes == expected | {check.id: "known-gap" for check in shown if may_show_gap(check, version)}


def test_the_report_fits_its_schema_and_names_what_was_left_out(run):
    report = Report.model_validate(run.results.report)

    assert report.problem is None
    assert (report.environment.backend, report.environment.own_binaries) == ("native", {})
    assert report.environment.kubernetes.startswith("v1.")
    assert report.deselected == [check.id for check in checks.select([]) if check not in run.checks]
    assert report.verdict == ("partial" if report.deselected else "passed")
    assert all(check.gap.link in check.reason for check in report.checks if check.outcome == "known-gap")
    assert all(run.results.checks[id]["measurements"][0]["value"] > 0 for id in MEASURING)


def test_junit_agrees(run):
    expected = {id: None if outcome == "passed" else "skipped" for id, outcome in run.results.outcomes.items()}
    assert junit.marks((run.results.folder / "junit.xml").read_bytes()) == expected


def test_allure_agrees(run):
    entries = [json.loads(file.read_text()) for file in run.results.folder.glob("allure-results/*-result.json")]
    statuses = [
        (label["value"], entry["status"]) for entry in entries for label in entry["labels"] if label["name"] == "as_id"
    ]
    assert sorted(statuses) == sorted(
        (id, "passed" if outcome == "passed" else "skipped") for id, outcome in run.results.outcomes.items()
    )


def test_the_host_is_as_it_was(run):
    assert run.footprint.cgroups
    assert any("kubelet" in command for command in run.footprint.processes.values())
    assert run.remains == []
    assert run.after == run.before


def test_only_loopback_was_listened_on(run):
    assert run.addresses == {LOOPBACK}


def test_credentials_were_the_owners_alone(run):
    assert any(path.endswith("/kubeconfig") for path in run.modes)
    assert {path: oct(mode) for path, mode in run.modes.items() if mode} == {}
