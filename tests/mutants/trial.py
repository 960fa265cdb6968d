"""One run against one mutant, as a vendor would run it."""

import json
import os
import subprocess
import sys

from dra_conformance.under_test.core import SET_UP_FAILED


def run_against(mutant, folder, selection, *options):
    """The results by check id."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "profile.json").write_text(json.dumps(mutant.profile()))
    command = [sys.executable, "-m", "dra_conformance", "run", *selection, "--backend=native", *options]
    command += [f"--driver={folder / 'profile.json'}", f"--out={folder / 'out'}", *(["--sudo"] if os.geteuid() else [])]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    report = folder / "out/conformance.json"
    results = {check["id"]: check for check in json.loads(report.read_text())["checks"]} if report.exists() else {}
    return {mutant.check: {"outcome": "error", "reason": done.stderr}} | results


def judge(mutant, results):
    result = results[mutant.check]
    reason = result["reason"] or ""
    if result["outcome"] != "failed":
        return f"MISSED: {result['outcome']} {reason[-300:]}"
    if reason.startswith((SET_UP_FAILED, "Clean-up")) or mutant.says not in reason:
        return f"FAILED ELSEWHERE: {reason[:600]}"
    return "caught"
