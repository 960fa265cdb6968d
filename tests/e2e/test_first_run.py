"""A machine with no Debian mirror and no Go, and with another containerd on PATH."""

import os
from pathlib import Path

from support.release_site import publish_node_programs, serving

from dra_conformance.cluster import agent_image
from dra_conformance.cluster.native.backend import NativeBackend
from dra_conformance.cluster.toolchain import node_parts, releases
from dra_conformance.options.table import ClusterOptions
from dra_conformance.paths import cache_dir
from tools.checkout import CHECKOUT, NATIVE


def test_a_driver_pod_runs_on_programs_from_their_makers_releases(cli, tmp_path, monkeypatch):
    NativeBackend(ClusterOptions("native"), "test").fetch()
    agent_image.archive()
    parts = node_parts.for_this_machine(node_parts.ALL)
    real = {name: part.folder / name for project, part in parts.items() for name in project.programs}
    cache, path = tmp_path / "cache", tmp_path / "path"
    for folder in (cache, path):
        folder.mkdir()
    # These come from the same place on every system.
    for kind in ("kubernetes", "kubectl", "helm", "agent-base"):
        for entry in cache_dir().glob(f"{kind}-*"):
            (cache / entry.name).symlink_to(entry)
    on_path = {found.name: found for folder in reversed(os.get_exec_path()) for found in Path(folder).glob("*")}
    for name in on_path.keys() - {"go", *real}:
        (path / name).symlink_to(on_path[name])
    for name in releases.CONTAINERD.programs:
        (path / name).write_text("#!/bin/sh\necho containerd 2.99.0\n")
        (path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(path))
    monkeypatch.setenv("DRA_CONFORMANCE_CACHE", str(cache))

    with serving(tmp_path / "site", monkeypatch) as site:
        publish_node_programs(site, lambda name: real[name].read_bytes(), monkeypatch)
        node_parts.busybox()
        profile = CHECKOUT / "examples/profiles/fake-manifests.yaml"
        cli.run(*NATIVE, f"--driver={profile}", "LIFE-003", "-n0").expect(0)

    assert cli.results().outcomes == {"LIFE-003": "passed"}
    assert (
        cli.results().report["statements"][0]["runtime"].startswith(f"containerd {parts[releases.CONTAINERD].version}")
    )
    assert {entry.name.partition("-")[0] for entry in cache.glob("[!.]*-official-*")} >= {one.name for one in parts}
