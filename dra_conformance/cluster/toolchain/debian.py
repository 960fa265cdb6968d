"""Programs from Debian's archive, fetched by apt with private state so that the host's apt is not touched."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache as memoize
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster.toolchain import cache, pins
from dra_conformance.errors import HarnessError

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_MIRROR_VARIABLE = "DRA_CONFORMANCE_DEBIAN_MIRROR"


def mirror() -> str | None:
    """The mirror that the user named, or else the one that this Debian machine installs from."""
    chosen = os.environ.get(_MIRROR_VARIABLE)
    if chosen == "none" or not (shutil.which("apt-get") and KEYRING.exists()):
        return None
    return chosen or _own_mirror()


def is_this_system() -> bool:
    return KEYRING.exists() and platform.freedesktop_os_release().get("ID") == "debian"


@memoize
def _own_mirror() -> str | None:
    if not is_this_system():
        return None
    wanted = [f"Release: {platform.freedesktop_os_release().get('VERSION_CODENAME')}", "Component: main"]
    listed = _run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", *wanted).split()
    return min(listed, key=lambda uri: not uri.rstrip("/").endswith("/debian"), default=None)


def cached_package(program: pins.DebianProgram) -> Path | None:
    return cache.lookup(_key(program))


def packages(programs: list[pins.DebianProgram]) -> list[Path]:
    """The unpacked tree of each program's package."""
    missing = [program for program in programs if not cached_package(program)]
    for source in sorted({(program.suite, program.architecture) for program in missing}):
        with _private_apt(*source) as apt:
            for program in (program for program in missing if (program.suite, program.architecture) == source):
                cache.ensure(_key(program), _Unpacker(apt, program))
    return [cache.ensure(_key(program), lambda _: None) for program in programs]


def unpack_with_dependencies(names: list[str], suite: str, target: Path) -> None:
    """Unpack the packages, and all that they depend on, into one tree. No package script runs."""
    with (
        _private_apt(suite, pins.go_architecture()) as apt,
        tempfile.TemporaryDirectory(prefix="dra-conformance-debs-") as folder,
    ):
        wanted = ["install", "--download-only", "--no-install-recommends", "--yes", *names]
        _run(*apt, "-o", f"Dir::Cache::Archives={folder}", "-o", "Debug::NoLocking=true", *wanted)
        for archive in sorted(Path(folder).glob("*.deb")):
            _run("dpkg-deb", "--extract", str(archive), str(target))
    # As on an installed system. Debian 12's packages still have these folders.
    for name in ("bin", "sbin", "lib", "lib64"):
        if (old := target / name).is_dir() and not old.is_symlink():
            (target / "usr" / name).mkdir(exist_ok=True)
            _run("cp", "--archive", "--link", "--remove-destination", f"{old}/.", str(target / "usr" / name))
            shutil.rmtree(old)
            old.symlink_to(f"usr/{name}")


def upstream_series(debian_version: str) -> str:
    """`1:1.37.0-6+b3` gives `1.37`."""
    found = re.match(r"(?:\d+:)?(\d+\.\d+)", debian_version)
    return found.group(1) if found else debian_version


def _key(program: pins.DebianProgram) -> str:
    return f"{program.package}-{program.series}-{program.suite}-{pins.machine(program.architecture)}"


class _Unpacker:
    def __init__(self, apt: list[str], program: pins.DebianProgram) -> None:
        self._apt, self._program = apt, program

    def __call__(self, target: Path) -> None:
        package = self._program.package
        _, file_name, size, *_ = _run(*self._apt, "download", "--print-uris", package, cwd=target).split()
        archive = target / file_name
        self._download(archive, int(size))
        version = _run("dpkg-deb", "--field", str(archive), "Version").strip()
        if Version(upstream_series(version)) < Version(self._program.series):
            raise HarnessError(f"The mirror has {package} {version}, and {self._program.series} or later is needed.")
        _run("dpkg-deb", "--extract", str(archive), str(target))
        shutil.rmtree(target / "usr/share", ignore_errors=True)
        archive.unlink()

    def _download(self, archive: Path, size: int) -> None:
        from dra_conformance.cluster.toolchain.download import progress_bar

        command = [*self._apt, "download", self._program.package]
        with (
            subprocess.Popen(command, cwd=archive.parent, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as apt,
            progress_bar() as progress,
        ):
            task = progress.add_task(self._program.package, total=size)
            while apt.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    _, complaint = apt.communicate(timeout=0.2)
                progress.update(task, completed=archive.stat().st_size if archive.exists() else 0)
        if apt.returncode:
            raise HarnessError(f"Cannot download {self._program.package}: {complaint.decode(errors='replace')}")


@contextmanager
def _private_apt(suite: str, architecture: str) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory(prefix="dra-conformance-apt-") as folder:
        root = Path(folder)
        (root / "lists/partial").mkdir(parents=True)
        (root / "empty").mkdir()
        (root / "sources.list").write_text(f"deb [arch={architecture} signed-by={KEYRING}] {mirror()} {suite} main\n")
        settings = {
            "Dir::Etc::SourceList": root / "sources.list",
            "Dir::Etc::SourceParts": root / "empty",
            "Dir::Etc::PreferencesParts": root / "empty",
            "Dir::State::Lists": root / "lists",
            "Dir::State::Status": "/dev/null",
            "Dir::Cache": root,
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Acquire::Languages": "none",
            "Acquire::GzipIndexes": "false",
            "Acquire::Retries": "2",
            "APT::Architecture": architecture,
            "APT::Default-Release": "",
            "APT::Sandbox::User": "root",
            "APT::Update::Error-Mode": "any",
        }
        # The host's hooks would clean its own apt cache and wake its services.
        cleared = ["APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success"]
        lines = [f"#clear {name};" for name in [*cleared, "Acquire::IndexTargets::deb::DEP-11"]]
        lines += [f'{name} "{value}";' for name, value in settings.items()]
        (root / "apt.conf").write_text("\n".join(lines) + "\n")
        apt = ["apt-get", "-qq", "-c", str(root / "apt.conf")]
        _run(*apt, "update")
        yield apt


def _run(*command: str, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    if done.returncode:
        raise HarnessError(
            f"Cannot fetch Debian packages: {done.stderr.strip()}\n"
            f"Only the first run needs a network; {_MIRROR_VARIABLE} chooses another mirror."
        )
    return done.stdout
