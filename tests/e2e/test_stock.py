"""`--stock` gives what the binaries have when they are told nothing."""

import re
import subprocess
from pathlib import Path

import pytest
from support.cli import DRA_NATIVE

from dra_conformance.cluster import versions
from dra_conformance.cluster.toolchain import kubernetes, pins, releases
from tools.checkout import BIN

AT_HAND = {
    pins.default_release(),
    *(one for one in pins.kubernetes_releases() if releases.cached(releases.KUBERNETES, one)),
}


@pytest.mark.parametrize("release", sorted(AT_HAND), ids=str)
def test_the_table_has_the_defaults_of_the_binaries(release):
    kubelet = kubernetes.Choice(release).binaries()["kubelet"]
    said = subprocess.run([kubelet, "--help"], capture_output=True, text=True, check=True).stdout
    off = set(re.findall(r"(\w+)=true\|false \(\w+ - default=false\)", said))

    gates = versions.gates_for(str(release), {}, stock=True)

    assert gates == {gate: gate not in off for gate in gates}
    assert False in gates.values()


def test_the_driver_meets_a_stock_kubelet(cli):
    scenario = Path(__file__).parent / "scenarios/stock_kubelet.py"

    cli(scenario, "--dra-stock", f"--dra-out={cli.out}", "-pno:cacheprovider", *DRA_NATIVE, program=[BIN / "pytest"])

    assert cli.results().outcomes == {"STOCK-1": "passed"}
    assert cli.results().report["environment"]["stock"]
