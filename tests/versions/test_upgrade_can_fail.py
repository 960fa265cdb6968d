"""An upgrade check fails when its fault is changed. It takes the two newest stable versions."""

from contextlib import closing

from support import changed_faults
from support.cli import Cli

from tools.checkout import NATIVE


def test_a_downgrade_that_loses_the_checkpoint_fails(tmp_path):
    with closing(Cli(tmp_path, tmp_path / "state")) as cli:
        options = [*NATIVE, "--kubernetes=latest", *changed_faults.OPTIONS]
        cli.run("CLEAN-030", *options, env=changed_faults.ENVIRONMENT).expect(1)
        changed_faults.assert_failed_at_its_line(cli.results(), "CLEAN-030")
