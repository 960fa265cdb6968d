"""What `audit` and `reap` send and say, against a loopback server that can be made to refuse."""

import json
import signal
import stat
import sys
import time

import pytest
from support import synthetic as made
from support.cli import Finished

from dra_conformance import cli as command_line
from dra_conformance.audit import reaper


@pytest.fixture
def server(tmp_path):
    pods = [made.rejected_pod("old"), made.rejected_pod("new", time.time()), made.pod("crashed", phase="Failed")]
    with made.serving(tmp_path, pods=pods) as running:
        yield running


@pytest.fixture
def call(server, tmp_path, monkeypatch, capsys):
    """The command in this process, which spares each test the start-up."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments, named=True):
        monkeypatch.setattr(sys, "argv", ["", *arguments, *([f"--kubeconfig={server.kubeconfig}"] if named else [])])
        with pytest.raises(SystemExit) as ended:
            command_line.main()
        return Finished(ended.value.code, *capsys.readouterr())

    return run


def deletions(server):
    return [(path, body) for method, path, body in server.requests if method == "DELETE"]


@pytest.mark.parametrize("command", ["audit", "reap"])
def test_the_default_kubeconfig_is_not_used(call, server, command):
    call(command, named=False).expect_error(2, "--kubeconfig")
    assert server.requests == []


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["audit", "--older-than=5"], "--older-than"),
        (["audit", "--context="], "--context"),
        (["reap", "--grace=-1s"], "--grace"),
        (["reap", "--every=0"], "--every"),
        (["reap", "--namespace="], "namespace"),
        (["reap", "--delete"], "--save-to"),
        (["reap", "--delete", "--save-to=kubeconfig/below"], "Cannot make the folder"),
    ],
)
def test_bad_usage(call, server, arguments, word):
    call(*arguments).expect_error(2, word)
    assert deletions(server) == []


def test_audit_reads_every_page_and_only_reads(call, server):
    server.lists["pods"] = [*(made.pod(f"p{number}") for number in range(1100)), made.rejected_pod("last")]

    report = json.loads(call("audit", "--json", "--settle=0").expect(1).stdout)

    assert [(found["kind"], found["subject"]) for found in report["findings"]] == [("rejected-pod", "team/last")]
    assert {method for method, _, _ in server.requests} == {"GET"}
    assert sum(path.endswith("/pods") for _, path, _ in server.requests) == 2 * 3


@pytest.mark.parametrize(("status", "words"), [(403, "no permission to list"), (404, "does not serve")])
def test_an_incomplete_audit_says_so_and_shows_the_rest(call, server, status, words):
    server.refusals["resourceclaims"] = status

    finished = call("audit", "--settle=0")

    finished.expect_error(3, f"{words} resourceclaims", "leaked-claim")
    assert "team/old" in finished.stdout


@pytest.mark.parametrize("arguments", [["audit", "--settle=0"], ["reap"]])
def test_text_from_the_cluster_stays_text(call, server, arguments):
    server.lists["pods"] = [made.rejected_pod("p", message="\x1b[2J[bold]\nNo findings.\u202e" + "x" * 5000)]

    shown = call(*arguments).stdout

    assert r"\x1b[2J[bold]\nNo findings.\u202e" in shown
    assert "x [cut]" in shown


def test_reap_is_a_dry_run_unless_told_otherwise(call, server, tmp_path):
    assert "Would delete team/old" in call("reap", "--save-to=saved").expect(0).stdout
    assert deletions(server) == []
    assert not (tmp_path / "saved").exists()


def test_reap_saves_and_deletes_the_one_pod_that_is_due(call, server, tmp_path):
    call("reap", "--delete", "--save-to=saved").expect(0)

    [copy] = (tmp_path / "saved").iterdir()
    assert json.loads(copy.read_text())["status"] == server.lists["pods"][0]["status"]
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    only_this_pod = {"preconditions": {"uid": "uid-old", "resourceVersion": "7"}}
    assert deletions(server) == [("/api/v1/namespaces/team/pods/old", only_this_pod)]


def test_what_cannot_be_saved_is_not_deleted(call, server, tmp_path):
    (tmp_path / "saved/team_old_uid-old.json").mkdir(parents=True)

    finished = call("reap", "--delete", "--save-to=saved")

    finished.expect_error(3, "could not be deleted")
    assert "cannot save" in finished.stdout
    assert deletions(server) == []


@pytest.mark.parametrize(("status", "code", "words"), [(409, 0, "Left"), (404, 0, "Left"), (403, 3, "Did not delete")])
def test_a_refused_deletion_is_not_called_one(call, server, status, code, words):
    server.refusals["DELETE"] = status
    assert call("reap", "--delete", "--save-to=saved").expect(code).stdout.startswith(f"{words} team/old")


def test_the_controller_outlasts_an_outage_but_not_its_permission(call, server, monkeypatch):
    passes, real = iter([{}, {"pods": 503}, {}, {"pods": 403}]), reaper.reap_once

    def next_pass(*arguments):
        server.refusals = next(passes)
        return real(*arguments)

    monkeypatch.setattr(reaper, "reap_once", next_pass)
    monkeypatch.setattr(time, "sleep", lambda _: None)

    finished = call("reap", "--every=1s")

    finished.expect_error(3, "Will try again", "No permission to list pods")
    assert finished.stdout.count("Would delete team/old") == 1
