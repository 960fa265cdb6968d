"""The tracer, on a program of the test's own that saves a file as a driver does."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from node_agent.faults.file_syscalls import SYSCALLS, pattern_of

# Each line of input is one save, in a new thread. The prctl lets a sibling trace it where Yama is on.
SAVER = """
import ctypes, errno, os, sys, threading
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)
def save():
    try:
        with open("driver.log", "a") as log:
            log.write("saving")
        with open("draft-123", "wb", buffering=0) as draft:
            draft.write(b"state")
        os.rename("draft-123", "checkpoint")
        print("saved", flush=True)
    except OSError as error:
        print(errno.errorcode[error.errno], flush=True)
print("ready", flush=True)
for _ in sys.stdin:
    threading.Thread(target=save).start()
"""


@contextmanager
def process(*arguments, **settings):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, *arguments], **pipes, **settings) as started:
        try:
            yield started
        finally:
            started.kill()


@pytest.fixture
def saver(tmp_path):
    with process("-c", SAVER, cwd=tmp_path) as started:
        assert started.stdout.readline() == "ready\n"
        yield started


@contextmanager
def tracing(saver, action=None, **when):
    fault = action and {"target": "file", "action": action, "when": when}
    with process("-m", "node_agent.faults.tracer") as tracer:
        print(json.dumps({"pid": saver.pid, "fault": fault}), file=tracer.stdin)
        assert tracer.stdout.readline() == "attached\n"
        yield tracer


def save(saver):
    print(file=saver.stdin)
    return saver.stdout.readline().strip()


def operations(tracer, count):
    return [json.loads(tracer.stdout.readline()) for _ in range(count)]


def test_it_lists_what_changes_files_and_leaves_out_logs_and_pipes(saver, tmp_path):
    with tracing(saver) as tracer:
        assert save(saver) == "saved"

        opened, written, renamed = operations(tracer, 3)

    assert (opened["syscall"], opened["path"]) == ("openat", f"{tmp_path}/draft-123")
    assert (written["syscall"], written["succeeded"]) == ("write", True)
    assert (renamed["source"], renamed["path"]) == (f"{tmp_path}/draft-123", f"{tmp_path}/checkpoint")


@pytest.mark.parametrize("step", [1, 2, 3])
def test_a_failed_operation_does_not_happen_and_only_that_one_fails(saver, tmp_path, step):
    with tracing(saver, action="fail", occurrence=step):
        assert save(saver) == "ENOSPC"
        assert not (tmp_path / "checkpoint").exists()
        assert save(saver) == "saved"


def test_a_lasting_fault_ends_with_the_tracer(saver, tmp_path):
    with tracing(saver, action="fail", name=f"write {pattern_of(str(tmp_path))}", lasting=True) as tracer:
        assert [save(saver), save(saver)] == ["ENOSPC", "ENOSPC"]

        tracer.terminate()
        tracer.wait()

    assert save(saver) == "saved"


def test_a_kill_comes_before_the_operation(saver, tmp_path):
    with tracing(saver, action="kill", occurrence=3):
        assert save(saver) == ""

    assert saver.wait() == -signal.SIGKILL
    assert (tmp_path / "draft-123").read_text() == "state"
    assert not (tmp_path / "checkpoint").exists()


@pytest.mark.parametrize("ending", ["asked for", "the tracer dies"])
def test_a_stalled_thread_goes_on(saver, tmp_path, ending):
    with tracing(saver, action="stall", occurrence=3) as tracer:
        print(file=saver.stdin)
        assert operations(tracer, 3)[-1]["disturbed"]
        assert not (tmp_path / "checkpoint").exists()

        if ending == "asked for":
            print(0, file=tracer.stdin)
        else:
            tracer.kill()

        assert saver.stdout.readline() == "saved\n"


def test_no_two_system_calls_have_one_number():
    for numbers in ([one.x86_64 for one in SYSCALLS], [one.arm64 for one in SYSCALLS if one.arm64 is not None]):
        assert len(set(numbers)) == len(numbers)
