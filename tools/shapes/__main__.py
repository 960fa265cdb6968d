"""`make shapes`: run the conformance suite with --strict against each sound shape, under the smallest profile."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dra_conformance.cluster import concurrency
from tools.driver_run import DriverRun, run_driver
from tools.shapes.table import SHAPES, Shape


def main() -> bool:
    parser = argparse.ArgumentParser(prog="make shapes ARGS=", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"of: {', '.join(shape.name for shape in SHAPES)}")
    parser.add_argument("--checks", nargs="+", default=[], metavar="ID", help="run only these")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--out", type=Path, help="keep each run's results here")
    options = parser.parse_args()
    chosen = [shape for shape in SHAPES if not options.only or shape.name in options.only]
    if not chosen:
        parser.error("no shape matches")
    alarmed = 0
    # The jobs share one run's clusters, since an idle cluster takes CPU too.
    workers = max(2, concurrency.native_clusters(concurrency.usable()) // min(options.jobs, len(chosen)))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as jobs:
        root = options.out or Path(scratch)

        def run_shape(shape: Shape) -> DriverRun:
            selection = options.checks or shape.checks
            return run_driver(shape.profile(), root / shape.name, *selection, f"-n{workers}", *shape.arguments())

        runs = jobs.map(run_shape, chosen)
        for shape, run in zip(chosen, runs, strict=True):
            problems = shape.problems(run)
            alarmed += bool(problems)
            print(f"{shape.name:<20}{run.tally()}", *(f"  ALARM: {one}" for one in problems), sep="\n", flush=True)
    print(f"{len(chosen) - alarmed} passed, {alarmed} failed")
    return bool(alarmed)


sys.exit(main())
