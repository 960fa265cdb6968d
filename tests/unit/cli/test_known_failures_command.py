"""`known-failures` writes the list, and leaves the rest of a profile as it was typed."""

import json

import pytest
import yaml
from msgspec.structs import replace
from support.observed import LOST_SLICE, PASSED, failed, in_case, part, settled_from, skipped

from dra_conformance.catalogue import checks
from dra_conformance.cli.known_failures import known_failures
from dra_conformance.driver.profile import reading
from dra_conformance.errors import UsageError
from dra_conformance.verdict import upstream
from dra_conformance.verdict.observation import Observation
from tools.checkout import CHECKOUT

SHIPPED = {check.id: check for check in checks.catalogue()}
HEAD = "# Ours.\ndriver: gpu.example.com  # as it registers\n"
REST = "\n# The class.\ndeviceClass: 'gpu'\nversion: 1.10\n"
PLAIN = HEAD + REST
ENTRY = f"- check: RPC-001\n  reason: {upstream.UPDATED_SLICE_LOST.link}\n  findings:\n  - {LOST_SLICE.id}\n"
LIST = f"knownFailures:\n{ENTRY}"


@pytest.fixture
def results(tmp_path):
    def store(ends=None, **environment):
        seen = [
            replace(end, check=SHIPPED[id])
            if isinstance(end, Observation)
            else Observation(check=SHIPPED[id], ending=end)
            for id, end in (ends or {"RPC-001": failed(upstream=LOST_SLICE)}).items()
        ]
        (tmp_path / "conformance.json").write_text(settled_from(seen, **environment).model_dump_json())
        return tmp_path

    return store


@pytest.fixture
def profile(tmp_path):
    return tmp_path / "profile.yaml"


@pytest.fixture
def edited(results, profile):
    def edit(text, ends=None):
        profile.write_bytes(text.encode())
        known_failures([results(ends)], profile)
        return profile.read_bytes().decode()

    return edit


def test_the_command_prints_or_writes_a_list_that_a_profile_takes(cli, results, profile):
    folder = results({"RPC-001": failed("Secret."), "FILE-001": part("abcd", in_case("a"))})
    profile.write_text(PLAIN)

    printed = cli("known-failures", folder).expect(0).stdout
    said = cli("known-failures", folder, "--driver", profile).expect(0).stdout

    assert profile.read_text() == PLAIN + printed
    listed = {one.check: one.findings for one in reading.load(profile).profile.known_failures}
    assert listed == {"RPC-001": [], "FILE-001": ["file-left:checkpoint"]}
    assert "now lists 2 known failures. Give each new one its reason: " in said
    assert "Secret" not in printed


@pytest.mark.parametrize(
    "form", [str, lambda text: text.replace("\n", "\r\n"), "\ufeff{}".format], ids=["LF", "CRLF", "BOM"]
)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (PLAIN, PLAIN + LIST),
        (PLAIN.rstrip(), PLAIN + LIST),
        (f"{PLAIN}# The end.", f"{PLAIN}# The end.\n{LIST}"),
        (f"---\n{PLAIN}...\n", f"---\n{PLAIN}{LIST}...\n"),
        (f"---\n{PLAIN}---\n", f"---\n{PLAIN}{LIST}---\n"),
        (f"{HEAD}knownFailures:\n{REST}", HEAD + LIST + REST),
        (f"{HEAD}knownFailures: []\n{REST}", HEAD + LIST + REST),
        (f"{PLAIN}knownFailures:", PLAIN + LIST),
        (f"knownFailures:\n{PLAIN}", LIST + PLAIN),
        (f"{PLAIN}knownFailures:\n# - {{check: REC-005}}\n", f"{PLAIN}{LIST}# - {{check: REC-005}}\n"),
    ],
)
def test_the_rest_of_the_file_stays(edited, form, before, after):
    assert edited(form(before)) == form(after)


def test_entries_keep_their_reasons_and_comments_and_go_once_they_pass(edited):
    stays = "  # Ask Kim.\n  - {check: RPC-002, reason: 1.10}  # soon\n"
    not_judged = "  - check: RPC-004\n    reason: |\n      Two\n      lines\n  - {check: RPC-005, reason: Not run}\n"
    passes = "  # Fixed?\n  - {check: RPC-003, reason: Gone}\n"
    sweep = "  # Disk full.\n  - check: FILE-001\n    reason: Ours\n    findings:\n    - file-left:{}\n"
    start = f"{HEAD}knownFailures:  # for v1\n"
    ends = {"RPC-002": failed(), "RPC-003": PASSED, "RPC-004": skipped("waived")}

    text = edited(
        start + stays + passes + not_judged + sweep.format("spec") + REST,
        ends | {"FILE-001": part("abcd", in_case("a"))},
    )

    assert sorted(text.splitlines()) == sorted(
        (start + stays + not_judged + sweep.format("checkpoint") + REST).splitlines()
    )


def test_a_sweep_that_was_cut_short_loses_no_finding(edited):
    text = edited(
        f"{PLAIN}knownFailures: [{{check: FILE-001, reason: r, findings: [old]}}]",
        {"FILE-001": part("a", in_case("a"))},
    )

    assert yaml.safe_load(text)["knownFailures"][0]["findings"] == ["old", "file-left:checkpoint"]


def test_the_list_goes_with_its_last_entry(edited):
    assert edited(HEAD + LIST + REST, {"RPC-001": PASSED}) == PLAIN


def test_it_writes_the_findings_that_a_sweeps_entry_lacks_and_needs_no_driver_at_hand(edited):
    before = f"{PLAIN}launch: {{command: [./not-built]}}\nknownFailures:\n- {{check: FILE-001, reason: Ours}}\n"

    text = edited(before, {"FILE-001": part("abcd", in_case("a"))})

    assert yaml.safe_load(text)["knownFailures"] == [
        {"check": "FILE-001", "reason": "Ours", "findings": ["file-left:checkpoint"]}
    ]


def test_a_link_stays_a_link_and_the_file_keeps_its_mode(results, profile, tmp_path):
    (real := tmp_path / "real.yaml").write_text(PLAIN)
    real.chmod(0o640)
    profile.symlink_to(real)

    known_failures([results()], profile)

    assert (profile.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, PLAIN + LIST, 0o640)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (json.dumps(yaml.safe_load(PLAIN)).encode(), "left as it is"),
        (json.dumps(yaml.safe_load(PLAIN), indent="\t").encode(), "left as it is"),
        (PLAIN.encode("utf-16"), "left as it is"),
        (PLAIN.replace("gpu.example", "tpu.example").encode(), "is for tpu.example.com, and the results are of gpu"),
        (f"{PLAIN}drivr: x\n".encode(), r"profile.yaml:7: drivr: no such field"),
    ],
)
def test_a_profile_that_is_refused_loses_nothing(results, profile, tmp_path, content, words):
    profile.write_bytes(content)

    with pytest.raises(UsageError, match=words):
        known_failures([results()], profile)

    assert profile.read_bytes() == content
    assert {file.name for file in tmp_path.iterdir()} == {"profile.yaml", "conformance.json"}


def test_results_of_no_driver_or_of_an_older_version_are_refused(results):
    with pytest.raises(UsageError, match="not the results of one driver"):
        known_failures([results(driver=None)])
    with pytest.raises(UsageError, match="older version"):
        known_failures([CHECKOUT / "tests/data/report-0.1.0.json"])


def test_an_older_sweep_that_passed_without_a_count_removes_nothing(edited, profile):
    before = f"{PLAIN}knownFailures:\n- {{check: FILE-001, reason: Ours, findings: [old]}}\n"

    with pytest.raises(UsageError, match="older version"):
        edited(before, {"FILE-001": PASSED})

    assert profile.read_text() == before
