"""A version that the table does not know. Its binaries are laid over the newest pinned release."""

import shlex
from contextlib import closing

from support.cli import Cli

from dra_conformance.cluster.toolchain import kubernetes, pins, releases
from tools.checkout import NATIVE

WRAPPER = """#!/bin/sh
[ "$1" != --version ] || exec echo Kubernetes v1.99.0
case "$*" in *DRAAdminAccess*) echo "unrecognized feature gate: DRAAdminAccess" >&2; exit 1;; esac
exec {real} "$@"
"""


def test_it_starts_although_it_has_dropped_one_of_our_gates(tmp_path):
    newest = kubernetes.Choice(pins.kubernetes_releases()[-1]).binaries()
    (tmp_path / "build").mkdir()
    for name in releases.COMPONENTS:
        (tmp_path / "build" / name).write_text(WRAPPER.format(real=shlex.quote(str(newest[name]))))
        (tmp_path / "build" / name).chmod(0o755)

    with closing(Cli(tmp_path, tmp_path / "state")) as cli:
        cli.run("PREP-001", *NATIVE, "--kubernetes=build").expect(0)
        assert cli.results().outcomes == {"PREP-001": "passed"}
