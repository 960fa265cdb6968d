"""An image archive that holds only busybox. It is both the workloads' image and the sandbox."""

import hashlib
import subprocess
from pathlib import Path

from dra_conformance.cluster import image_archive
from dra_conformance.cluster.toolchain import cache

NAME = "dra-conformance.test/busybox:local"


def archive(busybox: Path) -> Path:
    key = f"workload-image-{hashlib.sha256(busybox.read_bytes()).hexdigest()[:12]}"
    return cache.ensure(key, lambda folder: _build(busybox, folder / "image.tar")) / "image.tar"


def _build(busybox: Path, target: Path) -> None:
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    layer = image_archive.layer(
        {"bin/busybox": busybox.read_bytes()},
        mode=0o755,
        folders={"bin": 0o755, "etc": 0o755, "tmp": 0o1777},
        links={f"bin/{applet}": "busybox" for applet in sorted(set(applets) - {"busybox"})},
    )
    # A sandbox runs the default command, which must block.
    image_archive.write(target, NAME, [layer], env=["PATH=/bin"], command=["/bin/sleep", "2147483647"])
