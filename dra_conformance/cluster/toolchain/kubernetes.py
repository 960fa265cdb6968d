"""The Kubernetes binaries to run: a pinned release, with a contributor's own build laid over it."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster.toolchain import conda, pins
from dra_conformance.cluster.toolchain.programs import version_of
from dra_conformance.errors import HarnessError, UsageError

COMPONENTS = ("kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubelet")
_VERSION = re.compile(r"v?(\d+\.\d+)(\.\d+)?")


@dataclass(frozen=True)
class Choice:
    """What `--kubernetes` asked for."""

    release: Version
    own: dict[str, Path] = field(default_factory=dict)

    def binaries(self) -> dict[str, Path]:
        prefix = conda.bundle(f"kubernetes-{self.release}")
        return {name: prefix / "bin" / name for name in (*COMPONENTS, "kubeadm", "kubectl")} | self.own

    def version(self) -> str:
        """That of the API server, which decides the gates and API groups."""
        own_server = self.own.get("kube-apiserver")
        found = version_of(own_server, "--version") if own_server else None
        # A build made without the version flags calls itself v0.0.0.
        return found if found and found != "0.0.0" else str(self.release)

    def as_option(self) -> str:
        return str(next(iter(self.own.values())).parent) if self.own else str(self.release)

    def own_hashes(self) -> dict[str, str]:
        if not self.own:
            return {}
        from dra_conformance.cluster.toolchain.download import sha256_of

        return {name: sha256_of(path) for name, path in self.own.items()}


def choose(asked: str | None, releases: list[Version] | None = None, *, runs_here: bool = True) -> Choice:
    """Read a `--kubernetes` value against the releases on offer (by default, the pinned binaries).

    `runs_here` is False where the nodes' system may differ from this machine's, so that a binary cannot be tried.
    """
    releases = releases or pins.kubernetes_releases()
    if not releases:
        raise HarnessError(f"No Kubernetes binaries are pinned for {pins.conda_platform()}.")
    if asked is None:
        return Choice(releases[-1])
    if version := _VERSION.fullmatch(asked):
        wanted = Version(asked).release
        matching = [release for release in releases if release.release[: len(wanted)] == wanted]
        if not matching:
            offered = ", ".join(map(str, releases))
            raise UsageError(f"Kubernetes {version.group()} is not pinned. Choose {offered}, or a folder of binaries.")
        return Choice(matching[-1])
    return Choice(releases[-1], _own_binaries(Path(asked).expanduser().absolute(), runs_here))


def _own_binaries(folder: Path, runs_here: bool) -> dict[str, Path]:
    if not folder.is_dir():
        raise UsageError(f"--kubernetes takes a version such as 1.34 or a folder of binaries; {folder} is neither.")
    own = {name: folder / name for name in COMPONENTS if os.path.lexists(folder / name)}
    if not own:
        raise UsageError(f"{folder} holds none of {', '.join(COMPONENTS)}.")
    for path in own.values():
        if runs_here and version_of(path, "--version") is None:
            raise UsageError(f"`{path} --version` fails. Is it executable, and built for this machine?")
    return own


def gates_by_component(gates: dict[str, bool], choice: Choice) -> dict[str, dict[str, bool]]:
    if not choice.own:
        return dict.fromkeys(COMPONENTS, gates)
    binaries = choice.binaries()
    return split_gates(gates, {name: _help_of(binaries[name]) for name in COMPONENTS})


def split_gates(gates: dict[str, bool], help_texts: dict[str, str]) -> dict[str, dict[str, bool]]:
    """Give each component the gates that its --help lists: one that only a patched kubelet has would stop the others.

    A gate that no component lists is either stable or misspelt. It goes to all, and they judge.
    """
    known = {name: set(re.findall(r"(\w+)=true\|false", text)) for name, text in help_texts.items()}
    known_to_any = set().union(*known.values())
    return {
        name: {gate: on for gate, on in gates.items() if gate in known[name] or gate not in known_to_any}
        for name in COMPONENTS
    }


def _help_of(binary: Path) -> str:
    done = subprocess.run([binary, "--help"], capture_output=True, text=True, errors="replace", check=False)
    return done.stdout + done.stderr
