"""An image archive that holds only busybox. It is both the workloads' image and the sandbox."""

import hashlib
import io
import json
import subprocess
import tarfile
from pathlib import Path

from dra_conformance.cluster.toolchain import cache, pins

NAME = "dra-conformance.test/busybox:local"


def archive(busybox: Path) -> Path:
    key = f"workload-image-{hashlib.sha256(busybox.read_bytes()).hexdigest()[:12]}"
    return cache.ensure(key, lambda folder: _build(busybox, folder / "image.tar")) / "image.tar"


def _build(busybox: Path, target: Path) -> None:
    layer = _layer(busybox)
    config = {
        "architecture": pins.go_architecture(),
        "os": "linux",
        # A sandbox runs the default command, which must block.
        "config": {"Env": ["PATH=/bin"], "Cmd": ["/bin/sleep", "2147483647"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [NAME], "Layers": ["layer.tar"]}]
    with tarfile.open(target, "w") as image:
        _add_file(image, "layer.tar", layer)
        _add_file(image, "config.json", json.dumps(config).encode())
        _add_file(image, "manifest.json", json.dumps(manifest).encode())


def _layer(busybox: Path) -> bytes:
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as layer:
        for name, mode in (("bin", 0o755), ("etc", 0o755), ("tmp", 0o1777)):
            folder = tarfile.TarInfo(name)
            folder.type, folder.mode = tarfile.DIRTYPE, mode
            layer.addfile(folder)
        _add_file(layer, "bin/busybox", busybox.read_bytes())
        for applet in sorted(set(applets) - {"busybox"}):
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            layer.addfile(link)
    return content.getvalue()


def _add_file(tar: tarfile.TarFile, name: str, content: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), 0o755
    tar.addfile(entry, io.BytesIO(content))
