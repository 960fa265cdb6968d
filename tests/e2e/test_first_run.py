"""A machine with no Debian mirror, and with no containerd, etcd or busybox."""

import os
from pathlib import Path

from support.cli import CHECKOUT, NATIVE
from support.release_site import publish_node_programs, serving

from dra_conformance.cluster import agent_image
from dra_conformance.cluster.native.backend import NativeBackend
from dra_conformance.cluster.options import ClusterOptions
from dra_conformance.cluster.toolchain import programs
from dra_conformance.paths import cache_dir

FETCHED = ("containerd", "ctr", "etcd", "busybox")


def test_a_driver_pod_runs_on_programs_from_their_makers_releases(cli, tmp_path, monkeypatch):
    NativeBackend(ClusterOptions("native"), "test").fetch()
    agent_image.archive()
    real = {name: program.path for name, program in programs.find_all().items()}
    cache, path = tmp_path / "cache", tmp_path / "path"
    for folder in (cache, path):
        folder.mkdir()
    # These come from the same place on every system.
    for kind in ("kubernetes", "kubectl", "helm", "runc", "cni", "containernetworking", "agent-base"):
        for entry in cache_dir().glob(f"{kind}-*"):
            (cache / entry.name).symlink_to(entry)
    on_path = {found.name: found for folder in reversed(os.get_exec_path()) for found in Path(folder).glob("*")}
    for name, program in on_path.items():
        if not name.startswith(FETCHED):
            (path / name).symlink_to(program)
    monkeypatch.setenv("PATH", str(path))
    monkeypatch.setenv("DRA_CONFORMANCE_CACHE", str(cache))

    with serving(tmp_path / "site", monkeypatch) as site:
        publish_node_programs(
            site, lambda name: real.get(name, real["containerd"].with_name(name)).read_bytes(), monkeypatch
        )
        programs.busybox()
        profile = CHECKOUT / "examples/profiles/fake-manifests.yaml"
        cli.run(*NATIVE, f"--driver={profile}", "LIFE-003", "-n0").expect(0)

    assert cli.results().outcomes == {"LIFE-003": "passed"}
    assert {entry.name.partition("-")[0] for entry in cache.glob("[!.]*-official-*")} >= real.keys()
