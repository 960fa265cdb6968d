"""An image archive that holds only busybox. It is both the workloads' image and the sandbox."""

import re
from pathlib import Path

from dra_conformance.cluster import image_archive
from dra_conformance.cluster.toolchain import cache
from dra_conformance.errors import HarnessError

NAME = "dra-conformance.test/busybox:local"


def archive(busybox: Path) -> Path:
    key = f"workload-image-{cache.sha256_of(busybox)[:12]}"
    return cache.ensure(key, lambda folder: _build(busybox.read_bytes(), folder / "image.tar")) / "image.tar"


def applets(busybox: bytes) -> list[str]:
    """Read from the program's own table, which starts at `[`: one for another system cannot be asked."""
    tables = re.findall(rb"\[\0\[\[\0(?:[\w.-]+\0)+", busybox)
    names = max(tables, key=len, default=b"").decode().split("\0")[:-1]
    if "sh" not in names:
        raise HarnessError("This busybox has no shell.")
    return [name for name in names if name != "busybox"]


def layer(busybox: bytes) -> bytes:
    return image_archive.layer(
        {"bin/busybox": busybox},
        mode=0o755,
        folders={"bin": 0o755, "etc": 0o755, "tmp": 0o1777},
        links={f"bin/{applet}": "busybox" for applet in applets(busybox)},
    )


def _build(busybox: bytes, target: Path) -> None:
    # A sandbox runs the default command, which must block.
    image_archive.write(target, NAME, [layer(busybox)], env=["PATH=/bin"], command=["/bin/sleep", "2147483647"])
