"""How the plugin judges checks. The checks here are made up, and run on a stub."""

import sys
import textwrap

import pytest
from support import junit, stub_cluster
from support.cli import Results

from dra_conformance.waiting import deadlines
from tools.checkout import CHECKOUT

HEADER = """
import os
import pytest
from dra_conformance import Feature, Gap, Needs, check
from dra_conformance.errors import HarnessError
from dra_conformance.waiting.waits import NoSignal
"""
FOR_WORKERS = f"""
import sys
import pytest
sys.path.insert(0, {str(CHECKOUT / "tests")!r})
from support import stub_cluster
stub_cluster.install_for_checks(pytest.MonkeyPatch())
"""
PLUGINS = ["--disable-plugin-autoload", "-pxdist.plugin", "-pallure_pytest.plugin", "-pdra_conformance.plugin"]
WANTS = 'wants="health-of-template-claims"'
# The gap is open in v1.34.3, may be in v1.34.9, and is closed in v1.35.0.
MISSING, HOLDS = "with gap: assert False, 'no health'", "with gap: assert True"


def a_check(body, declared="", number=1):
    fixtures = "cluster, measure, gap" if "wants" in declared else "cluster, measure"
    head = f'@check("T-{number}", "Made up", {declared})\ndef test_{number}({fixtures}):\n'
    return head + textwrap.indent(body, "    ") + "\n"


@pytest.fixture
def run(pytester, state, monkeypatch):
    """Gives the exit code and the results."""
    stub_cluster.install_for_checks(monkeypatch)
    monkeypatch.setattr(deadlines, "_scale", 1.0)
    # The patches above are on modules that must outlive each run.
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda self: None)

    def run_checks(source, *options):
        pytester.makepyfile(test_made_up=HEADER + source)
        ours = ["--dra-backend=native", "--dra-out=out", "--import-mode=importlib", "--assert=plain"]
        monkeypatch.delitem(sys.modules, "test_made_up", raising=False)
        return pytester.runpytest_inprocess(*PLUGINS, *ours, *options).ret, Results(pytester.path / "out")

    return run_checks


@pytest.mark.parametrize(
    ("body", "outcome", "code", "reason"),
    [
        ("pass", "passed", 0, ""),
        ("assert False, 'still Pending'", "failed", 1, "At test_made_up.py:8: assert False, 'still Pending'"),
        ("raise HarnessError('no agent')", "error", 3, "no agent"),
        ("{}['typo']", "error", 3, "KeyError"),
        ("cluster.death = 'etcd died'; assert False", "error", 3, "etcd died"),
        ("cluster.death = 'etcd died'", "error", 3, "etcd died"),
        ("cluster.leak = 'a CDI file'", "failed", 1, "leak. a CDI file"),
        ("cluster.leak = 'a CDI file'; assert False, 'first cause'", "failed", 1, "first cause"),
        ("pytest.skip('not today')", "skipped", 0, "not today"),
        ("pytest.xfail('no recorded gap')", "skipped", 0, "no recorded gap"),
    ],
)
def test_outcomes(run, body, outcome, code, reason):
    found, results = run(a_check(body))

    assert (results.outcomes, found) == ({"T-1": outcome}, code)
    assert reason in (results.checks["T-1"]["reason"] or "")


@pytest.fixture
def shipped(pytester, monkeypatch):
    monkeypatch.setattr("dra_conformance.plugin.record.data_dir", lambda _: pytester.path)


def test_a_users_bare_assertion_keeps_pytests_account(run):
    _, results = run(a_check("seen = 1; assert seen == 2"), "--assert=rewrite")

    assert results.checks["T-1"]["reason"] == "assert 1 == 2\nAt test_made_up.py:8: seen = 1; assert seen == 2"


def test_a_shipped_check_shows_its_message_and_keeps_its_line_as_evidence(run, shipped):
    _, results = run(a_check(r"seen = 1; assert seen == 2, 'Expected 2.\nSeen: 1'"), "--assert=rewrite")

    assert results.checks["T-1"]["reason"] == "Expected 2.\nSeen: 1"
    assert (results.folder / "evidence/T-1/failing-line.txt").read_text().startswith("At test_made_up.py:8: seen = 1")


def test_a_shipped_checks_known_gap_shows_its_message_alone(run, shipped):
    _, results = run(a_check(MISSING, WANTS), "--assert=rewrite", "--dra-kubernetes=v1.34.3")

    assert results.checks["T-1"]["reason"].endswith(").\nno health")


def test_evidence_and_measurements_reach_the_report(run):
    _, results = run(a_check("measure('calls', 5); assert False"))

    check = results.checks["T-1"]
    assert check["measurements"] == [{"name": "calls", "value": 5, "unit": ""}]
    assert check["evidence"] == ["evidence/T-1/.._events.txt"]
    assert (results.folder / check["evidence"][0]).read_text() == "what happened"


def test_a_missing_feature_is_a_typed_skip(run):
    code, results = run(a_check("assert False", "needs=Needs(features=(Feature.DEVICE_TAINTS,))"))

    assert (code, results.outcomes, results.checks["T-1"]["skipKind"]) == (0, {"T-1": "skipped"}, "missing-feature")


def test_a_run_that_leaves_checks_out_is_partial(run):
    _, results = run(a_check("pass"))

    assert results.verdict == "partial"
    assert "PREP-001" in results.report["deselected"]


@pytest.mark.parametrize(("options", "code"), [([], 0), (["--dra-strict"], 1)])
def test_a_failed_should_counts_only_when_strict(run, options, code):
    found, results = run(a_check("assert False", 'level="should"'), *options)

    assert (results.outcomes, found) == ({"T-1": "failed"}, code)


@pytest.mark.parametrize(
    ("body", "kubernetes", "outcome"),
    [
        (MISSING, "v1.34.3", "known-gap"),
        (MISSING, "v1.34.9", "known-gap"),
        (MISSING, "v1.35.0", "failed"),
        (MISSING, "own", "known-gap"),
        (HOLDS, "v1.34.3", "failed"),
        (HOLDS, "v1.34.9", "passed"),
        (HOLDS, "own", "passed"),
        (f"assert False, 'in set-up'\n{MISSING}", "v1.34.3", "failed"),
        ("with gap: raise NoSignal('no retries')", "v1.34.3", "failed"),
        ("with gap: raise HarnessError('no agent')", "v1.34.3", "error"),
        (f"cluster.death = 'etcd died'\n{MISSING}", "v1.34.3", "error"),
        (f"cluster.leak = 'a claim'\n{MISSING}", "v1.34.3", "failed"),
        ("pass", "v1.34.3", "error"),
    ],
)
def test_a_known_gap_is_strict_and_narrow(run, body, kubernetes, outcome):
    code, results = run(a_check(body, WANTS), f"--dra-kubernetes={kubernetes}")

    assert (results.outcomes, code) == ({"T-1": outcome}, {"failed": 1, "error": 3}.get(outcome, 0))


@pytest.mark.parametrize(
    ("body", "kubernetes", "outcome", "code"),
    [(HOLDS, "own", "skipped", 0), (MISSING, "own", "failed", 1), (HOLDS, "v1.34.3", "failed", 1)],
)
def test_todays_behaviour_stands_down_only_where_the_gap_is_closed(run, body, kubernetes, outcome, code):
    today = a_check("assert False", WANTS.replace("wants", "describes"))

    found, results = run(today + a_check(body, WANTS, 2), f"--dra-kubernetes={kubernetes}")

    assert (results.outcomes["T-1"], found) == (outcome, code)


@pytest.mark.parametrize(("body", "code"), [(HOLDS, 0), (MISSING, 1), ("pytest.skip('never got there')", 3)])
def test_expect_closed(run, body, code):
    options = ["--dra-kubernetes=own", "--dra-expect-closed=Health-Of-Template-Claims"]

    assert run(a_check(body, WANTS), *options)[0] == code


def own_gap(releases=""):
    return f'wants=Gap("It is slow", "https://github.com/kubernetes/kubernetes/issues/7", {releases})'


@pytest.mark.parametrize(
    ("body", "releases", "options", "outcome", "state"),
    [
        (MISSING, "", [], "known-gap", "open"),
        (HOLDS, "", [], "passed", "closed"),
        (MISSING, 'open_in="<1.35"', [], "known-gap", "open"),
        (HOLDS, 'open_in="==1.34.*"', [], "failed", "closed"),
        (MISSING, 'open_in="<1.34"', [], "failed", "open"),
        (MISSING, 'open_in="<1.34", unsure_in=["<1.35"]', [], "known-gap", "open"),
        (MISSING, "", ["--dra-expect-closed=kubernetes-7"], "failed", "open"),
        (MISSING, "", ["--dra-expect-closed=T-1"], "failed", "open"),
        (HOLDS, 'unsure_in=">=1.34"', ["--dra-expect-closed=kubernetes-7"], "passed", "closed"),
    ],
)
def test_a_check_declares_its_own_gap(run, body, releases, options, outcome, state):
    code, results = run(a_check(body, own_gap(releases)), *options)

    gap = results.checks["T-1"]["gap"]
    assert (results.outcomes, code) == ({"T-1": outcome}, int(outcome == "failed"))
    assert (gap["id"], gap["state"], gap["link"]) == ("kubernetes-7", state, results.checks["T-1"]["source"])


def test_expect_closed_refuses_a_name_that_no_check_has(run):
    code, results = run(a_check(HOLDS, own_gap()), "--dra-expect-closed=kubernetes-8")

    assert (code, results.outcomes) == (2, {})


@pytest.mark.parametrize(
    ("options", "ran"), [([], {"T-1"}), (["--dra-slow"], {"T-1", "T-2"}), (["test_made_up.py::test_2"], {"T-2"})]
)
def test_a_slow_check_runs_only_when_asked_for(run, options, ran):
    _, results = run(a_check("pass") + a_check("pass", "slow=True", 2), *options)

    assert set(results.outcomes) == ran


@pytest.mark.parametrize("option", ["--setup-only", "--setup-plan"])
def test_a_check_that_was_never_called_has_not_passed(run, option):
    _, results = run(a_check("pass"), option)

    assert results.outcomes == {"T-1": "skipped"}


def test_no_backend_is_an_environment_error(run):
    code, results = run(a_check("pass"), "--dra-kubernetes=broken")

    assert (code, results.verdict, results.outcomes) == (3, "error", {})
    assert "out of order" in results.report["problem"]


def test_a_file_that_cannot_be_collected_is_an_error(run):
    code, results = run("import no_such_module")

    assert code != 0
    assert results.verdict == "error"


def test_an_ordinary_test_that_fails_beside_checks_fails_the_run(run):
    assert run(a_check("pass") + "def test_plain(): assert False")[0] == 1


def test_xdist_gives_one_report_and_notices_a_dead_worker(run, pytester, state):
    pytester.makepyfile(for_workers=FOR_WORKERS)
    source = "import for_workers\n" + a_check("pass") + a_check(MISSING, WANTS, 2) + a_check("os._exit(1)", "", 3)
    pytester.syspathinsert()

    code, results = run(source, "-n2", "-opythonpath=.")

    assert results.outcomes == {"T-1": "passed", "T-2": "known-gap"}
    assert (results.verdict, code) == ("error", 3)
    assert junit.marks((results.folder / "junit.xml").read_bytes())["RUN"] == "error"
    assert list(state.iterdir()) == []


def test_an_unrelated_run_is_left_alone(pytester, state):
    pytester.makepyfile(
        """
        import sys
        import pytest

        @pytest.fixture
        def driver():
            return "the project's own"

        def test_nothing_costly_was_loaded(driver):
            assert driver == "the project's own"
            assert not {"kubernetes", "grpc", "pydantic"} & set(sys.modules)
        """
    )

    result = pytester.runpytest_subprocess("--disable-plugin-autoload", "-pdra_conformance.plugin")

    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*Verdict*")
    assert not state.exists()


def test_a_bad_option_is_one_message(pytester):
    result = pytester.runpytest_subprocess("--dra-backend=nativ")

    assert result.ret == 2
    assert "Did you mean native?" in result.stderr.str()
    assert "Traceback" not in result.stderr.str()


def test_a_check_stops_waiting_once_a_check_that_it_rests_on_has_failed(run, pytester, monkeypatch):
    # The conftest also runs in this process, and this puts the value back afterwards.
    monkeypatch.setattr("dra_conformance.waiting.waits._LONG_WAIT_SECONDS", 0)
    pytester.makeconftest(FOR_WORKERS + "from dra_conformance.waiting import waits\nwaits._LONG_WAIT_SECONDS = 0\n")
    waits = "from dra_conformance import wait_for\n"
    fails = a_check(waits + "wait_for('the other', lambda: os.path.exists('begun'))\nassert False, 'no slices'")
    rests = a_check(waits + "open('begun', 'w').close()\nwait_for('slices', lambda: False)", 'after=("T-1",)', 2)

    code, results = run(fails + rests, "-n", "2")

    assert (code, results.checks["T-2"]["skipKind"]) == (1, "blocked")
    assert results.checks["T-2"]["reason"] == "it rests on T-1, which failed"
