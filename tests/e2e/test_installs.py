"""A driver as its vendor ships it: a chart, a kustomization, or several programs."""

import json
import os
import shutil
import signal
from contextlib import closing

import pytest
from support import multi_platform, whole_chart
from support.kept import as_existing, attach, driver_option, kept_cluster, on_kept

from dra_conformance import Deadline, wait_for
from dra_conformance.cluster import agent_image
from dra_conformance.kube import kinds
from node_agent import protocol
from tools.checkout import BIN, CHECKOUT
from tools.driver_run import fake_profile

PACKAGED = "packaged.dra-conformance.test"
LABELS = {"example.test/gpu": "true"}
# By the Service's name, on the port that the API server has too.
REACH_SERVICE = "for _ in {1..60}; do wget -O- http://plain:443 2>&1 | grep 501 && exit; sleep 1; done; false"


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    with kept_cluster(tmp_path_factory.mktemp("k")) as cli:
        yield cli


@pytest.fixture
def api(kept):
    """Also shows that the run leaves nothing that it installed."""
    with closing(attach(kept)) as cluster:
        before = whole_chart.installed(cluster.api)
        yield cluster.api
        wait_for(
            "all to go", lambda: whole_chart.installed(cluster.api) ^ before, lambda left: not left, Deadline.POD_GC
        )


def test_a_chart_is_installed_upgraded_and_removed_by_helm(kept, api):
    hooks = ["post-install", "pre-upgrade", "pre-delete"]
    launch = whole_chart.launch(hooks=hooks, hookScript=REACH_SERVICE, nodeSelector=LABELS)
    fields = {"launch": launch, "previous": launch, "nodeLabels": LABELS, "configs": whole_chart.CONFIGS}
    wanted = ["INV-001", "RPC-020", "REC-007", "REC-012"]

    on_kept(kept, *wanted, "REQ-002", driver_option(kept, whole_chart.NAME, **fields)).expect(0)

    results = kept.results()
    assert results.outcomes == dict.fromkeys(wanted, "passed") | {"REQ-002": "skipped"}
    assert results.checks["REQ-002"]["skipKind"] == "not-offered"
    assert "denied the request: not here" in results.checks["REQ-002"]["reason"]
    assert results.checks["INV-001"]["measurements"][0]["value"] == 3
    completed = api.all(kinds.EVENT, "default", fields="reason=Completed")
    assert {event["involvedObject"]["name"] for event in completed} == set(hooks)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"nodeSelector": LABELS}, ["DaemonSet default/dra-driver gets no pod", "example.test/gpu", "nodeLabels"]),
        ({"hooks": ["pre-install"], "hookScript": "echo no licence server; sleep 2; false"}, ["no licence server"]),
    ],
    ids=["selects-no-node", "hook-fails"],
)
def test_a_chart_that_gets_no_pod_is_a_problem_of_set_up(kept, api, values, words):
    profile = driver_option(kept, whole_chart.NAME, launch=whole_chart.launch(**values))

    on_kept(kept, "REG-001", profile).expect_error(2, *words)


def test_a_killed_run_leaves_nothing_of_its_chart_in_an_existing_cluster(kept, api):
    with closing(attach(kept)) as cluster:
        cluster.load_image(agent_image.archive())
    profile = driver_option(kept, whole_chart.NAME, launch=whole_chart.launch(nodeSelector=LABELS), nodeLabels=LABELS)
    run = kept.start("run", "LIFE-003", profile, *as_existing(kept), f"--out={kept.out}")

    wait_for("the driver", lambda: api.all(kinds.SLICE) or run.poll() is not None, deadline=Deadline.CLUSTER_START)
    assert run.poll() is None, kept.finish(run)
    os.killpg(run.pid, signal.SIGKILL)
    kept.finish(run)

    wait_for("its slices to go", lambda: api.all(kinds.SLICE), lambda left: not left, Deadline.CLUSTER_START)


def test_a_kustomization_runs_unless_its_namespace_refuses_the_pod(kept, api, tmp_path):
    shutil.copy(CHECKOUT / "examples/fake-driver/manifests.yaml", tmp_path)
    (tmp_path / "kustomization.yaml").write_text("namespace: made\nresources: [manifests.yaml, namespace.yaml]\n")
    manifests = (tmp_path / "manifests.yaml").read_text().replace("namespace: dra-driver", "namespace: default")
    (tmp_path / "manifests.yaml").write_text(manifests)
    namespace = (
        "apiVersion: v1\nkind: Namespace\nmetadata: {name: made, labels: {pod-security.kubernetes.io/enforce: %s}}"
    )
    profile = driver_option(kept, PACKAGED, launch={"manifests": [str(tmp_path)]})

    (tmp_path / "namespace.yaml").write_text(namespace % "baseline")
    on_kept(kept, "REG-001", profile).expect_error(2, "DaemonSet made/fake-driver", "FailedCreate", "PodSecurity")

    (tmp_path / "namespace.yaml").write_text(namespace % "privileged")
    on_kept(kept, "LIFE-003", profile).expect(0)
    assert kept.results().outcomes == {"LIFE-003": "passed"}


def test_a_companion_outlives_the_drivers_restarts_and_its_failure_is_named(kept):
    def profile(companion):
        serve = f"exec {BIN}/python -m fake_driver serve --name={PACKAGED}"
        command = ["sh", "-c", f'until [ -s /run/starts ]; do sleep 0.1; done; [ "$(cat /run/starts)" = x ] && {serve}']
        companions = [{"command": ["sh", "-c", companion], "env": {"MARK": "x"}}]
        return driver_option(kept, PACKAGED, launch={"command": command, "companions": companions})

    on_kept(kept, "REG-001", profile("echo no lease; exit 3")).expect(1)
    assert "companion sh exited with 3. Its output:\nno lease" in kept.results().checks["REG-001"]["reason"]

    on_kept(kept, "REC-001", profile("printf $MARK >>/run/starts; exec sleep 600")).expect(0)
    assert kept.results().outcomes == {"REC-001": "passed"}


def test_what_a_check_makes_through_the_api_does_not_stay(kept, api):
    scenario = CHECKOUT / "tests/e2e/scenarios/makes_objects.py"

    kept(scenario, "--dra-cluster=dev", "-pno:cacheprovider", program=[BIN / "pytest"]).expect(0)

    assert api.get(kinds.DEVICE_CLASS, "made-by-a-check") is None
    assert api.get(kinds.SERVICE_ACCOUNT, "made-by-a-check", "default") is None


def test_a_multi_platform_archive_is_loaded(kept):
    launch = fake_profile(PACKAGED, [])["launch"] | {"images": [str(multi_platform.write(kept.folder / "multi.tar"))]}
    probe = {"image": multi_platform.NAME, "command": ["sh", "-c", 'test -n "$FAKE_DEVICE"']}

    on_kept(kept, "LIFE-004", driver_option(kept, PACKAGED, launch=launch, probe=probe)).expect(0)


# The file stays through a reboot, so one start before the stand-in spoils all that follow.
START = """#!/bin/sh -e
test -e /hardware/up || touch /var/lib/kubelet/plugins/too-early
test ! -e /var/lib/kubelet/plugins/too-early
exec python -m fake_driver serve "$@"
"""


def patched_chart(folder, stand_in):
    """Its plugin starts through a script on a base image, and needs what the stand-in makes."""
    (folder / "start.sh").write_text(START)
    container = {"name": "plugin", "command": ["/opt/start.sh"]}
    container["volumeMounts"] = [{"name": "hardware", "mountPath": "/hardware"}]
    volume = {"name": "hardware", "hostPath": {"path": "/run/hardware", "type": "DirectoryOrCreate"}}
    spec = {"template": {"spec": {"containers": [container], "volumes": [volume]}}}
    patch = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "any"}, "spec": spec}
    values = {"image": "example.test/driver:dev", "driverName": PACKAGED}
    launch = {
        "helm": {"chart": str(CHECKOUT / "examples/fake-driver/chart"), "values": values},
        "binaries": {"example.test/driver": "./start.sh"},
        "baseImages": {"example.test/driver": str(agent_image.archive())},
    }
    return {
        "launch": launch | {"patches": [{"target": {"kind": "DaemonSet"}, "patch": json.dumps(patch)}]},
        "hooks": {"setUp": "mkdir -p /run/hardware; rm -f /run/hardware/*"},
        "standIns": [{"command": ["sh", "-c", stand_in], "ready": "test -e /run/hardware/up"}],
    }


def test_a_patched_chart_has_its_stand_in_first_also_after_a_reboot(kept, api):
    exits_once = "cd /run/hardware; [ -e tried ] || { touch tried; exit 1; }; sleep 3; touch up; exec sleep 600"
    fields = patched_chart(kept.folder, exits_once)

    on_kept(kept, "REC-001", "REC-004", driver_option(kept, PACKAGED, **fields)).expect(0)

    assert kept.results().outcomes == {"REC-001": "passed", "REC-004": "passed"}
    (statement,) = json.loads((kept.out / "conformance.json").read_text())["statements"]
    assert statement["driverVersion"] == "local build in chart fake-driver 0.1.0"
    assert (statement["driverArtifact"], statement["driverChart"]) == ("script start.sh", "fake-driver 0.1.0")
    assert (statement["hardware"]["inReach"], statement["hardware"]["standIns"]) == (False, ["sh"])
    assert "spec.template.spec.volumes[hardware].hostPath.path" in statement["patches"][0]["fields"]
    with closing(attach(kept)) as cluster:
        assert cluster.nodes[0].agent.call(protocol.GetProgramState(f"{PACKAGED}+stand-in-1")) is None


def test_a_stand_in_that_keeps_exiting_is_no_fault_of_the_driver(kept, api):
    fields = patched_chart(kept.folder, "echo no such bus; exit 7")

    on_kept(kept, "REG-001", driver_option(kept, PACKAGED, **fields)).expect(3)

    check = kept.results().checks["REG-001"]
    assert check["outcome"] == "error"
    assert "keeps exiting: the last time, it exited with 7. Its output:\nno such bus" in check["reason"]


def test_a_sweep_goes_on_after_a_case_that_left_the_drivers_pod_crashing(cli):
    manifests = (CHECKOUT / "examples/fake-driver/manifests.yaml").read_text()
    faulty = manifests.replace("serve,", "serve, --devices=1, --defect=answers-retry-from-memory,")
    (cli.folder / "manifests.yaml").write_text(faulty)

    cli.run("FILE-001", driver_option(cli, PACKAGED, launch={"manifests": ["manifests.yaml"]})).expect(1)

    check = cli.results().checks["FILE-001"]
    assert "keeps exiting" in check["reason"]
    assert check["cases"]["run"] == check["cases"]["required"]


@pytest.mark.parametrize(("flags", "code"), [("", 0), (" --defect=fails-on-sigterm,", 1)])
def test_the_exit_code_after_sigterm_is_read_from_the_pods_status(cli, flags, code):
    manifests = (CHECKOUT / "examples/fake-driver/manifests.yaml").read_text()
    (cli.folder / "manifests.yaml").write_text(manifests.replace("serve,", f"serve,{flags}"))
    profile = driver_option(cli, PACKAGED, launch={"manifests": ["manifests.yaml"]})

    cli.run("REC-013", profile, "--strict").expect(code)

    assert ("it exited with 1" in (cli.results().checks["REC-013"]["reason"] or "")) == bool(code)
