"""An emulated machine with cgroup v2 and no network, whose files are this machine's under a few Debian packages."""

import hashlib
import lzma
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from dra_conformance.cluster.kind import packages
from dra_conformance.cluster.toolchain import cache, debian

HERE = Path(__file__).resolve().parent
SUITE = "trixie"
EMULATOR = ["qemu-system-x86"]
SYSTEM = ["busybox-static", "kmod", "linux-image-amd64", "sudo", "systemd"]
PODMAN = ["aardvark-dns", "crun", "dbus-user-session", "nftables", "passt", "podman", "uidmap"]
# What it takes to mount the root. The kernel asks for the others as it needs them.
FIRST_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
# Emulated clock chips are slow to read, and code at a random address is translated anew for each process.
FASTER = "tsc=reliable clocksource=tsc norandmaps nokaslr mitigations=off init_on_alloc=0"
# Told that its processor ticks at 10 GHz, the guest has a clock that runs three to four times too slow. The API server,
# kubeadm and kind have time limits that no flag moves, and that an emulated processor would otherwise miss.
SLOW_CLOCK = "tsc_early_khz=10000000"
BOOT_SECONDS = 3600


def unpacked(names: list[str]) -> Path:
    """The packages and all that they depend on, in the cache. Nothing is installed."""

    def unpack(target: Path) -> None:
        print(f"Fetching the Debian packages {', '.join(names)}", file=sys.stderr)
        debian.unpack_with_dependencies(names, SUITE, target)
        for entry in target.iterdir():
            # The guest sees the rest of this machine's root, in which /lib and /var/run are links.
            if entry.name not in ("boot", "etc", "usr"):
                entry.unlink() if entry.is_symlink() else shutil.rmtree(entry)
        for program in (target / "usr/bin").iterdir():
            # The guest sets the setuid bit on its own copy.
            if not program.is_symlink():
                program.chmod(0o755)
        for modules in target.glob("usr/lib/modules/*"):
            depmod = packages.command_in(target, "usr/sbin/depmod")
            subprocess.run([*depmod, f"--basedir={target}/usr", modules.name], check=True)

    listed = hashlib.sha256(" ".join(names).encode()).hexdigest()[:8]
    return cache.ensure(f"guest-packages-{SUITE}-{listed}", unpack)


def first_modules(system: Path) -> list[Path]:
    """In loading order. One that is built in has no file."""
    (folder,) = system.glob("usr/lib/modules/*")
    needs = dict(line.split(":") for line in (folder / "modules.dep").read_text().splitlines())
    wanted = [file for name in FIRST_MODULES for file in needs if Path(file).name == f"{name}.ko.xz"]
    return list(dict.fromkeys(folder / one for file in wanted for one in [*reversed(needs[file].split()), file]))


def build_initrd(folder: Path, system: Path, settings: dict[str, str]) -> Path:
    tree, busybox = folder / "tree", system / "usr/bin/busybox"
    (tree / "modules").mkdir(parents=True)
    for number, module in enumerate(first_modules(system)):
        (tree / f"modules/{number:02}-{module.stem}").write_bytes(lzma.decompress(module.read_bytes()))
    shutil.copy(busybox, tree / "busybox")
    for name in ("init", "guest.sh"):
        Path(shutil.copy(HERE / name, tree)).chmod(0o755)
    (tree / "settings").write_text("".join(f"export {name}={shlex.quote(text)}\n" for name, text in settings.items()))
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    (folder / "initrd").write_bytes(
        subprocess.check_output([busybox, "cpio", "-o", "-H", "newc"], input=names.encode(), cwd=tree)
    )
    return folder / "initrd"


def boot(settings: dict[str, str], out: Path) -> None:
    """Runs guest.sh with these variables, until it powers the machine off. It can write to `out` alone."""
    emulator, system = unpacked(EMULATOR), unpacked([*SYSTEM, *PODMAN])
    with tempfile.TemporaryDirectory() as folder:
        machine: list[tuple[str, str | Path]] = [
            ("-accel", "tcg,thread=multi"),
            # Go hashes and encrypts with these instructions, which cost QEMU less than Go's own fallback.
            ("-cpu", "Westmere,+avx,+xsave,+sha-ni"),
            ("-smp", "2"),
            ("-m", "8G"),
            ("-nic", "none"),
            ("-display", "none"),
            ("-serial", "stdio"),
            ("-L", emulator / "usr/share/qemu"),
            ("-L", emulator / "usr/share/seabios"),
            ("-kernel", next(system.glob("boot/vmlinuz-*"))),
            ("-initrd", build_initrd(Path(folder), system, settings)),
            ("-append", f"console=ttyS0 quiet loglevel=1 panic=-1 cgroup_no_v1=all {FASTER} {SLOW_CLOCK}"),
            ("-virtfs", f"{_share('host', Path('/'))},readonly=on"),
            ("-virtfs", f"{_share('packages', system)},readonly=on"),
            ("-virtfs", _share("out", out)),
        ]
        qemu = [*packages.command_in(emulator, "usr/bin/qemu-system-x86_64"), "-nodefaults", "-no-reboot"]
        arguments = [word for pair in machine for word in pair]
        subprocess.run([*qemu, *arguments], stdin=subprocess.DEVNULL, check=True, timeout=BOOT_SECONDS)


def _share(tag: str, folder: Path) -> str:
    return f"local,security_model=none,multidevs=remap,mount_tag={tag},path={str(folder).replace(',', ',,')}"
