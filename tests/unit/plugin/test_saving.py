"""What a run leaves in --out and in the temporary folder, however it ends. The checks are made up, on a stub."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from dra_conformance.errors import UsageError
from dra_conformance.redaction.local_paths import LocalPaths
from dra_conformance.report import allure_results, compare, markdown, stored
from dra_conformance.report.output import OutputFolder
from tools.checkout import CHECKOUT

SAMPLE = CHECKOUT / "reports/sample"
# The real command, with these checks as its catalogue.
PROGRAM = f"""
import sys
import pytest
sys.path.insert(0, {str(CHECKOUT / "tests")!r})
from support import stub_cluster
from dra_conformance import cli
from dra_conformance.catalogue import checks
stub_cluster.install_for_checks(pytest.MonkeyPatch())
made_up = checks._checks_in(checks.Path("prepare/test_made_up.py").absolute())
checks.catalogue = lambda: made_up
cli.main()
"""
CHECKS = """
import itertools, os, signal, time
from pathlib import Path
from dra_conformance import check, redaction
from dra_conformance.paths import cache_dir

@check("T-1", "Passes", takes=9)
def test_passes(cluster):
    redaction.register("open-sesame")

@check("T-2", "Fails", takes=8)
def test_fails(cluster):
    if "FULL" in os.environ:
        Path("out/evidence").write_text("in the way")
    raise AssertionError(f"the reason, in {cache_dir()}/x and {Path.cwd()}/y")

@check("T-3", "Waits", takes=1)
def test_waits(cluster):
    time.sleep(600 * ("WAIT" in os.environ))
    if "SPIN" in os.environ:
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        # In Python 3.11 this loop's jump, where a signal is handled, has no line.
        for number in itertools.count():
            if number < 0:
                number = 0
"""


@pytest.fixture
def start(cli, short_tmp):
    (cli.folder / "prepare").mkdir()
    (cli.folder / "prepare/test_made_up.py").write_text(CHECKS)
    (short_tmp / "tmp").mkdir()

    def run(*arguments, **variables):
        env = {"TMPDIR": str(short_tmp / "tmp")} | variables
        return cli.start("run", "-n0", "--out=out", *arguments, program=[sys.executable, "-c", PROGRAM], env=env)

    return run


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def with_earlier_results(cli):
    cli("report", SAMPLE, "--out=out")
    return files_in(cli.out)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--kubernetes=banana"],
        ["--kubernetes=banana", "--repeat=2"],
        ["--backend=existing", "--kubeconfig=absent"],
        ["--backend=existing", "--kubeconfig=absent", "--context="],
        ["--cluster=absent"],
    ],
)
def test_a_mistake_leaves_earlier_results_as_they_are(cli, arguments):
    before = with_earlier_results(cli)

    cli.run("PREP-001", *arguments).expect(2)

    assert files_in(cli.out) == before


def test_so_does_one_in_pytests_arguments(cli, start):
    before = with_earlier_results(cli)

    cli.finish(start("--", "--no-such-option")).expect(2)

    assert files_in(cli.out) == before


def test_a_run_that_judges_nothing_neither_loses_earlier_results_nor_passes_for_them(cli, start):
    before = with_earlier_results(cli)

    for _ in range(2):
        cli.finish(start("--kubernetes=broken")).expect(3)

    assert cli.results().verdict == "error"
    del before[".dra-conformance-files"]
    assert files_in(cli.out / "earlier") == before
    cli.finish(start()).expect(1)
    assert not (cli.out / "earlier").exists()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGHUP, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_results_outlast_the_run_and_its_secrets_do_not(cli, start, short_tmp, number, code):
    running = start(WAIT="1")
    next(line for line in running.stdout if "T-2" in line)
    assert any(b"open-sesame" in content for content in files_in(short_tmp / "tmp").values())

    os.kill(running.pid, number)

    cli.finish(running, timeout=120).expect(code)
    assert (cli.results().outcomes, cli.results().verdict) == ({"T-1": "passed", "T-2": "failed"}, "failed")
    assert "T-2" in (cli.out / "index.html").read_text()
    cli("cluster", "down", "--all", env={"TMPDIR": str(short_tmp / "tmp")})
    assert list((short_tmp / "tmp").iterdir()) == []


def test_so_they_do_where_pytest_cannot_say_which_line_was_interrupted(cli, start):
    cli.finish(start(SPIN="1")).expect(130)

    assert cli.results().outcomes == {"T-1": "passed", "T-2": "failed"}


def test_prow_finds_each_case_of_a_repeated_run_once_under_the_version_that_was_named(cli, start):
    cli.finish(start("--repeat=2", "--kubernetes=v1.34.3", ARTIFACTS=str(cli.out))).expect(1)

    (file,) = cli.out.rglob("*.xml")
    assert file == cli.out / "junit_dra-conformance.xml"
    assert 'name="T-2 Fails [Kubernetes 1.34.3 on ' in file.read_text()


def test_the_reason_is_printed_when_it_cannot_be_saved(cli, start):
    finished = cli.finish(start(FULL="1"))

    finished.expect_error(3, "Cannot write results")
    assert "the reason" in finished.stdout


def test_only_the_terminal_shows_this_machines_paths(cli, start, short_tmp):
    cache = short_tmp / "cache"

    finished = cli.finish(start(DRA_CONFORMANCE_CACHE=str(cache))).expect(1)

    assert f"{cache}/x" in finished.stdout
    assert cli.results().checks["T-2"]["reason"].startswith("the reason, in $DRA_CONFORMANCE_CACHE/x and ./y")
    paths = [str(one).encode() for one in (short_tmp, cli.folder, CHECKOUT, sys.prefix)]
    assert [(name, path) for name, content in files_in(cli.out).items() for path in paths if path in content] == []


def test_a_path_is_hidden_whole_and_a_nodes_own_stay(monkeypatch):
    monkeypatch.chdir("/")
    paths = LocalPaths([("$HOME", Path("/root")), ("$DRIVER_DIR", Path("/usr/bin")), ("$OUT", Path("/srv/out"))])

    shown = paths.hide("/root/a /proc/1/root/b /usr/bin/c /var/files/srv/out/d /srv/output /srv/out.")

    assert shown == "$HOME/a /proc/1/root/b /usr/bin/c /var/files$OUT/d /srv/output $OUT."


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("index.html", "<!doctype html><title>How we run dra-conformance</title>"),
        ("conformance.json", json.dumps({"schemaVersion": 1, "label": "DRA", "message": "passed"})),
        ("junit.xml", '<testsuites name="tests of dra-conformance"/>'),
        ("allure-results/categories.json", "[]"),
        ("evidence/RPC-015/events.txt", "my notes"),
        ("evidence/RPC-015/cluster-objects.yaml", "my notes"),
        ("evidence/RPC-015/stand-ins-output.txt", "my notes"),
    ],
)
def test_a_file_that_we_did_not_write_is_never_replaced(cli, name, content):
    (cli.out / name).parent.mkdir(parents=True, exist_ok=True)
    (cli.out / name).write_text(content)

    cli("report", SAMPLE, "--out=out").expect_error(2, "was not written by dra-conformance")

    assert files_in(cli.out) == {name: content.encode()}


def test_nor_is_it_in_the_folder_that_is_read(cli):
    with_earlier_results(cli)
    (cli.out / "index.html").write_text("<h1>dra-conformance at our company</h1>")
    before = files_in(cli.out)

    cli("report", "out", "--out=out").expect_error(2, "index.html was not written")

    assert files_in(cli.out) == before


@pytest.mark.parametrize("badge", ["mine.svg", "mine.svg/below.svg"])
def test_a_mistake_in_the_badge_shows_before_the_folder_is_touched(cli, badge):
    (cli.folder / "mine.svg").write_text("<svg/>")

    cli("report", SAMPLE, "--out=out", f"--badge={badge}").expect_error(2, "badge")

    assert not cli.out.exists()


def test_nor_is_one_of_ours_that_the_user_has_edited(cli):
    with_earlier_results(cli)
    (cli.out / "evidence/RPC-015/events.txt").write_text("my notes")

    with pytest.raises(UsageError, match="was not written by dra-conformance"):
        OutputFolder(cli.out).open()


def test_results_that_were_copied_without_their_hidden_list_are_replaced(cli):
    with_earlier_results(cli)
    (cli.out / ".dra-conformance-files").unlink()
    (cli.out / "evidence/JIRA-123").mkdir()
    (cli.out / "evidence/JIRA-123/notes.txt").write_text("mine")

    OutputFolder(cli.out).open()

    assert set(files_in(cli.out)) == {".dra-conformance-files", "evidence/JIRA-123/notes.txt"}


@pytest.mark.parametrize("file", sorted(CHECKOUT.glob("tests/data/report-*.json")), ids=lambda file: file.name)
def test_results_of_a_release_are_known_as_ours(tmp_path, file):
    (tmp_path / "conformance.json").write_bytes(file.read_bytes())

    OutputFolder(tmp_path).open()

    assert not (tmp_path / "conformance.json").exists()


def test_an_image_is_not_saved_over_another_file(cli):
    (cli.folder / "mine.tar").write_text("mine")

    cli("images", "build", "--save=mine.tar").expect_error(2, "was not written by dra-conformance")


@pytest.mark.parametrize(("version", "words"), [("1", 'is "1", not the number 1'), (True, "is true"), (2, "upgrade")])
def test_a_wrong_format_is_named(tmp_path, version, words):
    (tmp_path / "conformance.json").write_text(json.dumps({"schemaVersion": version}))

    with pytest.raises(UsageError, match=words):
        stored.load(tmp_path)


def test_allures_properties_have_no_space_in_a_key(tmp_path):
    report = stored.load(SAMPLE).report
    report.environment.components["node image"] = "kindest/node:v1.34.3"

    allure_results.publish(tmp_path / "none", report, OutputFolder(tmp_path))

    assert "node_image=kindest/node:v1.34.3\n" in (tmp_path / "allure-results/environment.properties").read_text()


def test_a_summary_fits_into_githubs_limit():
    report = stored.load(SAMPLE).report
    failed = next(one for one in report.checks if one.outcome == "failed")
    many = [failed.model_copy(update={"id": f"T-{n}", "title": "*" * 2000}) for n in range(1000)]
    after = report.model_copy(update={"checks": many})

    summary = markdown.render(after, compare.compare(report, after))

    assert len(summary.encode()) < 1 << 20
    assert "left out" in summary
    assert summary.count("```") % 2 == 0
