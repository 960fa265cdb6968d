"""Runs actionlint on the workflows, and shellcheck on their scripts."""

import shutil
import subprocess
import sys
from pathlib import Path

from dra_conformance.cluster.toolchain import conda, pins
from dra_conformance.errors import HarnessError


def program(name: str) -> str:
    if "linters" in pins.conda_bundles():
        return str(conda.bundle("linters") / "bin" / name)
    return shutil.which(name) or sys.exit(f"No {name} is pinned for this platform. Put one on PATH.")


try:
    actionlint, shellcheck = program("actionlint"), program("shellcheck")
except HarnessError as error:
    sys.exit(str(error))
commands = [
    [actionlint, f"-shellcheck={shellcheck}", *Path(".github/workflows").glob("*.yml")],
    [shellcheck, *Path(".github/scripts").glob("*.sh")],
]
sys.exit(max(abs(subprocess.call(command)) for command in commands))
