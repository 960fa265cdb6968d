"""Fetching, caching and choosing binaries, against a server on loopback."""

import hashlib
import io
import json
import os
import struct
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from packaging.version import Version

from dra_conformance.cluster.toolchain import cache, conda, debian, kubernetes, pins, programs, releases, runtime
from dra_conformance.errors import HarnessError, UsageError

PROGRAM = b"#!/bin/sh\n" * 100
FILE_NAME = "tool-1.0-0.tar.bz2"


def conda_package():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, content in {"bin/tool": PROGRAM, "info/paths.json": json.dumps({"paths": []}).encode()}.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


PACKAGE = conda_package()
BUNDLES = {"tool": {FILE_NAME: hashlib.sha256(PACKAGE).hexdigest()}}


class Channel(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.server.asked.set()
        self.server.may_answer.wait(60)
        fault = self.server.faults.pop(0) if self.server.faults else None
        self.send_response(fault if isinstance(fault, int) else 200)
        self.send_header("Content-Length", str(len(PACKAGE)))
        self.end_headers()
        self.wfile.write({"cut": PACKAGE[:20], "forged": PACKAGE[::-1]}.get(fault, PACKAGE))

    def log_message(self, *_):
        pass


@pytest.fixture
def channel(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Channel) as server:
        server.requests, server.faults = 0, []
        server.asked, server.may_answer = threading.Event(), threading.Event()
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DRA_CONFORMANCE_CONDA_CHANNEL", f"http://127.0.0.1:{server.server_port}/channel")
        monkeypatch.setenv("DRA_CONFORMANCE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(pins, "conda_bundles", lambda: BUNDLES)
        yield server
        server.may_answer.set()
        server.shutdown()


def fetch():
    return (conda.bundle("tool") / "bin/tool").read_bytes()


def fetch_in_another_process():
    code = f"from {conda.__package__} import conda, pins; pins.conda_bundles = lambda: {BUNDLES}; conda.bundle('tool')"
    return subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True)


def test_a_warm_cache_works_offline(channel):
    fetch()
    channel.shutdown()
    channel.server_close()

    assert (fetch(), channel.requests) == (PROGRAM, 1)


def test_a_cut_download_and_a_server_error_are_tried_again(channel):
    channel.faults = ["cut", 503]

    assert (fetch(), channel.requests) == (PROGRAM, 3)


@pytest.mark.parametrize(("faults", "words"), [(["cut"] * 3, "was cut"), (["forged"], "is pinned"), ([404], "404")])
def test_a_bad_download_leaves_nothing_and_the_next_run_recovers(channel, tmp_path, faults, words):
    channel.faults = list(faults)

    with pytest.raises(HarnessError, match=words):
        fetch()

    assert channel.requests == len(faults)
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".lock"]
    assert fetch() == PROGRAM


def test_a_damaged_entry_is_fetched_again(channel):
    (conda.bundle("tool") / "bin/tool").write_bytes(b"short")

    assert fetch() == PROGRAM


@pytest.mark.parametrize("first_is_killed", [False, True])
def test_two_runs_at_once(channel, first_is_killed):
    channel.may_answer.clear()
    with fetch_in_another_process() as first:
        assert channel.asked.wait(60)
        with fetch_in_another_process() as second:
            assert "Waiting for another run" in second.stderr.readline()
            if first_is_killed:
                first.kill()
            channel.may_answer.set()

            assert second.wait(60) == 0

    assert (fetch(), channel.requests) == (PROGRAM, 2 if first_is_killed else 1)


def test_a_cache_that_cannot_be_written_names_the_way_out(monkeypatch):
    monkeypatch.setenv("DRA_CONFORMANCE_CACHE", f"{os.devnull}/cache")

    with pytest.raises(HarnessError, match="DRA_CONFORMANCE_CACHE"):
        cache.ensure("entry", lambda _: None)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a program that prints the given text on an otherwise empty PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(name, says="", code=0):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{says}'\nexit {code}\n")
        (tmp_path / name).chmod(0o755)

    return write


@pytest.mark.parametrize(
    ("name", "says", "version"),
    [
        ("containerd", "containerd github.com/containerd/containerd/v2 2.0.5", "2.0.5"),
        ("containerd", "containerd github.com/containerd/containerd 1.7.24~ds1 1.7.24~ds1-6", "1.7.24"),
        ("etcd", "etcd Version: 3.4.30\nGo Version: go1.22.2", "3.4.30"),
    ],
)
def test_a_new_enough_program_on_path_is_taken(install, tmp_path, name, says, version):
    for program in (name, *programs.CONTAINERD_COMPANIONS):
        install(program, says)

    assert programs.on_path(name) == programs.Program(tmp_path / name, version)


@pytest.mark.parametrize(
    ("name", "says", "why"),
    [
        ("containerd", "containerd 1.6.20~ds1", "is 1.6.20, and 1.7.0 or later"),
        ("containerd", "containerd 1.7.24", "no ctr beside it"),
        ("etcd", "etcd Version: 3.4.9", "is 3.4.9"),
        ("etcd", "hello", "does not print a version"),
        ("busybox", "BusyBox v1.36.1", "not statically linked"),
    ],
)
def test_a_program_that_will_not_do_is_refused_with_the_reason(install, name, says, why):
    install(name, says)

    assert why in programs.on_path(name)


@pytest.mark.parametrize(("segment", "usable"), [(1, True), (3, False)], ids=["static", "names a loader"])
def test_busybox_must_be_static(install, tmp_path, monkeypatch, segment, usable):
    install("busybox")
    (tmp_path / "busybox").write_bytes(struct.pack("<32sQ14xHH6xI", b"\x7fELF\x02\x01", 64, 56, 1, segment))
    monkeypatch.setattr(programs, "version_of", lambda *_: "1.36.1")

    assert isinstance(programs.on_path("busybox"), programs.Program) == usable


@pytest.mark.parametrize("version", ["1:1.37.0-6+b3", "1.37.1~ds1-2+deb13u1"])
def test_a_debian_point_release_stays_in_its_series(version):
    assert debian.upstream_series(version) == "1.37"


@pytest.mark.parametrize(
    ("asked", "release"),
    [(None, "1.34.3"), ("1.34", "1.34.3"), ("v1.34.0", "1.34.0"), ("1.36", "1.36.8"), ("1.38.1", "1.38.1")],
)
def test_choosing_a_release(asked, release):
    assert kubernetes.choose(asked) == kubernetes.Choice(Version(release))


@pytest.mark.parametrize("asked", ["1.33", "1.33.9", "1.99"])
def test_a_release_that_is_too_old_or_cannot_be_known_is_refused(asked):
    with pytest.raises(UsageError, match=r"Choose 1\.34\.0, "):
        kubernetes.choose(asked)


@pytest.mark.parametrize(
    ("built", "beneath"), [("1.34.1", "1.34.3"), ("1.36.0", "1.36.8"), ("1.99.0", "1.38.0-rc.0"), ("0.0.0", "1.34.3")]
)
def test_a_lone_kubelet_is_laid_over_the_nearest_release_and_alone_gets_its_new_gate(
    install, tmp_path, monkeypatch, built, beneath
):
    install("kubelet", f"v{built} Old=true|false New=true|false")
    (tmp_path / "release").mkdir(parents=True)
    for name in kubernetes.COMPONENTS:
        install(f"release/{name}", "Old=true|false")
    monkeypatch.setattr(releases, "obtain", lambda *_: tmp_path / "release")

    choice = kubernetes.choose(str(tmp_path))

    assert (choice.binaries()["kubelet"], choice.version()) == (tmp_path / "kubelet", beneath)
    gates = kubernetes.gates_by_component({"Old": True, "New": True, "Misspelt": True}, choice)
    assert (set(gates["kubelet"]) - set(gates["kube-apiserver"]), set(gates["kube-apiserver"])) == (
        {"New"},
        {"Old", "Misspelt"},
    )


def test_a_build_that_does_not_run_is_a_usage_error(install, tmp_path):
    install("kubelet", "v1.36.0", code=1)

    with pytest.raises(UsageError, match="built for this machine"):
        kubernetes.choose(str(tmp_path))


def test_a_runc_that_cannot_run_is_refused_before_any_pod_meets_it(tmp_path, monkeypatch):
    runc = tmp_path / "runc"
    runc.write_text("#!/bin/sh\necho 'GLIBC_2.38.1 not found' >&2; exit 1\n")
    runc.chmod(0o755)
    monkeypatch.setattr(runtime, "runc", lambda: runc)

    with pytest.raises(HarnessError, match="does not run on this machine"):
        runtime.working_runc()
