"""`make mutants`: run each check against its defect on a real cluster, and print the table."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.driver_run import run_driver
from tools.mutants.table import MUTANTS, PROFILES, Mutant
from tools.mutants.trial import judge


def trial(mutant: Mutant, profile: str, root: Path, whole: bool) -> tuple[str, str]:
    folder = root / f"{mutant.check}-{mutant.label}-{profile}".replace(" ", "")
    version = [f"--kubernetes={mutant.kubernetes}"] if mutant.kubernetes else []
    selection = ["conformance"] if whole else [mutant.check, "-n0", *[f"--case={mutant.case}"] * bool(mutant.case)]
    # A sweep plays its required cases until one fails.
    run = run_driver(mutant.profile(profile), folder, *selection, *version, for_pytest=[] if whole else ["-x"])
    others = [name for name in run.alarms if name != mutant.check]
    return judge(mutant, run), f"  also: {', '.join(others)}" if others else ""


def main() -> bool:
    parser = argparse.ArgumentParser(prog="make mutants ARGS=", description=__doc__)
    parser.add_argument("only", nargs="*", help="check ids, their prefixes, or defects")
    parser.add_argument("--profile", choices=PROFILES, help="use this one, and not the smallest that can show each")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--whole", action="store_true", help="run the whole suite, and list the other checks that fail")
    parser.add_argument("--shard", default="1/1", metavar="I/N")
    parser.add_argument("--out", type=Path, help="keep each trial's results here")
    options = parser.parse_args()
    only = tuple(options.only)
    index, shards = map(int, options.shard.split("/"))
    chosen = [
        (mutant, profile)
        for mutant in MUTANTS
        if not only or mutant.check.startswith(only) or mutant.defect in only
        if (profile := options.profile or mutant.least_profile) == "full" or not mutant.needs
    ][index - 1 :: shards]
    if not chosen:
        parser.error("no mutant matches")
    caught = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as jobs:
        root = options.out or Path(scratch)
        trials = jobs.map(lambda one: trial(one[0], one[1], root, options.whole), chosen)
        for (mutant, profile), (verdict, others) in zip(chosen, trials, strict=True):
            needs = f"  (needs {mutant.needs})" if mutant.needs else ""
            print(f"{mutant.check:<10}{mutant.label:<47} {profile:<10}{verdict}{others}{needs}", flush=True)
            caught += verdict == "caught"
    print(f"{caught} passed, {len(chosen) - caught} failed")
    return caught != len(chosen)


sys.exit(main())
