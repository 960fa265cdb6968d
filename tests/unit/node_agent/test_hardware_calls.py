"""The tracer, on a program of the test's own that reaches stand-ins for hardware."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from node_agent.faults.hardware_syscalls import SYSCALLS
from node_agent.faults.local_sockets import is_upkeep
from node_agent.inspect import kernel_files

# Each line of input is a statement. The prctl lets a sibling trace it where Yama is on.
DRIVER = """
import ctypes, errno, fcntl, os, socket, subprocess, sys, termios
from pathlib import Path
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)
enable = Path("sys/bus/pci/devices/0000:3b:00.0/enable")
def daemon():
    client = socket.socket(socket.AF_UNIX)
    client.connect("daemon.sock")
    return client
def links():
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as kernel:
        kernel.send(bytes([32, 0, 0, 0, 18, 0, 1, 3]) + bytes(24))
def mtu():
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, 0x8921, b"lo".ljust(40, bytes(1)))
def helper():
    subprocess.run(["/bin/sh", "-c", f"cat {enable} >/dev/null; echo 2 > {enable}"], check=True)
kept = daemon()
print("ready", flush=True)
for line in sys.stdin:
    try:
        exec(line)
        print("done", flush=True)
    except OSError as error:
        print(errno.errorcode[error.errno], flush=True)
    except subprocess.CalledProcessError as error:
        print(f"exit {error.returncode}", flush=True)
"""


class Bench:
    def __init__(self, stack, folder):
        self._stack, self.enable = stack, folder / "sys/bus/pci/devices/0000:3b:00.0/enable"
        self.enable.parent.mkdir(parents=True)
        self.enable.write_text("0\n")
        daemon = stack.enter_context(socket.socket(socket.AF_UNIX))
        daemon.bind("daemon.sock")
        daemon.listen()
        self.driver = self._start("-c", DRIVER)
        assert self.driver.stdout.readline() == "ready\n"

    def trace(self, action=None, **when):
        self.tracer = self._start("-m", "node_agent.faults.tracer")
        fault = action and {"target": "hardware", "action": action, "when": when}
        print(json.dumps({"pid": self.driver.pid, "fault": fault}), file=self.tracer.stdin)
        assert self.tracer.stdout.readline() == "attached\n"

    def do(self, statement):
        print(statement, file=self.driver.stdin)
        return self.driver.stdout.readline().strip()

    def calls(self):
        self.tracer.terminate()
        return [json.loads(line) for line in self.tracer.stdout]

    def _start(self, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        started = self._stack.enter_context(subprocess.Popen([sys.executable, *arguments], **pipes))
        self._stack.callback(started.kill)
        return started


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield Bench(stack, tmp_path)


@pytest.mark.parametrize(
    ("statement", "steps", "error"),
    [
        ("enable.read_text()", [("open", "devices/*/enable", False)], "EIO"),
        ("enable.write_bytes(b'1')", [("open", "devices/*/enable", False), ("write", "devices/*/enable", True)], "EIO"),
        ("links()", [("netlink", "RTM_GETLINK dump", False)], "EIO"),
        ("mtu()", [("ioctl 0x8921", "a socket", False)], "EIO"),
        ("os.mkfifo('node-7')", [("mknod", "node-*", True)], "EIO"),
        ("daemon()", [("connect", "daemon.sock", False)], "ECONNREFUSED"),
        ("kept.send(b'reset')", [("send", "daemon.sock", True)], "ECONNRESET"),
        ("helper()", [("exec", "/bin/sh", True), ("write", "devices/*/enable", True)], "exit 1"),
    ],
)
def test_each_kind_of_call_is_listed_and_can_fail(bench, statement, steps, error):
    bench.trace()
    assert bench.do(statement) == "done"
    calls = bench.calls()
    assert [(call["target"], call["syscall"], call["changes"]) for call in calls] == [
        ("hardware", syscall, changes) for syscall, _, changes in steps
    ]
    assert all(call["place"].endswith(place) for call, (_, place, _) in zip(calls, steps, strict=True))
    assert not any(call["reaches_machine"] for call in calls)

    bench.trace("fail", occurrence=1)

    assert bench.do(statement) == error


def test_what_libraries_do_for_themselves_is_no_hardware_call(bench):
    bench.trace()

    for statement in (
        "os.isatty(0); os.set_blocking(0, True); os.cpu_count()",
        "open('/dev/null', 'w').write('x'); open('/dev/urandom', 'rb').read(1)",
        "open('/proc/sys/net/core/somaxconn').read()",
        "one, other = socket.socketpair(); one.send(b'x')",
    ):
        assert bench.do(statement) == "done"

    assert bench.calls() == []


def test_a_reply_to_a_client_is_no_request_to_a_daemon(bench):
    bench.do("server = socket.create_server(('127.0.0.1', 0)); client = socket.create_connection(server.getsockname())")
    bench.do("served = server.accept()[0]")
    bench.trace()

    assert bench.do("served.send(b'reply'); client.send(b'request')") == "done"

    assert [(call["syscall"], call["place"]) for call in bench.calls()] == [("send", "localhost:*")]


def test_a_file_that_stands_in_for_sysfs_keeps_its_value_when_a_write_fails(bench):
    bench.trace("fail", occurrence=2)

    # As text, the write is repeated when the file is closed.
    assert bench.do("with enable.open('w') as file: print(1, file=file)") == "EIO"

    assert bench.enable.read_text() == "0\n"


def test_a_helper_that_fails_has_done_nothing(bench):
    bench.trace("fail", name="exec /bin/sh")

    assert bench.do("helper()") == "exit 1"

    assert bench.enable.read_text() == "0\n"


@pytest.mark.parametrize(("statement", "step", "value"), [("enable.write_bytes(b'1')", 2, "1"), ("helper()", 1, "2\n")])
def test_a_kill_comes_after_the_call(bench, statement, step, value):
    bench.trace("kill", occurrence=step)

    assert bench.do(statement) == ""

    assert (bench.driver.wait(), bench.enable.read_text()) == (-signal.SIGKILL, value)


def test_a_kill_after_a_helper_that_stays_comes_at_the_drivers_next_step(bench):
    bench.trace("kill", name="exec /bin/sh")

    assert bench.do("subprocess.Popen(['/bin/sh', '-c', 'exec >&-; read line']); enable.write_bytes(b'1')") == ""

    assert bench.enable.read_text() == "0\n"


def test_a_helper_is_listed_before_the_step_that_follows_its_start(bench):
    bench.trace()

    assert bench.do("for _ in range(100): os.posix_spawn('/bin/true', ['true'], {}); mtu(); os.wait()") == "done"

    assert [call["syscall"] for call in bench.calls()] == ["exec", "ioctl 0x8921"] * 100


def test_a_driver_that_replaces_itself_from_a_thread_runs_on(bench):
    bench.trace()
    program = "open('sys/bus/pci/devices/0000:3b:00.0/enable', 'w').write('1'); print('replaced')"
    arguments = (sys.executable, ["python", "-c", program])

    said = bench.do(
        f"import threading; one = threading.Thread(target=os.execv, args={arguments}); one.start(); one.join()"
    )

    assert said == "replaced"


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_the_driver_runs_on_beside_a_stalled_helper_and_is_seen_to_end_it(bench, ending):
    bench.trace("stall", name="exec /bin/sh")
    assert bench.do("started = subprocess.Popen(['/bin/sh', '-c', f'echo 2 > {enable}'])") == "done"
    assert json.loads(bench.tracer.stdout.readline())["disturbed"]

    bench.do(f"started.{ending}()")
    print(0, file=bench.tracer.stdin)
    bench.do("started.wait()")

    assert [call["cut_short"] for call in bench.calls()] == [True]
    assert bench.enable.read_text() == "0\n"


@pytest.mark.parametrize(
    ("path", "is_hardware"),
    [
        ("/sys/class/net/eth0/mtu", True),
        ("/host/sys/bus/pci/drivers/vfio-pci/bind", True),
        ("/tmp/test-123/sysfs/devices/pci0000:00/0000:00:02.0/driver_override", True),
        ("/tmp/tree/bus/pci/drivers_probe", True),
        ("/proc/sys/net/ipv4/ip_forward", True),
        ("/dev/accel0", True),
        ("/sys/fs/cgroup/cpu.max", False),
        ("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", False),
        ("/dev/shm/state", False),
        ("/dev/termination-log", False),
        ("/home/dev/driver/checkpoint.json", False),
        ("/var/lib/kubelet/plugins/a.example.com/devices/gpu-0", False),
    ],
)
def test_which_files_are_hardware(tmp_path, path, is_hardware):
    assert kernel_files.is_hardware(path, str(tmp_path / "absent")) == is_hardware


def test_only_the_kernels_own_files_reach_the_machine(tmp_path):
    def reaches(path, changes=True):
        return kernel_files.reaches_machine("self", path, path, changes=changes)

    (fake := tmp_path / "enable").touch()

    assert reaches("/proc/sys/vm/swappiness")
    assert not reaches("/proc/sys/vm/swappiness", changes=False)
    assert not any(map(reaches, ["/proc/sys/net/ipv4/ip_forward", "/dev/null", str(fake)]))


@given(st.lists(st.tuples(st.sampled_from([0, 1, 4, 6, 8]), st.binary(max_size=20)), min_size=1, max_size=4))
def test_what_grpc_sends_by_itself_is_no_request(frames):
    content = b"".join(len(body).to_bytes(3, "big") + bytes([kind]) + bytes(5) + body for kind, body in frames)

    assert is_upkeep(content) == all(kind > 1 for kind, _ in frames)
    assert not is_upkeep(content + b"x")


def test_no_two_system_calls_have_one_number():
    for numbers in ([one[0] for one in SYSCALLS], [one[1] for one in SYSCALLS if one[1] is not None]):
        assert len(set(numbers)) == len(numbers)
