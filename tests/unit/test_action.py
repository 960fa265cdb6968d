"""What the action's script makes of its inputs. A program that records its arguments stands in for the command."""

import os
import re
import shutil
import subprocess

import pytest
import yaml

from tools.checkout import CHECKOUT

SCRIPT = ".github/scripts/test-driver.sh"


@pytest.fixture
def step(tmp_path):
    """Gives the exit code and the arguments of `run`."""
    shutil.copytree(CHECKOUT / ".github/scripts", tmp_path / ".github/scripts")
    program, record = tmp_path / ".venv/bin/dra-conformance", tmp_path / "arguments"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > arguments\nexit 4\n')
    program.chmod(0o755)

    def run(**inputs):
        env = {"PATH": os.environ["PATH"]} | {f"INPUT_{name.upper()}": value for name, value in inputs.items()}
        code = subprocess.run([tmp_path / SCRIPT], cwd=tmp_path, env=env, check=False).returncode
        return code, record.read_text().splitlines() if record.exists() else None

    return run


def test_it_is_strict_by_default_and_keeps_the_exit_code(step):
    code, arguments = step(profile="p.yaml")
    assert (code, "--strict" in arguments, "--allow-partial" in arguments) == (4, True, False)


def test_it_can_be_lenient(step):
    _, arguments = step(profile="p.yaml", strict="false", allow_partial="true")
    assert ("--strict" in arguments, "--allow-partial" in arguments) == (False, True)


@pytest.mark.parametrize("inputs", [{}, {"profile": "p.yaml", "strict": "yes"}])
def test_bad_inputs_run_nothing(step, inputs):
    assert step(**inputs) == (2, None)


def test_inputs_stay_words(step):
    odd = "my $(echo profile) *; 'x'"
    _, arguments = step(profile=odd, arguments=f"-n\n\n{odd}\n")
    assert (arguments[1], arguments[-2:]) == (f"--driver={odd}", ["-n", odd])


def test_no_expression_is_written_into_a_script():
    scripts = []
    for file in [CHECKOUT / "action.yml", *(CHECKOUT / ".github").rglob("*.yml")]:
        document = yaml.safe_load(file.read_text())
        jobs = document["jobs"].values() if "jobs" in document else [document["runs"]]
        scripts += [step["run"] for job in jobs for step in job["steps"] if "run" in step]
    assert scripts
    assert [script for script in scripts if "${{" in script] == []


def test_no_action_runs_on_a_retired_node():
    first_on_node_24 = {"cache": 5, "checkout": 5, "download-artifact": 7, "upload-artifact": 6}
    first_on_node_24 |= {"setup-go": 6, "setup-python": 6}
    texts = [file.read_text() for file in [CHECKOUT / "action.yml", *(CHECKOUT / ".github").rglob("*.yml")]]

    used = re.findall(r"uses: actions/([\w-]+)@v(\d+)", "".join(texts))

    assert used
    assert [(name, version) for name, version in used if int(version) < first_on_node_24[name]] == []


def test_the_night_before_is_the_newest_run_that_has_a_report(tmp_path):
    """A script stands in for gh, with three runs of which the newest was cancelled."""
    (tmp_path / "gh").write_text(
        '#!/bin/sh\n[ "$2" = list ] && exec echo 9 8 7\n[ "$3" != 9 ] && mkdir -p "$7" && echo "$3" > "$7/night"\n'
    )
    (tmp_path / "gh").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GITHUB_REF_NAME": "main"}

    subprocess.run([CHECKOUT / ".github/scripts/fetch-nights.sh", tmp_path / "ci"], env=env, check=True)

    fetched = {file.parent.name: file.read_text() for file in tmp_path.glob("ci/**/night")}
    assert fetched == {"base": "8\n", "8": "8\n", "7": "7\n"}
