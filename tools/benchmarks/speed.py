"""Times the installed command as a user runs it, beside the same command of an earlier commit. Caches are warm."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from dra_conformance.catalogue import checks
from tools.checkout import BIN, CHECKOUT

LAST_RELEASE = "a45df3c"
# The last number of each behaviour suite in the first release, which keeps that row the same from release to release.
ITS_LAST_CHECKS = {"PREP": 26, "HLTH": 29, "ADM": 15, "ACCT": 15}
ITS_BEHAVIOUR_CHECKS = [
    check.id
    for check in checks.select([])
    if int(check.id.partition("-")[2]) <= ITS_LAST_CHECKS.get(check.id.partition("-")[0], 0)
]
ONE_CHECK = "ACCT-012"
KEPT = f"bench-{os.getpid()}"
SHORT_RUNS = 3
# Seconds, and how many checks ran.
Measured = tuple[float, int]


class Row(NamedTuple):
    backend: str
    # In seconds, or up to 1 as a share of the earlier commit's time.
    aim: float | None


ROWS = {
    "a cluster": Row("native", None),
    "one check": Row("native", None),
    "one check, kept cluster": Row("native", 0.7),
    "behaviour": Row("native", 0.65),
    "behaviour on kind": Row("kind", 0.7),
    "one driver, quick": Row("native", 30),
    "one driver": Row("native", 0.75),
    "everything": Row("native", 300),
}


class Timer:
    """Times one build's command on one backend."""

    def __init__(self, program: Path, backend: str, options: argparse.Namespace, folder: Path) -> None:
        self._program, self._out = program, folder / "out"
        # One build may take another's clusters for abandoned ones.
        self._environment = os.environ | {"DRA_CONFORMANCE_STATE": str(folder / "state")}
        folder.mkdir(exist_ok=True)
        self._flags = [f"--backend={backend}", *(["--sudo"] if backend == "native" and os.geteuid() else [])]
        self._flags += [f"--kubernetes={options.kubernetes}"] if options.kubernetes else []
        self._driver = [f"--driver={options.driver.resolve()}"] if options.driver else []
        self._run(ONE_CHECK, *self._flags)

    def measure(self, row: str) -> Measured:
        if row == "a cluster":
            return _median(self._start_cluster), 0
        if row == "one check, kept cluster":
            with self._kept_cluster():
                return _median(lambda: self._run(ONE_CHECK, f"--cluster={KEPT}")), 1
        if row == "one check":
            return _median(lambda: self._run(ONE_CHECK, *self._flags)), 1
        words = {
            "one driver, quick": ["--quick", *self._driver],
            "one driver": ["conformance", *self._driver],
            "everything": [],
        }.get(row, ITS_BEHAVIOUR_CHECKS)
        return self._run(*words, *self._flags), len(json.loads((self._out / "conformance.json").read_text())["checks"])

    def _run(self, *words: str) -> float:
        return self._seconds("run", *words, f"--out={self._out}")

    def _start_cluster(self) -> float:
        with self._kept_cluster() as took:
            return took

    @contextmanager
    def _kept_cluster(self) -> Iterator[float]:
        try:
            yield self._seconds("cluster", "up", KEPT, *self._flags)
        finally:
            subprocess.run([self._program, "cluster", "down", KEPT], capture_output=True, env=self._environment)

    def _seconds(self, *arguments: str) -> float:
        """A run that goes wrong ends the benchmark: its time would mean nothing."""
        began = time.monotonic()
        # Not in the checkout, whose packages an earlier commit's `python -m` would import.
        done = subprocess.run(
            [self._program, *arguments], capture_output=True, text=True, cwd=self._out.parent, env=self._environment
        )
        if done.returncode:
            sys.exit(f"{self._program} exited with {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-2000:]}")
        return time.monotonic() - began


def _median(measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(SHORT_RUNS))


def install(commit: str, folder: Path) -> Path:
    """Returns its command."""
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", CHECKOUT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
    subprocess.run(["make", "--silent", "-C", folder, "install"], check=True)
    return folder / ".venv/bin/dra-conformance"


def cell(measured: Measured | None) -> str:
    return "" if measured is None else f"{measured[0]:.1f} s" + f", {measured[1]} checks" * (measured[1] > 1)


def against_aim(aim: float | None, now: Measured, earlier: Measured | None) -> str:
    if aim is None or (aim <= 1 and earlier is None):
        return ""
    reached = now[0] / earlier[0] if aim <= 1 and earlier else now[0]
    words = f"{aim} of the earlier time; it is {reached:.2f}" if aim <= 1 else f"{aim} s"
    return words + ", missed" * (reached > aim)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["native", "kind"], help="measure only the rows of this backend")
    parser.add_argument("--only", action="append", choices=ROWS, metavar="ROW", help="measure only this row")
    parser.add_argument("--beside", default=LAST_RELEASE, metavar="COMMIT", help="the earlier commit; empty for none")
    parser.add_argument("--kubernetes", metavar="VERSION")
    parser.add_argument(
        "--driver", type=Path, metavar="PROFILE", help="for the driver's rows, in place of the fake driver"
    )
    options = parser.parse_args()
    rows = {name: ROWS[name] for name in options.only or ROWS if options.backend in (None, ROWS[name].backend)}
    with tempfile.TemporaryDirectory() as scratch:
        programs = [BIN / "dra-conformance"]
        programs += [install(options.beside, Path(scratch, "earlier"))] if options.beside else []
        timers = {
            backend: [Timer(program, backend, options, Path(scratch, str(n))) for n, program in enumerate(programs)]
            for backend in {row.backend for row in rows.values()}
        }
        print(f"{len(os.sched_getaffinity(0))} cores. From command to exit.")
        print(f"{'':<26}{options.beside:>22}{'this checkout':>22}  aim")
        for name, row in rows.items():
            own, *others = timers[row.backend]
            earlier = others[0].measure(name) if others else None
            now = own.measure(name)
            print(f"{name:<26}{cell(earlier):>22}{cell(now):>22}  {against_aim(row.aim, now, earlier)}", flush=True)


if __name__ == "__main__":
    main()
