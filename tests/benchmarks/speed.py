"""Times the installed command as a user runs it, on each backend side by side. Caches are warmed first."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from support.cli import BIN

from dra_conformance import checks

BEHAVIOUR = ["prepare", "health", "admission", "accounting"]
SWEEPS = ("FILE", "API", "ORD", "SOAK")
WITHOUT_SWEEPS = [check.id for check in checks.select(["conformance"]) if not check.id.startswith(SWEEPS)]
ONE_CHECK = "ACCT-012"
KEPT = f"bench-{os.getpid()}"
QUICK_RUNS = 3
# Name: the aim on native, in seconds.
AIMS = {
    "--help": 1,
    "list": 2,
    "a cluster": None,
    "one check": 12,
    "one check, kept cluster": 5,
    "behaviour suites": 100,
    "conformance": 150,
    "added by the sweeps": 60,
    "everything": 240,
}


def seconds(*arguments):
    """A run that goes wrong ends the benchmark: its time would mean nothing."""
    began = time.monotonic()
    done = subprocess.run([BIN / "dra-conformance", *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"`{' '.join(arguments)}` exited with {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-2000:]}")
    return time.monotonic() - began


@contextmanager
def kept_cluster(flags):
    try:
        yield seconds("cluster", "up", KEPT, *flags)
    finally:
        subprocess.run([BIN / "dra-conformance", "cluster", "down", KEPT], capture_output=True)


def median(measure):
    return statistics.median(measure() for _ in range(QUICK_RUNS))


def measure(backend, wanted, options, out):
    flags = [f"--backend={backend}", *(["--sudo"] if backend == "native" and os.geteuid() else [])]
    flags += [f"--kubernetes={options.kubernetes}"] if options.kubernetes else []

    def run(*words):
        return seconds("run", *words, f"--out={out}")

    def cluster():
        with kept_cluster(flags) as took:
            return took

    def on_kept():
        with kept_cluster(flags):
            return median(lambda: run(ONE_CHECK, f"--cluster={KEPT}"))

    driver = [f"--driver={options.driver}"] if options.driver else []
    conformance = cache(lambda: run("conformance", *flags, *driver))
    ways = {
        "--help": lambda: median(lambda: seconds("--help")),
        "list": lambda: median(lambda: seconds("list")),
        "a cluster": lambda: median(cluster),
        "one check": lambda: median(lambda: run(ONE_CHECK, *flags)),
        "one check, kept cluster": on_kept,
        "behaviour suites": lambda: run(*BEHAVIOUR, *flags),
        "conformance": conformance,
        "added by the sweeps": lambda: conformance() - run(*WITHOUT_SWEEPS, *flags, *driver),
        "everything": lambda: run(*flags),
    }
    run(ONE_CHECK, *flags)
    for name in wanted:
        took = ways[name]()
        print(f"{backend}: {name}: {took:.1f} s", file=sys.stderr)
        yield name, took


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", action="append", choices=["native", "kind"])
    parser.add_argument("--only", action="append", choices=AIMS, metavar="ROW", help="measure this row alone")
    parser.add_argument("--kubernetes", metavar="VERSION")
    parser.add_argument("--driver", metavar="PROFILE", help="for the conformance rows, in place of the fake driver")
    options = parser.parse_args()
    backends, wanted = options.backend or ["native", "kind"], options.only or list(AIMS)
    with tempfile.TemporaryDirectory() as out:
        times = {backend: dict(measure(backend, wanted, options, out)) for backend in backends}
        version = json.loads(Path(out, "conformance.json").read_text())["environment"]["kubernetes"]
    print(f"Kubernetes {version}, {len(os.sched_getaffinity(0))} cores. Seconds, from command to exit.")
    print(f"{'':<26}{'aim':>6}" + "".join(f"{backend:>9}" for backend in backends))
    for name in wanted:
        missed = "  over the aim" if AIMS[name] and times.get("native", {}).get(name, 0) > AIMS[name] else ""
        print(f"{name:<26}{AIMS[name] or '':>6}" + "".join(f"{times[one][name]:>9.1f}" for one in backends) + missed)


if __name__ == "__main__":
    main()
