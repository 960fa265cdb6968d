"""The kind backend, on a private engine and a node image from packages."""

import hashlib
import os
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support import host, multi_platform, whole_chart
from support.cli import Cli
from support.kept import driver_option

from dra_conformance import Deadline, Needs, wait_for
from dra_conformance.catalogue.needs import Settings
from dra_conformance.cluster import backends
from dra_conformance.cluster.kind import engine, node_image, packages, recipe
from dra_conformance.cluster.toolchain import debian, kubernetes, pins
from dra_conformance.kube import kinds
from dra_conformance.options.table import ClusterOptions
from node_agent.protocol import Cores
from tools.private_engine import engine as private_engine

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not debian.mirror(), reason="a private engine needs root and a Debian mirror"
)

# `make test-podman` runs this file on the other engine.
ENGINE = os.environ.get("TEST_ENGINE", "docker")
OWN = ("kubelet", "kube-scheduler")


def host_state():
    # systemd raises these limits, and makes cgroups of these names, wherever it can reach.
    limits = [Path("/proc/sys/fs", name).read_text() for name in ("nr_open", "file-max")]
    units = sorted(Path("/sys/fs/cgroup").glob("*/*.s[cl]*e"))
    of_engines = [Path(top, name) for top in ("/etc", "/run", "/var/lib") for name in ("docker", "containers")]
    made = [path for path in (Path("/lib/modules"), *of_engines) if path.exists()]
    return host.snapshot() | {"limits": limits, "units": units, "paths": made}


@pytest.fixture(scope="module")
def docker(tmp_path_factory):
    """Runs a command of the engine, to which the environment leads for the whole module."""

    def run(*arguments):
        return subprocess.run([ENGINE, *arguments], capture_output=True, text=True, check=True).stdout.strip()

    before = host_state()
    with private_engine.running(ENGINE) as variables, pytest.MonkeyPatch.context() as environment:
        for name, value in variables.items():
            environment.setenv(name, value)
        folder = tmp_path_factory.mktemp("images")
        assert f"is in {ENGINE}'s store" in Cli(folder, folder / "state")("images", "build").expect(0).stdout
        yield run
        assert host_state() == before
    engine_folder = Path(variables["PATH"].partition(":")[0]).parent
    assert not engine_folder.exists()
    assert list(Path("/sys/fs/cgroup").rglob(engine_folder.name)) == []


def remains(docker, state):
    networks = [name for name in docker("network", "ls", "--format={{.Name}}").split() if name.startswith("dra-")]
    return [*docker("ps", "-aq").split(), *docker("volume", "ls", "-q").split(), *networks, *state.glob("*")]


def test_a_run_reboots_a_node_and_restarts_its_kubelet(docker, cli, state):
    finished = cli.run("PREP-001", "ADM-001", "ADM-008", "ADM-009", "ACCT-012", "HLTH-005", "-n1").expect(0)

    assert "Backend: kind" in finished.stderr
    results = cli.results()
    assert results.report["environment"]["backend"] == "kind"
    assert results.outcomes.pop("HLTH-005") == "known-gap"
    assert list(results.outcomes.values()) == ["passed"] * 5
    assert remains(docker, state) == []
    assert [path.name for path in cli.folder.iterdir()] == ["out"]


def test_a_kept_cluster_runs_a_contributors_binaries_and_its_death_is_reported(docker, cli, state, tmp_path):
    hashes = {}
    for name in OWN:
        own = Path(shutil.copy(kubernetes.choose(None).binaries()[name], tmp_path))
        with own.open("ab") as binary:
            binary.write(b"patched")
        hashes[name] = hashlib.sha256(own.read_bytes()).hexdigest()

    cli("cluster", "up", "--backend=kind", "--nodes=2", f"--kubernetes={tmp_path}").expect(0)

    handle = backends.kept_handle("dev")
    worker, control_plane = handle.nodes[0], docker("ps", "-q", "--filter=name=control-plane")
    assert handle.own_binaries == hashes
    for name in OWN:
        assert hashes[name] in docker("exec", control_plane, "sh", "-c", f"sha256sum /proc/$(pgrep -x {name})/exe")
    assert int(docker("exec", worker, "systemctl", "show", "--property=DefaultTasksMax", "--value")) > 1000
    docker("exec", worker, "test", "-S", "/run/nri/nri.sock")
    with closing(backends.attach(handle, Needs(nodes=2))) as cluster:
        assert [bool(node.agent.call(Cores())) for node in cluster.nodes] == [True, True]
        assert "Started kubelet" in cluster.logs()["worker2-kubelet"]

        # This check waits half a minute, for slices to be wiped.
        running = cli.start("run", "ADM-012", "--cluster=dev", f"--out={cli.out}")
        wait_for("the check's driver", lambda: cluster.api.all(kinds.SLICE), deadline=Deadline.CLUSTER_START)
    docker("kill", worker)

    cli.finish(running).expect(3)
    assert cli.results().outcomes == {"ADM-012": "error"}
    assert f"{worker} ended with exit code 137" in cli.results().checks["ADM-012"]["reason"]
    assert any("Started kubelet" in log.read_text() for log in (state / "dev/logs").glob("worker-kubelet.log"))
    cli("cluster", "down").expect(0)
    assert remains(docker, state) == []


def test_a_charts_webhook_is_served_also_after_a_reboot(docker, cli, state):
    launch = whole_chart.launch(hooks=["pre-install"])
    profile = driver_option(cli, whole_chart.NAME, launch=launch, configs=whole_chart.CONFIGS)

    cli.run("RPC-020", "REC-004", profile, "--backend=kind", "-n0").expect(0)

    assert cli.results().outcomes == {"RPC-020": "passed", "REC-004": "passed"}
    assert remains(docker, state) == []


def test_a_node_is_like_a_published_one_and_the_harness_copes(docker, cli, state):
    cli("cluster", "up", "--backend=kind").expect(0)
    handle = backends.kept_handle("dev")
    (worker,) = handle.nodes
    assert handle.components["containerd"].startswith("2.")
    assert docker("exec", worker, "sh", "-c", "getconf GNU_LIBC_VERSION; ! command -v busybox") == "glibc 2.36"
    assert "kubelet-kubepods.slice" in docker("exec", worker, "sh", "-c", "cat /proc/$(pgrep -n sleep)/cgroup")
    assert "journal" not in docker(
        "run", "--rm", "--network=none", "--entrypoint=ls", handle.components["node image"], "/var/log"
    )

    with closing(backends.attach(handle, Needs(reboots=True))) as cluster:
        pods = cluster.api.all(kinds.POD, "kube-system", fields=f"spec.nodeName={worker}")
        assert [pod["spec"]["containers"][0]["resources"].get("requests", {}).get("cpu") for pod in pods].count(
            "100m"
        ) == 3
        cluster.nodes[0].reboot()
        assert cluster.logs()["worker-kubelet"].count("Kubelet version") == 2

    # The node has neither apt's libraries, nor this machine's if they are newer.
    companions = [{"command": ["apt-get", "--version"]}]
    name, image = "kind.dra-conformance.test", multi_platform.write(cli.folder / "multi.tar")
    launch = {"command": ["/bin/sh", "-c", "exit 7"], "companions": companions}
    cli.run("REG-001", "--cluster=dev", driver_option(cli, name, launch=launch)).expect(1)
    assert re.search(r"^apt \d", (cli.out / "evidence/REG-001/driver-output.txt").read_text(), re.MULTILINE)

    probe = {"image": multi_platform.NAME, "command": ["sh", "-c", 'test -n "$FAKE_DEVICE"']}
    profile = driver_option(cli, name, launch={"fake": [], "images": [str(image)]}, probe=probe)
    cli.run("LIFE-004", "--cluster=dev", profile).expect(0)
    cli("cluster", "down").expect(0)


def test_a_patch_release_with_no_image_on_a_node_with_another_snapshotter(docker, cli, state, monkeypatch):
    """The published image takes that snapshotter on ZFS."""
    found, default = engine.find(), pins.default_release()
    config = (packages.DEFINITIONS / "node-image/etc/containerd/config.toml").read_bytes()
    files = {"/etc/containerd/config.toml": config.replace(b'"overlayfs"', b'"native"')}
    image = node_image.with_files(found, recipe.name(default), files)
    monkeypatch.setattr(packages, "published_images", lambda: {default: image})
    backend = backends.choose(ClusterOptions("kind", "1.34.0"), "test")
    folder = backends.new_folder(backend)

    handle = backends.start(backend, folder, Settings())
    try:
        assert (handle.kubernetes, handle.own_binaries) == ("v1.34.0", {})
        assert docker("exec", handle.nodes[0], "kubelet", "--version") == "Kubernetes v1.34.0"
    finally:
        backends.stop(folder)


def test_a_killed_runs_janitor_removes_a_half_made_cluster_and_no_other(docker, cli, state):
    image = docker("images", "-q", "dra-conformance.test/node")
    bystander = docker("create", "--network=none", "--label=io.x-k8s.kind.cluster=kind", image)
    running = cli.start("run", "PREP-001", "--backend=kind", f"--out={cli.out}")
    wait_for("a node", lambda: docker("ps", "-q", "--filter=name=worker"), deadline=Deadline.CLUSTER_START)

    running.kill()

    wait_for("the cluster to go", lambda: remains(docker, state), lambda left: left == [bystander[:12]])
    docker("rm", bystander)
    cli.finish(running)


def test_mistakes_are_named_before_a_cluster_starts(docker, cli, state, tmp_path):
    up = ("cluster", "up", "--backend=kind")
    (tmp_path / "kubelet").write_bytes(b"\xcf\xfa\xed\xfe built for macOS")

    cli(*up, "--feature-gates=NoSuchGate=true").expect_error(2, "unrecognized feature gate: NoSuchGate")
    cli(*up, f"--kubernetes={tmp_path}").expect_error(2, "GOOS=linux")
    cli(*up, "--node-image=127.0.0.1:1/absent").expect_error(3, "cannot be pulled", "images build")
    assert remains(docker, state) == []


def test_components_get_their_flags_and_one_that_is_refused_is_a_mistake_of_usage(docker, cli, state):
    for flag in ("kubelet:no-such-flag=1", "kube-scheduler:no-such-flag=1"):
        cli("cluster", "up", "--backend=kind", f"--component-flag={flag}").expect_error(2, "refuses", "--no-such-flag")
    assert remains(docker, state) == []

    flags = ["--component-flag=kube-scheduler:v=5", "--component-flag=kubelet:max-pods=77"]
    cli("cluster", "up", "--backend=kind", *flags).expect(0)

    with closing(backends.attach(backends.kept_handle("dev"), Needs())) as cluster:
        assert cluster.api.get(kinds.NODE, cluster.nodes[0].name)["status"]["capacity"]["pods"] == "77"
    control_plane = docker("ps", "-q", "--filter=name=control-plane")
    assert "--v=5" in docker("exec", control_plane, "pgrep", "-ax", "kube-scheduler").split()
