"""A server on loopback that stands for the sites where projects publish their releases."""

import hashlib
import io
import tarfile
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from dra_conformance.cluster.toolchain import pins, releases


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, monkeypatch):
    """Every project's mirror is the folder, and there is no Debian mirror."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for project in vars(releases).values():
            if isinstance(project, releases.Project):
                monkeypatch.setenv(project.mirror_variable, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("DRA_CONFORMANCE_DEBIAN_MIRROR", "none")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def checksum_line(file):
    return f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"


def publish_archive(file, members, checksum_suffix=".sha256sum"):
    file.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(file, "w:gz", compresslevel=0) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    if checksum_suffix:
        file.with_name(file.name + checksum_suffix).write_text(checksum_line(file))
    return file


def publish_node_programs(site, content_of, monkeypatch):
    """The programs of a node, laid out as their makers do. This process alone accepts that busybox."""
    architecture, containerd, etcd = pins.go_architecture(), pins.release("containerd"), pins.release("etcd")
    members = {f"bin/{name}": content_of(name) for name in releases.CONTAINERD.programs}
    publish_archive(site / f"v{containerd}/containerd-static-{containerd}-linux-{architecture}.tar.gz", members)

    name = f"etcd-v{etcd}-linux-{architecture}"
    archive = publish_archive(site / f"v{etcd}/{name}.tar.gz", {f"{name}/etcd": content_of("etcd")}, None)
    others = f"{'0' * 64}  etcd-v{etcd}-darwin-amd64.zip\n" * 20
    archive.with_name("SHA256SUMS").write_text(others + checksum_line(archive) + others)

    runc, cni = site / f"v{pins.release('runc')}/runc.{architecture}", pins.release("cni")
    runc.parent.mkdir()
    runc.write_bytes(content_of("runc"))
    signed = f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{others}{checksum_line(runc)}-----BEGIN"
    runc.with_name("runc.sha256sum").write_text(signed)
    plugins = {f"./{name}": content_of(name) for name in releases.CNI.programs}
    publish_archive(site / f"v{cni}/cni-plugins-linux-{architecture}-v{cni}.tgz", plugins, ".sha256")

    busybox = site / f"{pins.release('busybox')}-x86_64-linux-musl/busybox"
    busybox.parent.mkdir()
    busybox.write_bytes(content_of("busybox"))
    source_of = pins.official_source
    repinned = replace(source_of("busybox"), sha256={architecture: checksum_line(busybox)[:64]})
    monkeypatch.setattr(pins, "official_source", lambda name: repinned if name == "busybox" else source_of(name))
    return busybox
