"""The installed commands, run as a user would run them."""

import json
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tools.checkout import BIN, NATIVE

# The same for plain pytest.
DRA_NATIVE = [flag.replace("--", "--dra-") for flag in NATIVE]


@dataclass
class Finished:
    code: int
    stdout: str
    stderr: str

    def __repr__(self):
        return f"exit {self.code}\n{self.stdout}\n{self.stderr}"

    def expect(self, code):
        assert self.code == code, repr(self)
        assert "Traceback" not in self.stdout + self.stderr, repr(self)
        return self

    def expect_error(self, code, *words):
        """One message that holds all the words."""
        self.expect(code)
        assert self.stderr.count("Error:") == 1, repr(self)
        assert all(word in self.stderr for word in words), repr(self)


class Results:
    """A folder that `--out` filled."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.report = json.loads((self.folder / "conformance.json").read_text())
        self.verdict = self.report["verdict"]
        self.checks = {check["id"]: check for check in self.report["checks"]}
        self.outcomes = {id: check["outcome"] for id, check in self.checks.items()}


class Cli:
    def __init__(self, folder, state, program=(BIN / "dra-conformance",)):
        self.folder, self.state, self.program = folder, state, program
        self.out = folder / "out"
        self._started = []

    def __call__(self, *arguments, timeout=600, **settings):
        return self.finish(self.start(*arguments, **settings), timeout)

    def run(self, *arguments, **settings):
        """`run`, with the results in `self.out`."""
        return self("run", f"--out={self.out}", *arguments, **settings)

    def results(self):
        return Results(self.out)

    def start(self, *arguments, env=None, program=None):
        """In a process group of its own, so that `os.killpg` acts as Ctrl-C in a terminal does."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "ARTIFACTS"))}
        process = subprocess.Popen(
            [*map(str, program or self.program), *map(str, arguments)],
            cwd=self.folder,
            env=inherited | {"DRA_CONFORMANCE_STATE": str(self.state)} | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            # Children would inherit that a background job ignores Ctrl-C, and that nohup ignores SIGHUP.
            preexec_fn=lambda: [signal.signal(one, signal.SIG_DFL) for one in (signal.SIGINT, signal.SIGHUP)],
        )
        self._started.append(process)
        return process

    def finish(self, process, timeout=600):
        stdout, stderr = process.communicate(timeout=timeout)
        return Finished(process.returncode, stdout, stderr)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate()
        if any(self.state.glob("*/backend")):
            self("cluster", "down", "--all")
