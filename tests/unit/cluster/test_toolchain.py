"""Fetching, caching and choosing binaries, against a server on loopback."""

import hashlib
import io
import json
import os
import ssl
import struct
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import certifi
import pytest
from packaging.version import Version

from dra_conformance.cluster.pki import Authority
from dra_conformance.cluster.toolchain import cache, conda, debian, download, kubernetes, node_parts, pins, releases
from dra_conformance.cluster.toolchain.programs import is_static
from dra_conformance.errors import HarnessError, UsageError

PROGRAM = b"#!/bin/sh\n" * 100
FILE_NAME = "tool-1.0-0.tar.bz2"


def conda_package():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, content in {"bin/tool": PROGRAM, "info/paths.json": json.dumps({"paths": []}).encode()}.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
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
        self.send_header("Retry-After", "0")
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


@pytest.mark.parametrize("faults", [["cut", 503], [429, 429]])
def test_a_cut_download_a_server_error_and_throttling_are_tried_again(channel, faults):
    channel.faults = faults

    assert (fetch(), channel.requests) == (PROGRAM, 3)


def test_certifis_authorities_are_trusted_beside_the_systems(channel, tmp_path, monkeypatch):
    (tmp_path / "pki").mkdir()
    authority = Authority(tmp_path / "pki")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.issue("site", "site", hosts=("127.0.0.1",)))
    channel.get_request = lambda: ((found := channel.socket.accept()) and tls.wrap_socket(found[0], True), found[1])
    monkeypatch.setenv("DRA_CONFORMANCE_CONDA_CHANNEL", f"https://127.0.0.1:{channel.server_port}/channel")
    monkeypatch.setattr(download, "_tls", download._tls.__wrapped__)
    with pytest.raises(HarnessError, match="CERTIFICATE_VERIFY_FAILED"):
        fetch()

    monkeypatch.setattr(certifi, "where", lambda: str(authority.certificate))

    assert fetch() == PROGRAM


@pytest.mark.parametrize(("faults", "words"), [(["cut"] * 3, "was cut"), (["forged"], "is pinned"), ([404], "404")])
def test_a_bad_download_leaves_nothing_and_the_next_run_recovers(channel, tmp_path, faults, words):
    channel.faults = list(faults)

    with pytest.raises(HarnessError, match=words):
        fetch()

    assert channel.requests == len(faults)
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".lock"]
    assert fetch() == PROGRAM


@pytest.mark.parametrize("content", [b"short", bytes(len(PROGRAM))], ids=["cut", "overwritten"])
def test_a_damaged_entry_is_named_and_fetched_again(channel, capsys, content):
    (conda.bundle("tool") / "bin/tool").write_bytes(content)

    assert fetch() == PROGRAM
    assert "is damaged, and is fetched again" in capsys.readouterr().err


def test_an_entry_that_was_only_copied_is_kept(channel):
    os.utime(conda.bundle("tool") / "bin/tool", (1, 1))

    assert (fetch(), channel.requests) == (PROGRAM, 1)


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
    ("project", "says", "version"),
    [
        (releases.CONTAINERD, "containerd github.com/containerd/containerd/v2 2.0.5", "2.0.5"),
        (releases.CONTAINERD, "containerd github.com/containerd/containerd 1.7.24~ds1 1.7.24~ds1-6", "1.7.24"),
        (releases.ETCD, "etcd Version: 3.4.30\nGo Version: go1.22.2", "3.4.30"),
        (releases.CNI, "CNI ptp plugin v1.9.1\nCNI protocol versions supported: 0.1.0", "1.9.1"),
        (releases.CNI, "CNI ptp plugin version unknown\nCNI protocol versions supported: 0.1.0", ""),
    ],
)
def test_a_program_is_taken_when_it_is_named_and_not_for_being_on_path(
    install, tmp_path, monkeypatch, project, says, version
):
    for program in project.programs:
        install(program, says)
    assert node_parts.named(project) is None

    for value in (tmp_path, tmp_path / project.programs[0]):
        monkeypatch.setenv(project.variable, str(value))
        assert node_parts.for_this_machine([project]) == {project: node_parts.NodePart(tmp_path, version)}


@pytest.mark.parametrize(
    ("project", "says", "why"),
    [
        (releases.CONTAINERD, "containerd 1.7.24", "has no ctr and no containerd-shim"),
        (releases.ETCD, "etcd Version: 3.4.9", "is 3.4.9, and 3.4.23 or later"),
        (releases.ETCD, "hello", "does not run on this machine"),
        (releases.BUSYBOX, "BusyBox v1.36.1", "not statically linked"),
    ],
)
def test_a_named_program_that_will_not_do_is_refused_and_not_replaced(
    install, tmp_path, monkeypatch, project, says, why
):
    install(project.name, says)
    monkeypatch.setenv(project.variable, str(tmp_path))

    with pytest.raises(UsageError, match=f"{project.variable} cannot be used: .*{why}"):
        node_parts.for_this_machine([project])


@pytest.mark.parametrize(("segment", "usable"), [(1, True), (3, False)], ids=["static", "names a loader"])
def test_a_static_program_is_told_from_a_dynamic_one(tmp_path, segment, usable):
    (tmp_path / "busybox").write_bytes(struct.pack("<32sQ14xHH6xI", b"\x7fELF\x02\x01", 64, 56, 1, segment))

    assert is_static(tmp_path / "busybox") == usable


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
    for name in releases.COMPONENTS:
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
    monkeypatch.setattr(node_parts, "obtain", lambda _: [tmp_path])

    with pytest.raises(HarnessError, match="does not run on this machine"):
        node_parts.for_this_machine([releases.RUNC])
