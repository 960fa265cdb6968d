"""A version that the table does not know. Its binaries are laid over the newest pinned release."""

import shlex
from contextlib import closing

from support.cli import NATIVE, Cli

from dra_conformance.cluster.toolchain import kubernetes


def test_it_starts_although_it_lacks_some_of_our_gates(tmp_path):
    """The default release stands for it, since that refuses the gates of all later ones."""
    (tmp_path / "build").mkdir()
    for name in kubernetes.COMPONENTS:
        real = shlex.quote(str(kubernetes.choose(None).binaries()[name]))
        wrapper = tmp_path / "build" / name
        wrapper.write_text(f'#!/bin/sh\n[ "$1" != --version ] || exec echo Kubernetes v1.99.0\nexec {real} "$@"\n')
        wrapper.chmod(0o755)

    with closing(Cli(tmp_path, tmp_path / "state")) as cli:
        cli.run("PREP-001", *NATIVE, "--kubernetes=build").expect(0)
        assert cli.results().outcomes == {"PREP-001": "passed"}
