"""`make benchmark-reap`: the real command, limited to 512 MiB, against a loopback server full of rejected pods."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

from tools import synthetic as made
from tools.benchmarks.audit import fleshed_out

LIMIT = 512 << 20


class Pods:
    """Made a page at a time."""

    def __init__(self, count: int) -> None:
        self._numbers = range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, page: slice) -> list[made.Json]:
        return [fleshed_out(made.rejected_pod(f"pod-{number}")) for number in self._numbers[page]]


def serve(size: int, folder: Path, parent: Connection) -> None:
    with made.serving(folder, pods=Pods(size)) as server:
        parent.send(server.kubeconfig)
        parent.recv()


def measure(size: int, folder: Path, delete: bool) -> None:
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.Process(target=serve, args=(size, folder, theirs), daemon=True)
    server.start()
    command = [sys.executable, "-m", "dra_conformance", "reap", f"--kubeconfig={ours.recv()}"]
    command += ["--delete", f"--save-to={folder / 'saved'}"] if delete else []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (LIMIT, LIMIT))
    ) as reap:
        assert reap.stdout
        count = sum(line.startswith(b"Deleted" if delete else b"Would delete") for line in reap.stdout)
        _, status, usage = os.wait4(reap.pid, 0)
    ours.send("done")
    server.join()
    assert (status, count) == (0, size)
    print(f"{size:>7}{delete!s:>8}{usage.ru_utime + usage.ru_stime:>9.1f}{usage.ru_maxrss >> 10:>10}", flush=True)


if __name__ == "__main__":
    print(f"{'pods':>7}{'delete':>8}{'CPU s':>9}{'peak MiB':>10}", flush=True)
    for pods in map(int, sys.argv[1:] or ["1000", "100000"]):
        for really in (False, True):
            with tempfile.TemporaryDirectory() as scratch:
                measure(pods, Path(scratch), really)
