"""Every way to give an option comes from the one table."""

import pickle
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dra_conformance.cli import app, session
from dra_conformance.options.rows import rerun_flags, rows
from dra_conformance.options.table import TIMEOUT_SCALE_VARIABLE, RunOptions
from dra_conformance.plugin import options as plugin_options
from tools import reference
from tools.checkout import CHECKOUT

# Each list goes together.
FLAGS = [
    "--backend=existing --kubeconfig=k --context=c --node=a --node=b --allow-disruptive --image-registry=r/p --quick",
    "--kubernetes=1.35 --feature-gates=A=true --feature-gates=B=false --stock --node-image=i --strict --allow-partial",
    "--sudo --host-devices --kubelet-root-dir=/k --timeout-scale=2.5 --driver-name=d.example --device-class=c --slow",
    "--cluster=dev --feature=core --details --shuffle --shard=2/3 --expect-closed=KEP-5322 --steps=3 --case=a,b",
    "--worlds=7 --component-flag=kubelet:v=4 --component-flag=kube-scheduler:vmodule=a=1,b=2",
    f"--driver={CHECKOUT}/examples/profiles/dra-example-driver.yaml",
]


@pytest.fixture
def read_by_run(monkeypatch):
    def read(*flags):
        given = []
        monkeypatch.setattr(session, "run_checks", lambda *arguments: given.append(arguments[-1]) or 0)
        monkeypatch.setattr("dra_conformance.plugin.selection.checks_for", lambda *_: [])
        monkeypatch.setattr(plugin_options, "driver_of", lambda _: None)
        assert CliRunner().invoke(app, ["run", *flags], catch_exceptions=False).exit_code == 0
        return given[0]

    return read


@pytest.mark.parametrize("flags", FLAGS)
def test_run_and_plain_pytest_read_the_same_options(flags, read_by_run, pytester):
    words = [*flags.split(), "--seed=0", "--out=results"]

    options = read_by_run(*words)

    config = pytester.parseconfig(*(word.replace("--", "--dra-", 1) for word in words))
    assert plugin_options.read_from(config) == options == pickle.loads(pickle.dumps(options))
    changed = {f"--{row.name}" for row in rows(RunOptions) if getattr(options, row.field) not in (row.default, {})}
    assert changed == {word.partition("=")[0] for word in words} | {"--shuffle"}
    assert options.out == Path("results").absolute()


@pytest.mark.parametrize("flags", FLAGS)
def test_the_rerun_command_gives_the_same_cluster_and_driver(flags, read_by_run):
    options = read_by_run(*flags.split())

    again = read_by_run(*rerun_flags(options))

    of_this_run = {row.field: getattr(again, row.field) for row in rows(RunOptions) if not row.option.in_rerun}
    assert again == replace(options, **of_this_run)
    assert (again.quick, again.features, again.case, again.shard) == (False, (), None, (1, 1))


def test_a_variable_stands_in_for_its_flag(read_by_run, pytester, monkeypatch):
    monkeypatch.setenv(TIMEOUT_SCALE_VARIABLE, "3")

    assert read_by_run().timeout_scale == plugin_options.read_from(pytester.parseconfig()).timeout_scale == 3
    assert read_by_run("--timeout-scale=2").timeout_scale == 2


def test_the_reference_is_current():
    assert (CHECKOUT / "docs/options.md").read_text() == reference.page(), "Run `make catalogue`."
