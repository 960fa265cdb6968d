"""Runs real checks on cgroup v2: boots this machine's own files under QEMU, once for each place a caller can be in."""

import json
import lzma
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dra_conformance.cluster.native.backend import NativeBackend
from dra_conformance.cluster.options import ClusterOptions
from dra_conformance.cluster.toolchain import cache, programs
from dra_conformance.paths import cache_dir

HERE = Path(__file__).resolve().parent
OUT = HERE.parents[1] / "reports/runs/cgroup-v2"
# ACCT-012 pins containers to cores, and ADM-009 reboots a node.
SITUATIONS = {"root": ["ACCT-012"], "container": ["ACCT-012"], "systemd": ["ACCT-012", "ADM-009"]}
MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay", "veth", "bridge")
# Emulated clock chips are slow to read, and code at a random address is translated anew for each process.
FASTER = "tsc=reliable clocksource=tsc norandmaps nokaslr mitigations=off init_on_alloc=0"
TIMEOUT_SCALE = 10
BOOT_SECONDS = 3600


def install_tools() -> None:
    wanted = {"qemu-system-x86": shutil.which("qemu-system-x86_64"), "systemd": shutil.which("systemd-run")}
    if missing := [package for package, found in wanted.items() if not found]:
        apt("update")
        apt("install", "--yes", "--no-install-recommends", *missing)


def apt(*arguments: str) -> None:
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    subprocess.run([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", *arguments], check=True)


def unpack(package: str, folder: Path | str) -> None:
    subprocess.run(["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", package], cwd=folder, check=True)
    (archive,) = Path(folder).glob("*.deb")
    subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)
    archive.unlink()


def fetch_sudo(target: Path) -> None:
    apt("update")
    unpack("sudo", target)
    shutil.rmtree(target / "usr/share")
    # The guest sets the bit on its own copy.
    (target / "usr/bin/sudo").chmod(0o755)


def fetch_kernel(target: Path) -> None:
    """Debian's kernel, unpacked and not installed, with the modules that the guest needs in loading order."""
    apt("update")
    depends = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
    package = re.findall(r"Depends: (linux-image-\S+)", depends)[0]
    with tempfile.TemporaryDirectory() as folder:
        unpack(package, folder)
        shutil.copy(next(Path(folder).glob("boot/vmlinuz-*")), target / "vmlinuz")
        files = {file.name.partition(".")[0].replace("-", "_"): file for file in Path(folder).rglob("*.ko*")}
        ordered: dict[str, bytes] = {}

        def add(name: str) -> None:
            # A module with no file is built in.
            if name in files and name not in ordered:
                code = files[name].read_bytes()
                code = lzma.decompress(code) if files[name].suffix == ".xz" else code
                for needed in re.findall(rb"\0depends=([\w,-]*)", code)[0].decode().split(","):
                    add(needed.replace("-", "_"))
                ordered[name] = code

        for name in MODULES:
            add(name)
    (target / "modules").mkdir()
    for number, (name, code) in enumerate(ordered.items()):
        (target / f"modules/{number:02}-{name}.ko").write_bytes(code)


def build_initrd(folder: Path, kernel: Path, situation: str) -> Path:
    tree, busybox = folder / "tree", programs.find_all()["busybox"].path
    shutil.copytree(kernel / "modules", tree / "modules")
    shutil.copy(busybox, tree / "busybox")
    for name in ("init", "guest.sh"):
        Path(shutil.copy(HERE / name, tree)).chmod(0o755)
    run = [sys.executable, "-m", "dra_conformance", "run", *SITUATIONS[situation], "--backend=native", "--workers=0"]
    needed = [path.resolve() for path in (HERE, cache_dir(), Path(sys.prefix), Path(sys.base_prefix))]
    settings = {
        "SITUATION": situation,
        "RUN": shlex.join([*run, f"--timeout-scale={TIMEOUT_SCALE}", "--out=/tmp/guest-report"]),
        "SUDO_PACKAGE": str(cache.ensure("guest-sudo", fetch_sudo)),
        "NEEDED_FOLDERS": "\n".join({str(folder) for path in needed for folder in (path, *path.parents)}),
        "DRA_CONFORMANCE_CACHE": str(cache_dir()),
        "DRA_CONFORMANCE_STATE": "/tmp/dra-conformance-guest",
        "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin",
    }
    (tree / "settings").write_text("".join(f"export {name}={shlex.quote(text)}\n" for name, text in settings.items()))
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    (folder / "initrd").write_bytes(
        subprocess.check_output([busybox, "cpio", "-o", "-H", "newc"], input=names.encode(), cwd=tree)
    )
    return folder / "initrd"


def boot(kernel: Path, situation: str, out: Path) -> None:
    share = "local,security_model=none,multidevs=remap"
    with tempfile.TemporaryDirectory() as folder:
        machine = [
            ("-accel", "tcg,thread=multi"),
            ("-cpu", "Nehalem"),
            ("-smp", "2"),
            ("-m", "4G"),
            ("-nic", "none"),
            ("-display", "none"),
            ("-serial", "stdio"),
            ("-kernel", kernel / "vmlinuz"),
            ("-initrd", build_initrd(Path(folder), kernel, situation)),
            ("-append", f"console=ttyS0 quiet loglevel=1 panic=-1 cgroup_no_v1=all {FASTER}"),
            ("-virtfs", f"{share},mount_tag=host,path=/,readonly=on"),
            ("-virtfs", f"{share},mount_tag=out,path={str(out).replace(',', ',,')}"),
        ]
        command = ["qemu-system-x86_64", "-nodefaults", "-no-reboot", *(word for pair in machine for word in pair)]
        subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=BOOT_SECONDS)


def problems(situation: str, out: Path) -> list[str]:
    if not (out / "after").exists():
        return ["the guest stopped early"]
    found = []
    if (status := (out / "status").read_text().strip()) != "0":
        found.append(f"the run exited with {status}")
    report = out / "report/conformance.json"
    checks = json.loads(report.read_text())["checks"] if report.exists() else []
    outcomes = {check["id"]: check["outcome"] for check in checks}
    if outcomes != dict.fromkeys(SITUATIONS[situation], "passed"):
        found.append(f"the outcomes are {outcomes}")
    before, after = (set((out / name).read_text().splitlines()) for name in ("before", "after"))
    if before != after:
        found.append(f"the cgroup tree lost {sorted(before - after)} and gained {sorted(after - before)}")
    return found


def main(situations: list[str]) -> int:
    if unknown := set(situations) - set(SITUATIONS):
        sys.exit(f"The situations are {', '.join(SITUATIONS)}; got {', '.join(sorted(unknown))}.")
    install_tools()
    kernel = cache.ensure("guest-kernel", fetch_kernel)
    # The guest has no network, so all that a run downloads is fetched here.
    NativeBackend(ClusterOptions("native"), "guest").fetch()
    failed = False
    for situation in situations:
        out, began = OUT / situation, time.monotonic()
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        boot(kernel, situation, out)
        found = problems(situation, out)
        failed |= bool(found)
        verdict = "; ".join(found) or "passed, and the cgroup tree is as before"
        print(f"cgroup v2, {situation}: {verdict} ({time.monotonic() - began:.0f} s, {out})", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(SITUATIONS)))
