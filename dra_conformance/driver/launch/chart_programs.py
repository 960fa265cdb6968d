"""What a chart's containers run, and where a checkout has it: the `binaries` that `init` writes."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath

from dra_conformance.driver.launch import binary_images, image_layout, shell
from dra_conformance.driver.launch.container_commands import ContainerCommands
from dra_conformance.driver.launch.shell import Call
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads import pod_templates

_BUILD_FOLDERS = ("bin", ".", "build", "out", "dist")
_NOT_SEARCHED = ("vendor", "node_modules", "third_party", "testdata")
# Outside a repository, the search starts in the current folder, which may be a whole home.
_MOST_FOLDERS = 2000
_IN_BUSYBOX = """
    ash awk base64 basename busybox cat chgrp chmod chown chroot cmp cp cut date dd df diff dirname dmesg du egrep env
    expr fgrep find getopt grep gunzip gzip head hostname id insmod install ionice ip killall ln ls lsmod md5sum mkdir
    mkfifo mknod mktemp modprobe mount mv nc netstat nproc nsenter od pidof ping ps readlink realpath rm rmdir rmmod sed
    seq setsid sh sha256sum sleep sort stat sync sysctl tail tar taskset tee time timeout touch tr umount uname uniq
    wc wget which whoami xargs yes
"""
# A distribution has these, and nobody builds them with a driver.
_IN_DISTRIBUTIONS = "curl ethtool flock jq ldconfig lspci mountpoint nice nohup openssl pgrep pkill udevadm yq"


class Checkout:
    def __init__(self, root: Path) -> None:
        self._root = root

    def program(self, name: str) -> Path | None:
        places = (Path(top, folder, name) for top in (".", self._root) for folder in _BUILD_FOLDERS)
        return next((place for place in places if place.is_file() and os.access(place, os.X_OK)), None)

    def script(self, word: str) -> Path | None:
        """By its name, the nearest to the top. Without a suffix, it must start with `#!`."""
        for file in self._files.get(PurePosixPath(word).name, []):
            with file.open("rb") as opened:
                if file.suffix in (".sh", ".bash", ".py") or shell.interpreter_of(opened.read(256)):
                    return file
        return None

    def text_of(self, word: str) -> bytes | None:
        return script.read_bytes() if not _is_in_busybox(word) and (script := self.script(word)) else None

    @cached_property
    def _files(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        folders = [self._root]
        # The list grows as it is read, so the folders near the top come first.
        for folder in islice(folders, _MOST_FOLDERS):
            with suppress(OSError):
                for path in sorted(folder.iterdir()):
                    if path.is_file() and os.access(path, os.R_OK):
                        found.setdefault(path.name, []).append(path)
                    elif path.is_dir() and not (path.is_symlink() or path.name[0] == "." or path.name in _NOT_SEARCHED):
                        folders.append(path)
        return found


@dataclass
class ImageNeeds:
    # By name, the file of each program, script and shell. None if the checkout lacks it.
    files: dict[str, Path | None] = field(default_factory=dict)
    # What busybox lacks, and is no part of the driver.
    tools: list[str] = field(default_factory=list)

    def add(self, call: Call, checkout: Checkout, *, is_in_image_script: bool) -> None:
        name = PurePosixPath(call.word).name
        if _is_in_busybox(name) or name in self.tools or name in self.files:
            return
        if shell.is_shell(name):
            found = shutil.which(name, path="/bin:/usr/bin")
            self.files[name] = Path(found) if found else None
        elif image_layout.is_interpreter(name) or shell.is_wrapper(name) or name in _IN_DISTRIBUTIONS.split():
            self.tools.append(name)
        elif file := checkout.program(name) or checkout.script(name):
            self.files[name] = file
        elif call.is_copied and PurePosixPath(call.word).parent.name not in ("bin", "sbin"):
            return
        elif is_in_image_script and not call.is_exec:
            # Such a script also tries what only some nodes have.
            self.tools.append(name)
        else:
            self.files[name] = None


def needs_by_image(specs: list[Object], bodies: list[Object], checkout: Checkout) -> dict[str, ImageNeeds]:
    """Without tags. The first file of each is what the first of its containers runs."""
    found: dict[str, ImageNeeds] = {}
    for spec in specs:
        main = spec.get("containers") or []
        for container in sorted(pod_templates.containers_of(spec), key=lambda one: one not in main):
            if not (repository := binary_images.split_name(container.get("image") or "")[0]):
                continue
            needs, commands = found.setdefault(repository, ImageNeeds()), ContainerCommands(container, spec, bodies)
            every = [
                commands.own_command([]) or [PurePosixPath(repository).name],
                *commands.probes_and_hooks().values(),
            ]
            for call in (call for command in every for call in commands.calls(command, checkout.text_of)):
                is_in_image_script = call.within is not None and not commands.is_mounted(call.within)
                needs.add(call, checkout, is_in_image_script=is_in_image_script)
    for needs in found.values():
        needs.files = dict(sorted(needs.files.items(), key=lambda entry: shell.is_shell(entry[0])))
    return found


def _is_in_busybox(word: str) -> bool:
    return PurePosixPath(word).name in _IN_BUSYBOX.split()
