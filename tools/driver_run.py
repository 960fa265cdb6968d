"""One run against one driver, as a vendor would make it."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.checkout import CHECKOUT, NATIVE

Json = dict[str, Any]

# Varied demos for the fake driver, and the name that they know it by.
DEMOS, DRIVER_OF_DEMOS = CHECKOUT / "tools/shapes/demos", "shape.dra-conformance.test"


@dataclass
class DriverRun:
    code: int
    output: str
    # Empty if the run wrote none.
    report: Json

    @property
    def checks(self) -> dict[str, Json]:
        return {check["id"]: check for check in self.report.get("checks", [])}

    @property
    def alarms(self) -> dict[str, Json]:
        return {name: check for name, check in self.checks.items() if check["outcome"] in ("failed", "error")}

    def tested(self, sort: str) -> set[str]:
        """The names of the inputs of that sort which some check has tested."""
        reasons = (check["coverage"].get(sort, {}) for check in self.checks.values())
        return {name for found in reasons for name, why_not in found.items() if why_not is None}

    def tally(self) -> str:
        kinds = [check["skipKind"] or check["outcome"] for check in self.checks.values()]
        return ", ".join(
            f"{kinds.count(kind)} {kind}" for kind in sorted(set(kinds), key=lambda kind: (-kinds.count(kind), kind))
        )


def fake_profile(name: str, flags: Sequence[str]) -> Json:
    """The smallest profile for the fake driver, which the harness then knows only as a program."""
    command = [sys.executable, "-m", "fake_driver", "serve", f"--name={name}", *flags]
    return {"driver": name, "deviceClass": name.lower(), "launch": {"command": command}}


def fake_controller(name: str, flags: Sequence[str]) -> Json:
    """A companion."""
    return {"command": [sys.executable, "-m", "fake_driver", "control", f"--name={name}", *flags]}


def run_driver(
    profile: Json, folder: Path, *arguments: str, env: dict[str, str] | None = None, for_pytest: Sequence[str] = ()
) -> DriverRun:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "profile.json").write_text(json.dumps(profile))
    command = [sys.executable, "-m", "dra_conformance", "run", *arguments, *NATIVE]
    command += [f"--driver={folder / 'profile.json'}", f"--out={folder / 'out'}", "--", *for_pytest]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=inherited | (env or {}))
    (folder / "output.txt").write_text(done.stdout + done.stderr)
    report = folder / "out/conformance.json"
    return DriverRun(
        done.returncode, done.stdout + done.stderr, json.loads(report.read_text()) if report.exists() else {}
    )
