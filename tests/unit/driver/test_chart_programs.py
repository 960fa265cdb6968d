"""The `binaries` that `init` writes for containers that start through a shell."""

import shutil
from pathlib import Path

import yaml

from dra_conformance.driver.launch import from_chart
from dra_conformance.driver.launch.chart_programs import Checkout

START = """\
# Don't let it change the node's files.
if [ "${MASK}" = "true" ]; then
  sed -i 's/^A: 1$/A: 0/' /root/params
fi
GOGC=50 plugin -v $(LEVEL)
"""
FILES = {
    "bin/plugin": "x",
    "bin/helper": "x",
    "hack/prestart.sh": "vendor-smi | jq .\n/usr/bin/helper --check\n",
    "hack/unused/prestart.sh": "other",
}


def lines_for(folder, *containers, init=()):
    spec = {"containers": list(containers), "initContainers": list(init)}
    facts = from_chart.facts_of([{"apiVersion": "v1", "kind": "Pod", "spec": spec}], Checkout(folder))
    return from_chart.launch_section(facts, folder / "chart", [], folder)


def test_programs_scripts_and_the_shell_are_found(folder_with):
    text = lines_for(
        folder_with(FILES).folder,
        {"image": "a.test/d:v1", "command": ["bash", "-c"], "args": [START]},
        init=[{"image": "a.test/d:v1", "command": ["bash", "/usr/bin/prestart.sh"]}],
    )

    *own, bash = yaml.safe_load(text)["launch"]["binaries"]["a.test/d"]
    assert own == ["./bin/plugin", "./hack/prestart.sh", "./bin/helper"]
    assert Path(bash).samefile(shutil.which("bash", path="/bin:/usr/bin"))
    assert "also name vendor-smi, jq, which busybox lacks" in text


def test_an_image_with_a_program_that_is_not_built_stays_a_comment(folder_with, monkeypatch):
    monkeypatch.chdir(folder := folder_with(FILES).folder)
    text = lines_for(
        folder,
        {"image": "a.test/built", "command": ["sh", "-ec", "mkdir -p /a\nexec /opt/plugin"]},
        {"image": "a.test/not", "command": ["sh", "-c", "exec controller"]},
    )

    assert yaml.safe_load(text)["launch"]["binaries"] == {"a.test/built": ["./bin/plugin"]}
    assert "#   a.test/not: [./bin/controller]" in text


def test_the_programs_of_probes_and_those_that_are_copied_are_found(folder_with):
    text = lines_for(
        folder_with(FILES | {"bin/cni": "x", "bin/target": "x"}).folder,
        {"image": "d", "command": ["plugin"], "readinessProbe": {"exec": {"command": ["/helper"]}}},
        init=[{"image": "d", "command": ["sh", "-c", "install -m 755 /opt/cni /target; cp /proc/params /a"]}],
    )
    assert yaml.safe_load(text)["launch"]["binaries"] == {"d": ["./bin/plugin", "./bin/helper", "./bin/cni"]}
