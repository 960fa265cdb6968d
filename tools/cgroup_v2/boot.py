"""Runs real checks on cgroup v2: boots an emulated machine once for each place that a caller can be in."""

import json
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

from dra_conformance.cluster import agent_image
from dra_conformance.cluster.kind import packages, recipe
from dra_conformance.cluster.native.backend import NativeBackend
from dra_conformance.cluster.toolchain import kubernetes, releases
from dra_conformance.options.table import ClusterOptions
from dra_conformance.paths import cache_dir
from tools.cgroup_v2 import machine

OUT = machine.HERE.parents[1] / "reports/runs/cgroup-v2"
# ACCT-012 pins containers to cores, and ADM-009 reboots a node.
NATIVE = {"root": ["ACCT-012"], "container": ["ACCT-012"], "systemd": ["ACCT-012", "ADM-009"]}
# On kind, as a user of rootless Podman. It runs only when it is named.
ROOTLESS = "rootless"
SITUATIONS = NATIVE | {ROOTLESS: ["ACCT-012"]}
TIMEOUT_SCALE = 10


def fetch(situation: str) -> None:
    """The guest has no network, so all that a run downloads is fetched here."""
    if situation == ROOTLESS:
        release = kubernetes.choose(None).release
        recipe.fetch(release)
        agent_image.archive()
        releases.obtain(releases.KIND, packages.kind_for(str(release)))
    else:
        NativeBackend(ClusterOptions("native"), "guest").fetch()


def settings(situation: str) -> dict[str, str]:
    backend = "kind" if situation == ROOTLESS else "native"
    command = [sys.executable, "-m", "dra_conformance"]
    run = [*command, "run", *SITUATIONS[situation], f"--backend={backend}", "--workers=0"]
    needed = [path.resolve() for path in (machine.HERE, cache_dir(), Path(sys.prefix), Path(sys.base_prefix))]
    return {
        "SITUATION": situation,
        "DOCTOR": shlex.join([*command, "doctor"]),
        "RUN": shlex.join([*run, f"--timeout-scale={TIMEOUT_SCALE}", "--out=/tmp/guest-report"]),
        "NEEDED_FOLDERS": "\n".join({str(folder) for path in needed for folder in (path, *path.parents)}),
        "DRA_CONFORMANCE_CACHE": str(cache_dir()),
        "DRA_CONFORMANCE_STATE": "/tmp/dra-conformance-guest",
        "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin",
    }


def problems(situation: str, out: Path) -> list[str]:
    if not (out / "after").exists():
        return ["the guest stopped early"]
    found = []
    if (status := (out / "status").read_text().strip()) != "0":
        found.append(f"the run exited with {status}")
    report = out / "report/conformance.json"
    checks = json.loads(report.read_text())["checks"] if report.exists() else []
    outcomes = {check["id"]: check["outcome"] for check in checks}
    if outcomes != dict.fromkeys(SITUATIONS[situation], "passed"):
        found.append(f"the outcomes are {outcomes}")
    before, after = (set((out / name).read_text().splitlines()) for name in ("before", "after"))
    if before != after:
        found.append(f"the machine lost {sorted(before - after)} and gained {sorted(after - before)}")
    return found


def main(situations: list[str]) -> int:
    if unknown := set(situations) - set(SITUATIONS):
        sys.exit(f"The situations are {', '.join(SITUATIONS)}; got {', '.join(sorted(unknown))}.")
    failed = False
    for situation in situations:
        out, began = OUT / situation, time.monotonic()
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        fetch(situation)
        machine.boot(settings(situation), out)
        found = problems(situation, out)
        failed |= bool(found)
        verdict = "; ".join(found) or "passed, and nothing is left behind"
        print(f"cgroup v2, {situation}: {verdict} ({time.monotonic() - began:.0f} s, {out})", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(NATIVE)))
