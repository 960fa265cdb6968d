"""Both backends on containerd 2, which Debian has in its testing suite."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from support.cli import NATIVE

from dra_conformance.cluster.kind import engine, node_image, packages, recipe
from dra_conformance.cluster.toolchain import debian, kubernetes, pins
from dra_conformance.testing import private_engine
from dra_conformance.under_test.profile.builtin import fake_driver_fields

SUITE, SERIES = "forky", "2.1"
# A retry, a restart of the kubelet, a reboot, and a CDI hook.
BEHAVIOUR = ["PREP-001", "ADM-008", "ADM-009", "ACCT-012"]
# The device reaches the container, also after a restart of the driver and a reboot; NRI; cores.
DRIVER = ["LIFE-001", "LIFE-004", "REC-001", "REC-004", "REC-010", "CPU-002"]


@pytest.fixture(scope="module")
def programs():
    (tree,) = debian.packages([replace(pins.debian_program("containerd"), suite=SUITE, series=SERIES)])
    return tree / "usr/bin"


def assert_passes(cli, checks, *arguments, env=None):
    cli.run(*checks, *arguments, "--workers=1", env=env, timeout=1800).expect(0)

    assert cli.results().outcomes == dict.fromkeys(checks, "passed")
    assert cli.results().report["environment"]["components"]["containerd"].startswith(SERIES)


def first_on_path(folder: Path):
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_behaviour_on_native(cli, programs):
    assert_passes(cli, BEHAVIOUR, *NATIVE, env=first_on_path(programs))


@pytest.mark.parametrize(("flags", "delivery"), [([], "both"), (["--nri-only"], "nri")])
def test_a_driver_on_native(cli, programs, flags, delivery):
    profile = fake_driver_fields("two.dra-conformance.test", flags) | {"delivery": delivery}
    (cli.folder / "profile.yaml").write_text(yaml.safe_dump(profile))

    assert_passes(cli, DRIVER, *NATIVE, "--driver=profile.yaml", env=first_on_path(programs))


@pytest.mark.skipif(os.geteuid() != 0, reason="a private engine needs root")
def test_behaviour_on_kind_with_another_snapshotter(cli, programs, monkeypatch):
    """As the published image is on ZFS."""
    stock = (packages.DEFINITIONS / "node-image/etc/containerd/config.toml").read_text()
    config = f'{stock}\n[plugins."io.containerd.grpc.v1.cri".containerd]\nsnapshotter = "native"\n'
    files = {f"/usr/bin/{program.name}": program for program in programs.iterdir()}
    with private_engine.running() as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        docker = engine.find()
        base = recipe.build(docker, kubernetes.choose(None).release)
        image = node_image.with_files(docker, base, files | {"/etc/containerd/config.toml": config.encode()})

        assert_passes(cli, BEHAVIOUR, f"--node-image={image}")
