"""`make real-drivers DRIVERS=DIR`: run the builds that are in DIR, and print where they differ from the table."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from tools.checkout import BIN, CHECKOUT
from tools.driver_run import DriverRun, Json, run_driver
from tools.real_drivers.table import BUILDS, Build

_EXAMPLES = CHECKOUT / "examples/profiles"


def smallest_profile(build: Build, example: Json, programs: Path) -> Json:
    """Of a driver that is launched as a program, with what stands in for its hardware."""
    kept = ("driver", "deviceClass", "launch", "claim", "standIns", *["configs"] * build.has_configs)
    profile = {name: example[name] for name in kept if name in example}
    profile["launch"]["command"][0] = str(programs / build.program)
    profile["launch"]["command"] += build.flags
    if build.companion:
        program, *arguments = build.companion
        profile["launch"]["companions"] = [{"command": [str(programs / program), *arguments]}]
    if script := example.get("hooks", {}).get("setUp"):
        profile["hooks"] = {"setUp": script}
    return profile


def link_files(build: Build, programs: Path, folder: Path) -> None:
    """Put what the example expects beside it into the run's folder."""
    own = {one.name: one for one in _EXAMPLES.iterdir() if build.profile.startswith(one.name)}
    for path, target in (own | {path: programs / name for path, name in build.files.items()}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).unlink(missing_ok=True)
        (folder / path).symlink_to(target)


def run_build(build: Build, options: argparse.Namespace, folder: Path) -> DriverRun:
    example = yaml.safe_load((_EXAMPLES / f"{build.profile}.yaml").read_text())
    programs = options.folder.resolve()
    profile = smallest_profile(build, example, programs) if "command" in example["launch"] else example
    link_files(build, programs, folder)
    version = build.kubernetes or options.kubernetes
    flags = ["--strict", *([f"--kubernetes={version}"] if version else []), *["--stock"] * options.stock]
    return run_driver(profile, folder, *options.checks, *flags, env={"PATH": f"{BIN}:{os.environ['PATH']}"})


def differences(build: Build, run: DriverRun) -> Iterator[str]:
    if not run.checks:
        yield f"no report: {run.output[-600:]}"
    for name, check in run.checks.items():
        says, reason = build.fails.get(name), check["reason"] or ""
        met = {finding["id"] for finding in check["findings"] if finding["blame"] != "driver"}
        if met - {build.may_meet.get(name)} != {build.meets.get(name)} - {None}:
            yield f"{name} put {sorted(met)} on the helper or the kubelet, not {build.meets.get(name)}: {reason[:600]}"
        if check["cases"] and check["cases"]["run"] < check["cases"]["required"]:
            yield f"{name} ran {check['cases']['run']} of {check['cases']['required']} required cases"
        if name in run.alarms:
            says = says or build.may_fail.get(name)
        if says is None and name in run.alarms:
            yield f"{name} {check['outcome']}, which was not expected: {reason[:600]}"
        elif says is not None and check["outcome"] != "failed":
            yield f"{name} should fail, and is {check['outcome']}: {reason[:600]}"
        elif says is not None and says not in reason:
            yield f"{name} failed without {says!r}: {reason[:600]}"
        elif check["skipKind"] == "unverifiable":
            yield f"{name} could not be verified: {reason[:600]}"


def main() -> bool:
    parser = argparse.ArgumentParser(prog="make real-drivers DRIVERS=", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="*", help="parts of the builds' names")
    parser.add_argument("--checks", nargs="+", default=[], metavar="ID", help="run only these")
    parser.add_argument("--kubernetes", metavar="VERSION")
    parser.add_argument("--stock", action="store_true", help="the differences then show what users would not meet")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, help="keep each run's results here")
    options = parser.parse_args()
    wanted = [build for build in BUILDS if not options.only or any(part in build.name for part in options.only)]
    found = [build for build in wanted if all((options.folder / name).exists() for name in build.programs)]
    if not found:
        parser.error(f"{options.folder} holds none of: {', '.join(build.program for build in wanted)}")
    differing = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as jobs:
        root = options.out or Path(scratch)
        runs = jobs.map(lambda build: run_build(build, options, root / build.name), found)
        for build, run in zip(found, runs, strict=True):
            lines = list(differences(build, run))
            differing += bool(lines)
            summary = f"{build.name}: {run.tally()}. Fails: {', '.join(run.alarms) or 'none'}"
            cases = sum(check["cases"]["run"] for check in run.checks.values() if check["cases"])
            summary += f". {cases} cases, {run.report.get('seconds', 0):.0f} s"
            print(summary, *(f"  DIFFERS: {line}" for line in lines), sep="\n", flush=True)
    for build in wanted:
        if build not in found:
            print(f"{build.name}: not in {options.folder}, so not run")
    print(f"{len(found) - differing} passed, {differing} failed")
    return bool(differing)


sys.exit(main())
