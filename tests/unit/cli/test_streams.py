"""What the commands print survives any locale and any reader, and stays text in a CI log."""

import json
import os
import subprocess
import sys

import pytest
from support.cli import Results

from dra_conformance.report import terminal
from dra_conformance.text import printable
from dra_conformance.verdict.model import CheckResult, Environment, Report
from tools.checkout import CHECKOUT

ON_A_STUB = f"""
import sys, pytest
sys.path.insert(0, {str(CHECKOUT / "tests")!r})
from support import stub_cluster
stub_cluster.install_for_checks(pytest.MonkeyPatch())
from dra_conformance.cli import main
main()
"""


def test_a_run_outlasts_its_reader(tmp_path, state):
    gone, output = os.pipe()
    os.close(gone)
    # The stub has no node, so the check ends in an error of its own.
    command = [sys.executable, "-c", ON_A_STUB, "run", "PREP-001", "--backend=native", f"--out={tmp_path}"]

    code = subprocess.run(command, stdout=output, stderr=output, check=False).returncode

    os.close(output)
    results = Results(tmp_path)
    assert (code, results.outcomes, results.report["problem"]) == (3, {"PREP-001": "error"}, None)


def test_an_ascii_locale_gets_utf8(cli):
    (cli.folder / "p.yaml").write_text("{driver: d, deviceClass: d, version: zoë}", encoding="utf-8")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    assert json.loads(cli("validate", "p.yaml", "--json", env=ascii_only).expect(0).stdout)["version"] == "zoë"


@pytest.mark.parametrize("line", ["::error::x", "\t::add-mask::x", "::error file=a,line=1::x", "a ##[error]x"])
def test_a_drivers_line_is_no_command_to_a_ci_runner(line):
    result = CheckResult(id="T-1", suite="s", title="t", level="must", outcome="failed", reason=f"It said:\n{line}")

    shown = terminal.summary(Report(verdict="failed", environment=Environment(), checks=[result])).plain

    assert "\\x" in shown
    assert not any(one.strip().startswith("::") or "##[" in one for one in shown.splitlines())


def test_other_colons_stay():
    assert printable("::1 is up\nstd::vector::at ## [x]") == "::1 is up\nstd::vector::at ## [x]"
