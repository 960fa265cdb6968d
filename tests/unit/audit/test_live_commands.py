"""What `audit` and `reap` send and say, against a loopback server that can be made to refuse."""

import json
import os
import signal
import stat
import subprocess
import sys
import time
import tracemalloc
from itertools import repeat

import pytest
from support.cli import Finished

from dra_conformance import cli as command_line
from dra_conformance.audit import reaper
from dra_conformance.kube import kubeconfig
from tools import synthetic as made
from tools.checkout import BIN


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
        (["clean", "--context="], "--context is empty"),
        (["run", "--backend=existing", "--context="], "--context is empty"),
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


@pytest.mark.parametrize("command", [["reap", "--delete", "--save-to=saved"], ["clean"], ["run", "--backend=existing"]])
def test_a_command_that_changes_a_cluster_first_says_which(cli, server, command):
    access = kubeconfig.load(server.kubeconfig, None)

    finished = cli(*command, f"--kubeconfig={server.kubeconfig}")

    assert finished.stderr.startswith(f"Cluster: context {access.context}, server {access.cluster.server}\n")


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


BOTH = pytest.mark.parametrize(("arguments", "code"), [(["audit", "--settle=0"], 1), (["reap"], 0)])
HTML = b"<html>\n<h1>Sign in</h1></html>"


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(time, "sleep", taken.append)
    return taken


@BOTH
def test_throttling_is_ridden_out(call, server, pauses, arguments, code):
    server.mishaps["pods"] = iter([(429, {}, {"Retry-After": "7"}), (429, HTML), (503, {}, {"Retry-After": "2"})])

    assert "team/old" in call(*arguments).expect(code).stdout
    assert pauses[:3] == [7, 1, 2]


@pytest.mark.parametrize(("seconds", "tries"), [("1", 11), ("3600", 1)])
def test_endless_throttling_ends_the_pass(call, server, pauses, seconds, tries):
    server.lists["pods"] = [made.rejected_pod("a"), made.rejected_pod("b")]
    server.mishaps["DELETE"] = repeat((429, {"message": "slow down"}, {"Retry-After": seconds}))

    call("reap", "--delete", "--save-to=saved").expect_error(3, "429", "slow down")
    assert len(deletions(server)) == tries


@BOTH
@pytest.mark.parametrize("status", [{"message": "too old"}, {"metadata": {"continue": "500"}}])
def test_an_expired_page_loses_and_doubles_nothing(call, server, arguments, code, status):
    server.lists["pods"] = [made.rejected_pod(f"p{number}") for number in range(600)]
    server.mishaps["later page"] = iter([(410, status)] * 2)

    assert call(*arguments).expect(code).stdout.count("team/p") == 600


def test_pages_that_always_expire_end_the_command(call, server):
    server.lists["pods"] = [made.pod(f"p{number}") for number in range(600)]
    server.mishaps["later page"] = repeat((410, {"message": "too old"}))

    call("reap").expect_error(3, "410", "too old")


@pytest.mark.parametrize("command", ["audit", "reap"])
@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, {}), "empty object"),
        ((200, HTML), "Sign in"),
        ((200, b""), "nothing"),
        ((200, []), "not a whole object"),
        ((200, b"\xff" + b"[" * 100_000), "not a whole object"),
        ((200, b'{"items": ['), "not a whole object"),
        ((200, b'{"items": [', {"Content-Length": "99"}), "cut short"),
        ((200, b"9\r\n{", {"Transfer-Encoding": "chunked"}), "cut short"),
        ((200, {"kind": "Status", "metadata": {}}), "not a list"),
        ((200, {"metadata": {}, "items": [1]}), "not a list"),
        ((200, {"metadata": {}, "items": [{}]}), "'metadata' is missing"),
        ((200, {"metadata": {}, "items": [made.rejected_pod("p", startTime="soon")]}), "soon"),
        ((200, {"metadata": {"continue": ""}, "items": [made.pod("p") | {"status": 1}]}), "not as Kubernetes"),
        ((302, HTML, {"Location": "/elsewhere"}), "redirect"),
        ((502, HTML), "502"),
    ],
)
def test_a_strange_reply_is_told_with_its_cause(call, server, command, reply, cause):
    server.mishaps["pods"] = repeat(reply)

    call(command).expect_error(3, cause)
    assert "/elsewhere" not in [path for _, path, _ in server.requests]


def test_a_list_that_goes_in_a_circle_ends(call, server):
    server.mishaps["pods"] = server.mishaps["later page"] = repeat((200, {"metadata": {"continue": "1"}, "items": []}))

    call("reap").expect_error(3, "already read")


@pytest.mark.parametrize("status", [200, 404])
def test_a_proxys_page_is_no_deletion(call, server, status):
    server.mishaps["DELETE"] = repeat((status, HTML))

    finished = call("reap", "--delete", "--save-to=saved").expect(3)

    assert not finished.stdout.startswith(("Deleted", "Left"))


def test_a_pod_without_a_name_is_no_reason_to_delete_all(call, server):
    server.lists["pods"] = [made.rejected_pod("")]

    call("reap", "--delete", "--save-to=saved").expect_error(3, "name")
    assert deletions(server) == []


def test_reap_holds_one_page_of_pods_at_a_time(call, server):
    def peak(count):
        server.lists["pods"] = [made.rejected_pod(f"p{number}", podIP="x" * 5000) for number in range(count)]
        tracemalloc.start()
        call("reap").expect(0)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(2500) < 1.5 * peak(1000)


@pytest.mark.parametrize("command", [["reap"], ["audit", "--settle=0"]])
def test_a_reader_that_has_gone_is_no_finding(server, command):
    gone, output = os.pipe()
    os.close(gone)
    arguments = [BIN / "dra-conformance", *command, f"--kubeconfig={server.kubeconfig}"]

    done = subprocess.run(arguments, stdout=output, stderr=subprocess.PIPE, check=False)

    os.close(output)
    assert (done.returncode, done.stderr) == (141, b"")
