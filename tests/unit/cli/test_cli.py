"""Bad input gets one message and its exit code. No cluster starts here."""

import json

import pytest
from support.cli import Finished

from dra_conformance.catalogue import checks
from dra_conformance.cli import main
from dra_conformance.waiting import deadlines


@pytest.fixture
def command(state, tmp_path, monkeypatch, capsys):
    """The command in this process, which is quicker. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr(deadlines, "_scale", 1.0)

    def run(arguments):
        monkeypatch.setattr("sys.argv", ["dra-conformance", *arguments.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return Finished(ending.value.code, *capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run helth", "Did you mean health?"),
        ("run PREP-999", "`dra-conformance list`"),
        ("run --backend nativ", "Did you mean native?"),
        ("run --no-such-option", "--no-such-option"),
        ("run --feature-gates DRADeviceTaints", "Name=true"),
        ("run --timeout-scale nan", "above 0"),
        ("run --case prepare-a,kill", "--case goes with the id of one sweep"),
        ("run RPC-001 --case prepare-a,kill", "--case goes with the id of one sweep"),
        ("run -n -1", "-n"),
        ("run --backend existing", "--kubeconfig"),
        ("run --expect-closed KEP-1", "KEP-5322"),
        ("run health --expect-closed KEP-5322", "KEP-5322"),
        ("run --backend native --kubernetes 1.20", "not pinned"),
        ("run --backend native --kubernetes nowhere", "nowhere is neither"),
        ("run --backend native --kubernetes .", "holds none of"),
        ("run --backend native --kubernetes master", "@master for upstream's"),
        ("run --backend existing --kubeconfig k --component-flag kubelet:v=4", "a cluster that the run starts"),
        ("run --worlds 0", "above 0"),
        ("run --cluster nobody", "No kept cluster is named nobody"),
        ("run --out /dev/null/results", "Cannot write results"),
        ("cluster up Bad_Name", "lower-case"),
        ("cluster down nobody", "No kept cluster is named nobody"),
        ("cluster down dev --all", "not both"),
    ],
)
def test_bad_usage(command, arguments, words):
    command(arguments).expect_error(2, words)


def test_a_state_folder_that_others_can_write_to_is_refused(command, state):
    state.mkdir()
    state.chmod(0o777)

    command("cluster ls").expect_error(3, "only you can write to")


def test_missing_parts_are_named_and_the_report_says_error(cli, tmp_path):
    bare = {"PATH": str(tmp_path), "DRA_CONFORMANCE_CACHE": str(tmp_path / "cache")}

    cli.run("PREP-001", "--backend=native", env=bare).expect_error(3, "`unshare`")

    assert cli.results().verdict == "error"
    assert "`unshare`" in cli("doctor", env=bare).expect(3).stdout
    assert not (tmp_path / "cache").exists()


def test_python_without_assertions_is_refused(cli):
    cli.run("PREP-001", env={"PYTHONOPTIMIZE": "1", "PYTHONDONTWRITEBYTECODE": "1"}).expect_error(2, "PYTHONOPTIMIZE")


def test_list_needs_no_cluster(command, state):
    listed = json.loads(command("list --json").expect(0).stdout)

    assert [check["id"] for check in listed] == [check.id for check in checks.catalogue()]
    assert not state.exists()


def test_no_clusters(command):
    assert command("cluster ls").expect(0).stdout == "No clusters.\n"
    assert command("cluster down").expect(0).stdout == "Nothing to remove.\n"
