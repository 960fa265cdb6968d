"""`make benchmark-scale`: the CPU time and peak memory of commands, at a large input and at ten times that."""

import base64
import json
import os
import random
import subprocess
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

from tools.checkout import BIN, CHECKOUT

# Writes an input of some size into a folder, and gives the command's arguments.
Maker = Callable[[Path, int], list[str]]

HEAD = {"driver": "gpu.example.com", "deviceClass": "gpu.example.com"}
PASSED = json.loads((CHECKOUT / "reports/sample/conformance.json").read_text())


def reports(folder: Path, checks: int, *more: str) -> list[str]:
    """Two nights, in which every check has changed."""
    sample = next(one for one in PASSED["checks"] if one["outcome"] == "failed") | {"evidence": []}
    sample["timeline"] = sample["timeline"][:5]
    for night, outcome in (("old", "passed"), ("new", "failed")):
        made = [sample | {"id": f"T-{number}", "outcome": outcome} for number in range(checks)]
        (folder / night).mkdir()
        (folder / night / "conformance.json").write_text(json.dumps(PASSED | {"checks": made}))
    return ["report", "new", "--compare=old", *more]


def secret(folder: Path, kilobytes: int, width: int) -> list[str]:
    content = base64.b64encode(random.Random(0).randbytes(750 * kilobytes)).decode()
    lines = [content[start : start + width] for start in range(0, len(content), width)]
    data = {"bundle": base64.b64encode("\n".join(lines).encode()).decode()}
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "large"}, "data": data}
    (folder / "secret.json").write_text(json.dumps(body))
    (folder / "profile.json").write_text(json.dumps(HEAD | {"launch": {"manifests": ["secret.json"]}}))
    return ["validate", "profile.json"]


def profile(folder: Path, configs: int) -> list[str]:
    listed = "".join(f"- {{mode: mode-{number}, address: 0000:17:00.{number}}}\n" for number in range(configs))
    head = "".join(f"{key}: {value}\n" for key, value in HEAD.items())
    (folder / "profile.yaml").write_text(f"{head}configs:\n  valid:\n{textwrap.indent(listed, '  ')}")
    return ["validate", "profile.yaml"]


INPUTS: dict[str, tuple[int, Maker]] = {
    "report --compare --markdown, checks": (2500, lambda folder, size: reports(folder, size, "--markdown")),
    "report --compare --out, checks": (2500, lambda folder, size: reports(folder, size, "--out=out")),
    "validate, kB of a Secret on one line": (100, lambda folder, size: secret(folder, size, 10**9)),
    "validate, kB of a Secret in lines": (100, lambda folder, size: secret(folder, size, 64)),
    "validate, configs": (400, profile),
}


def measure(make: Maker, size: int) -> str:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        # A child's peak memory starts at its parent's, so another process makes the input.
        if (maker := os.fork()) == 0:
            Path(folder, "arguments").write_text(json.dumps(make(Path(folder), size)))
            os._exit(0)
        os.waitpid(maker, 0)
        arguments = json.loads(Path(folder, "arguments").read_text())
        process = subprocess.Popen([BIN / "dra-conformance", *arguments], cwd=folder, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        assert os.waitstatus_to_exitcode(status) in (0, 1)
        return f"{size:,}: {usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss >> 10} MiB"


if __name__ == "__main__":
    for name, (size, make) in INPUTS.items():
        print(f"| {name} | {measure(make, size)} | {measure(make, 10 * size)} |", flush=True)
