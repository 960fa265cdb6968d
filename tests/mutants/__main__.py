"""`make mutants`: run each check against its defect on a real cluster, and print the table."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mutants.table import MUTANTS
from mutants.trial import judge, run_against


def trial(mutant, folder, whole):
    results = run_against(mutant, folder, ["conformance" if whole else mutant.check])
    verdict = judge(mutant, results)
    others = [
        name for name, result in results.items() if result["outcome"] in ("failed", "error") and name != mutant.check
    ]
    return verdict, f"  also: {', '.join(others)}" if others else ""


def main():
    parser = argparse.ArgumentParser(prog="make mutants ARGS=", description=__doc__)
    parser.add_argument("only", nargs="*", help="check ids, their prefixes, or defects")
    parser.add_argument("--jobs", type=int, default=5)
    parser.add_argument("--whole", action="store_true", help="run the whole suite, and list the other checks that fail")
    parser.add_argument("--shard", default="1/1", metavar="I/N")
    parser.add_argument("--out", type=Path, help="keep each trial's results here")
    options = parser.parse_args()
    only = tuple(options.only)
    index, shards = map(int, options.shard.split("/"))
    chosen = [mutant for mutant in MUTANTS if not only or mutant.check.startswith(only) or mutant.defect in only]
    chosen = chosen[index - 1 :: shards]
    if not chosen:
        parser.error("no mutant matches")
    caught = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as jobs:
        root = options.out or Path(scratch)
        trials = jobs.map(lambda mutant: trial(mutant, root / f"{mutant.check}-{mutant.defect}", options.whole), chosen)
        for mutant, (verdict, others) in zip(chosen, trials, strict=True):
            print(f"{mutant.check:<10}{mutant.label:<36}{verdict}{others}", flush=True)
            caught += verdict == "caught"
    print(f"{caught} passed, {len(chosen) - caught} failed")
    return caught != len(chosen)


sys.exit(main())
