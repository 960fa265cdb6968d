"""The existing backend on a cluster that is in use. Each test must leave it as it was, and let no credential out."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from support import host
from support.cli import Cli
from support.shared_cluster import shared_cluster

from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from tools.checkout import BIN

# The worst state to be killed in: a pod that cannot end until its driver is back and healed, and a finalizer lifted.
HOLDING = """
import os
from pathlib import Path

from dra_conformance import Deadline, wait_for


def test_holding(cluster, driver, workloads):
    pod = workloads.deployment(claim=driver.template()).wait_for_running_pod()
    pod.keep_visible()
    driver.admin_taint("NoSchedule", "dev-1")
    driver.fail_unprepare("stuck")
    driver.stop(kill=True)
    Path("draft").write_text(cluster.handle.details["run"])
    os.rename("draft", "holding")
    wait_for("the word", Path("go-on").exists, deadline=Deadline.CLUSTER_START)
    assert pod.is_running()
    assert driver.prepared_claims()
"""

# The heartbeat allows so long a silence that the agent undoes nothing by itself.
DAMAGING = """
import os
import signal
from pathlib import Path

from node_agent import protocol

FOLDER = "/var/lib/kubelet/plugins/victim"


def shell(script):
    return protocol.RunCommand(["sh", "-ec", script], {}, FOLDER, 60)


def test_damaging(cluster):
    call = cluster.nodes[0].agent.call
    call(protocol.Heartbeat(3600))
    call(protocol.DamageFiles("state", [f"{FOLDER}/state"]))
    call(protocol.RunUndoable("device", shell("touch broken"), shell("test ! -e jammed; rm broken")))
    call(protocol.MakeReadOnly("mount", 1, f"{FOLDER}/specs"))
    Path("draft").write_text(cluster.handle.details["run"])
    os.rename("draft", "holding")
    signal.pause()
"""


@pytest.fixture(scope="module")
def _shared():
    folder = Path(tempfile.mkdtemp(prefix="dra-t-"))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("DRA_CONFORMANCE_STATE", str(folder))
            with shared_cluster(folder) as cluster:
                yield cluster
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def shared(_shared):
    yield _shared
    _shared.expect_as_at_first()


def existing(kubeconfig, node="node-1", prefix="--"):
    return [f"{prefix}backend=existing", f"{prefix}kubeconfig={kubeconfig}", f"{prefix}node={node}"]


def expect_no_secret(shared, *sources):
    """Each source is a finished command or a folder."""
    texts = [repr(source) for source in sources if not isinstance(source, Path)]
    files = [file for source in sources if isinstance(source, Path) for file in source.rglob("*") if file.is_file()]
    texts += [file.read_text(errors="replace") for file in files]
    signatures = [token.rpartition(".")[2] for token in shared.tokens]
    assert not [text for text in texts if any(signature in text for signature in signatures)]


class Holder:
    """A run that stops in the middle of a check, with a state folder of its own, as on another machine."""

    def __init__(self, folder, kubeconfig, check):
        folder.mkdir()
        (folder / "test_holding.py").write_text(check)
        self.folder, self.cli = folder, Cli(folder, folder / "state", [BIN / "pytest"])
        self.process = self.cli.start(*existing(kubeconfig, prefix="--dra-"), "test_holding.py")

    def wait_until_holding(self):
        file = self.folder / "holding"
        wait_for("the check", lambda: file.exists() or self.process.poll() is not None, deadline=Deadline.CLUSTER_START)
        assert file.exists(), self.cli.finish(self.process)
        self.id = file.read_text()

    def kill(self, *, janitor_too):
        if janitor_too:
            (janitor,) = (pid for pid in host.process_table() if str(self.cli.state) in host.command_line(pid))
            os.kill(janitor, signal.SIGKILL)
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture
def holder(short_tmp, shared):
    started = []

    def start(name, check=HOLDING):
        started.append(Holder(short_tmp / name, shared.tester, check))
        return started[-1]

    yield start
    for one in started:
        if one.process.poll() is None:
            one.kill(janitor_too=False)


def test_checks_run_beside_a_bystander(cli, shared):
    # PREP-001 needs two retries, which a stock kubelet makes in time only if the pod is touched.
    wanted = {"PREP-001": "passed", "PREP-004": "known-gap", "HLTH-001": "passed", "ACCT-009": "passed"}
    skips = {"ADM-001": "no-node-control", "ADM-013": "disruptive", "ACCT-010": "disruptive"}

    done = cli.run(*existing(shared.tester), "-n4", *wanted, *skips).expect(0)

    results = cli.results()
    assert {id: results.outcomes[id] for id in wanted} == wanted
    assert {id: results.checks[id]["skipKind"] for id in skips} == skips
    assert results.report["environment"]["backend"] == "existing"
    assert "uses node-1." in done.stderr
    assert not list(cli.state.iterdir())
    expect_no_secret(shared, done, cli.out)


def test_a_failure_and_what_cannot_be_discovered(cli, shared):
    # --expect-closed makes a check fail, so that its evidence is searched for credentials too.
    checks = ["PREP-004", "--expect-closed=PREP-004", "HLTH-001", "ADM-013", "-n0", "--allow-disruptive"]

    done = cli.run(*existing(shared.tester_without_discovery), *checks).expect(1)

    results = cli.results()
    assert results.outcomes["PREP-004"] == "failed"
    assert "cannot be read" in results.checks["HLTH-001"]["reason"]
    assert "systemd does not run the kubelet" in results.checks["ADM-013"]["reason"]
    expect_no_secret(shared, done, cli.out)


@pytest.mark.parametrize("case", ["FILE-002 beside,prepare,3,kill,retried", "API-002 beside,prepare,1,refuse,retried"])
def test_a_sweep_spares_the_bystander_and_its_driver(cli, shared, case):
    check, name = case.split()

    done = cli.run(*existing(shared.tester), check, f"--case={name}", "--allow-disruptive").expect(0)

    assert cli.results().outcomes == {check: "passed"}
    expect_no_secret(shared, done, cli.out)


def test_what_stands_in_the_way_gets_one_message(cli, shared):
    cases = [
        (existing(shared.stranger), 3, ["lacks permissions", "pods/exec: get, create", "rbac.yaml"]),
        (existing(shared.tester, "node-3"), 2, ["no node 'node-3'"]),
        # Nothing listens on the node's own loopback.
        (
            [*existing(shared.tester, "node-2"), "--image-registry=127.0.0.1:5000"],
            3,
            ["node-2 cannot get the image 127.0.0.1:5000/agent:"],
        ),
    ]
    for options, code, words in cases:
        done = cli.run(*options, "PREP-001")
        done.expect_error(code, *words)
        expect_no_secret(shared, done, cli.out)


def test_killed_runs_are_removed_and_a_live_one_is_spared(cli, shared, holder):
    live, killed, lost = holder("live"), holder("killed"), holder("lost")
    for one in (live, killed, lost):
        one.wait_until_holding()
    expect_no_secret(shared, live.folder)
    assert any(lost.id in file for file in shared.node_files())

    killed.kill(janitor_too=False)
    lost.kill(janitor_too=True)
    cli.run(*existing(shared.tester), "--allow-disruptive", "ACCT-010").expect_error(3, "shares no node")
    cleaned = cli("clean", f"--kubeconfig={shared.tester}").expect(0)

    assert f"Removed run {lost.id}." in cleaned.stdout
    assert f"Left run {live.id}: it is still going" in cleaned.stdout
    assert "Left run observer: there is no telling" in cleaned.stdout
    wait_for("the janitor to finish", lambda: not list(killed.cli.state.iterdir()), deadline=Deadline.POD_END)
    (live.folder / "go-on").touch()
    expect_no_secret(shared, cleaned, live.cli.finish(live.process).expect(0))


def test_clean_removes_a_live_run_when_told_to(cli, shared, holder):
    live = holder("live")
    live.wait_until_holding()

    cli("clean", f"--kubeconfig={shared.tester}", "--run=other").expect_error(2, "nothing of a run 'other'")
    cli("clean", f"--kubeconfig={shared.tester}", f"--run={live.id}").expect(0)

    wait_for("the janitor to notice", lambda: list(live.cli.state.glob("*/failure")))
    (live.folder / "go-on").touch()
    ended = live.cli.finish(live.process)
    assert ended.code != 0
    assert "were removed from the cluster" in ended.stdout


@pytest.fixture
def victim(shared):
    """Runs a script in the folder on the node that DAMAGING damages."""
    folder = "/var/lib/kubelet/plugins/victim"
    shared.on_node(f"mkdir -p {folder}/specs; echo sound > {folder}/state")
    yield lambda script: shared.on_node(f"cd {folder}; {script}").split()
    shared.on_node(f"rm -r {folder}")


def test_clean_undoes_the_damage_of_a_killed_run(cli, shared, victim, holder):
    look = "grep -ao -e sound -e damaged state; ls -A; touch specs 2>/dev/null || echo read-only"
    lost = holder("lost", DAMAGING)
    lost.wait_until_holding()
    lost.kill(janitor_too=True)
    assert victim(look) == ["damaged", "broken", "specs", "state", "read-only"]

    cli("clean", f"--kubeconfig={shared.tester}", f"--run={lost.id}").expect(0)

    assert victim(look) == ["sound", "specs", "state"]


def test_the_janitor_leaves_what_it_cannot_undo_for_clean_to_report(cli, shared, victim, holder):
    killed = holder("killed", DAMAGING)
    killed.wait_until_holding()
    victim("touch jammed")
    killed.kill(janitor_too=False)

    def janitor_gave_up():
        return any("could not run the undo command" in log.read_text() for log in killed.cli.state.rglob("*.log"))

    wait_for("the janitor to give up", janitor_gave_up, deadline=Deadline.POD_END)
    assert victim("cat state") == ["sound"]

    cleaned = cli("clean", f"--kubeconfig={shared.tester}", f"--run={killed.id}")

    home = f"/var/lib/dra-conformance/{killed.id}"
    left = shared.on_node(f"find {home} -type f; rm -r {home}")
    cleaned.expect_error(
        3, "On node-1, could not run the undo command for 'device'", f"{home}/undo_log", "exited with 1"
    )
    assert left.split() == [f"{home}/undo_log/log.json"]
