"""The Kubernetes binaries to run: a pinned release, with a contributor's own build laid over it."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from dra_conformance.cluster import versions
from dra_conformance.cluster.toolchain import pins, releases, source_builds
from dra_conformance.cluster.toolchain.cache import sha256_of
from dra_conformance.cluster.toolchain.programs import version_of
from dra_conformance.cluster.toolchain.releases import COMPONENTS
from dra_conformance.errors import UsageError

_VERSION = re.compile(r"v?[0-9]{1,4}\.[0-9]{1,4}(\.[0-9]{1,4}(-(alpha|beta|rc)\.[0-9]{1,4})?)?")
LATEST = "latest"


@dataclass(frozen=True)
class Choice:
    """What `--kubernetes` asked for."""

    release: Version
    own: dict[str, Path] = field(default_factory=dict)
    # If the harness built `own` from source.
    commit: str | None = None

    def binaries(self) -> dict[str, Path]:
        """The components, and the release's other programs if it is needed for any."""
        if self.own.keys() == set(COMPONENTS):
            return dict(self.own)
        folder = releases.obtain(releases.KUBERNETES, self.release)
        return {name: folder / name for name in releases.KUBERNETES.programs} | self.own

    def version(self) -> str:
        """That of the API server, which decides the gates and API groups."""
        own_server = self.own.get("kube-apiserver")
        found = version_of(own_server, "--version") if own_server else None
        # A build made without the version flags calls itself v0.0.0.
        return found if found and found != "0.0.0" else str(self.release)

    def as_option(self) -> str:
        return str(next(iter(self.own.values())).parent) if self.own else str(self.release)

    def own_hashes(self) -> dict[str, str]:
        return {name: sha256_of(path) for name, path in self.own.items()}

    def gates(self, version: str, asked: dict[str, bool], *, stock: bool) -> dict[str, bool]:
        """A commit from before a release may not have all of its gates yet, and naming one would stop it."""
        to_come: set[str] = set()
        if self.commit and not versions.newer_than_table(version):
            # --help cannot tell: it leaves out the stable gates too.
            program = self.own["kube-apiserver"].read_bytes()
            to_come = {gate for gate in versions.gates_for(version, {}) if gate.encode() not in program} - set(asked)
        gates = versions.gates_for(version, dict.fromkeys(to_come, False) | asked, stock=stock)
        return {gate: on for gate, on in gates.items() if gate not in to_come}


def choose(asked: str | None, *, runs_here: bool = True) -> Choice:
    """Read a `--kubernetes` value. A source has by now been built, and its folder of binaries stands for it.

    `runs_here` is False where the nodes' system may differ from this machine's, so that a binary need not run.
    """
    if asked is None:
        return Choice(pins.default_release())
    if is_version(asked):
        return Choice(release_named(asked))
    folder = Path(asked).expanduser().absolute()
    own = _own_binaries(folder, runs_here)
    if origin := source_builds.origin_of(folder):
        return Choice(_release_beneath(origin.release), own, origin.commit)
    return Choice(_release_beneath(version_of(next(iter(own.values())), "--version") or "0.0.0"), own)


def release_named(asked: str) -> Version:
    """A minor version stands for its newest pinned release. A patch release or a pre-release need not be pinned."""
    pinned = pins.kubernetes_releases()
    if asked == LATEST:
        return max(release for release in pinned if not release.is_prerelease)
    if _VERSION.fullmatch(asked) and (wanted := pins.Release(asked)) >= pinned[0]:
        if len(wanted.release) == 3:
            return wanted
        if matching := [release for release in pinned if release.release[:2] == wanted.release]:
            return matching[-1]
    raise UsageError(
        f"Kubernetes {asked} is not pinned. Choose {', '.join(map(str, pinned))}, {LATEST}, "
        "a later release by its full number, a commit, or a folder."
    )


def release_before(version: str) -> Version | None:
    """The newest pinned release of the minor version before this one."""
    minor = versions.release_of(version).minor - 1
    return max((release for release in pins.kubernetes_releases() if release.minor == minor), default=None)


def is_version(asked: str) -> bool:
    """As opposed to a folder of binaries."""
    return asked == LATEST or bool(_VERSION.fullmatch(asked))


def names_one_release(asked: str) -> bool:
    """As opposed to a minor version, or `latest`."""
    return bool(_VERSION.fullmatch(asked)) and asked.count(".") >= 2


def _release_beneath(version: str) -> Version:
    """The nearest pinned release: Kubernetes supports no kubelet that is newer than its API server."""
    built = Version(version)
    older = [release for release in pins.kubernetes_releases() if release.release[:2] <= built.release[:2]]
    return max(older, default=pins.default_release())


def _own_binaries(folder: Path, runs_here: bool) -> dict[str, Path]:
    if not folder.is_dir():
        raise UsageError(
            f"--kubernetes takes a version such as 1.34 or a folder; {folder} is neither. "
            "A branch or a commit is written CHECKOUT@master, or @master for upstream's."
        )
    own = {name: folder / name for name in COMPONENTS if os.path.lexists(folder / name)}
    if not own:
        raise UsageError(f"{folder} holds none of {', '.join(COMPONENTS)}, and is no checkout of Kubernetes.")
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
    known = {name: gates_listed_in(text) for name, text in help_texts.items()}
    known_to_any = set().union(*known.values())
    return {
        name: {gate: on for gate, on in gates.items() if gate in known[name] or gate not in known_to_any}
        for name in COMPONENTS
    }


def gates_known_to(choice: Choice) -> set[str]:
    binaries = choice.binaries()
    return gates_listed_in("".join(_help_of(binaries[name]) for name in COMPONENTS))


def gates_listed_in(help_text: str) -> set[str]:
    """The alpha and beta gates. A stable one is on, and is not listed."""
    return set(re.findall(r"(\w+)=true\|false", help_text))


def _help_of(binary: Path) -> str:
    done = subprocess.run([binary, "--help"], capture_output=True, text=True, errors="replace", check=False)
    return done.stdout + done.stderr
