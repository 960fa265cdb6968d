"""Builds programs with Go."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from packaging.version import Version

from dra_conformance.errors import HarnessError

_KUBERNETES = "k8s.io/kubernetes"
_VERSION_PACKAGES = ("k8s.io/component-base/version", "k8s.io/client-go/pkg/version")
# Those of Kubernetes' own release builds.
_TAGS = "selinux,notest,grpcnotrace"
# With -trimpath, Go's cache also serves the same source in another folder.
_BUILD_FLAGS = ("-trimpath", "-gcflags=all=-dwarf=false")
_COMPLAINT_LINES = 15

# Runs `go` in the module, and returns what it printed.
Go = Callable[..., str]
# Fills in the module's go.mod, and returns the rest of the arguments of `go build`.
Recipe = Callable[[Version, Sequence[str], Go], list[str]]


def build(prepare: Callable[[Go], list[str]], target: Path) -> None:
    """As the dependencies of a throw-away module. That needs a module proxy and no checkout."""
    with tempfile.TemporaryDirectory(prefix="dra-conformance-go-") as module:
        go = partial(_go, Path(module), {"GOWORK": "off", "GOOS": ""})
        go("mod", "init", "dra-conformance.test/build")
        go("build", "-mod=mod", *_BUILD_FLAGS, "-o", f"{target}/", *prepare(go))


def build_in(tree: Path, arguments: Sequence[str], target: Path) -> None:
    """For a node, with the tree's own go.work and vendor folder."""
    _go(tree, {"GOWORK": "", "GOOS": "linux"}, "build", "-buildvcs=false", *_BUILD_FLAGS, f"-o={target}/", *arguments)


def _go(folder: Path, variables: dict[str, str], *arguments: str) -> str:
    if not shutil.which("go"):
        raise HarnessError("Building needs Go on PATH.")
    # No cgo: the programs then need no C compiler, and no library on the node.
    environment = os.environ | {"CGO_ENABLED": "0", "GOARCH": ""} | variables
    done = subprocess.run(
        ["go", *arguments], cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        said = [line for line in (done.stderr or done.stdout).splitlines() if "go: downloading" not in line]
        verb = " ".join(word for word in arguments[:2] if not word.startswith("-"))
        raise HarnessError("\n".join([f"`go {verb}` failed:", *said[-_COMPLAINT_LINES:]]))
    return done.stdout


def kubernetes_flags(release: Version, stamps: dict[str, str]) -> list[str]:
    stamps = stamps | {"gitMajor": str(release.major), "gitMinor": str(release.minor)}
    linking = [f"-X {package}.{name}={value}" for package in _VERSION_PACKAGES for name, value in stamps.items()]
    return [f"-tags={_TAGS}", f"-ldflags=-s -w {' '.join(linking)}"]


def kubernetes(release: Version, programs: Sequence[str], go: Go) -> list[str]:
    """Its go.mod points at folders for k8s.io/api and the like, which a dependant must replace with their releases."""
    print(f"Building Kubernetes {release}. On two cores this takes about ten minutes.", file=sys.stderr)
    downloaded = json.loads(go("mod", "download", "-json", f"{_KUBERNETES}@v{release}"))
    theirs = json.loads(go("mod", "edit", "-json", downloaded["GoMod"]))
    staged = [entry["Old"]["Path"] for entry in theirs["Replace"] if entry["New"]["Path"].startswith("./")]
    go(
        *("mod", "edit", f"-go={theirs['Go']}", f"-require={_KUBERNETES}@v{release}"),
        *(f"-godebug={setting['Key']}={setting['Value']}" for setting in theirs.get("GoDebug") or []),
        *(f"-replace={path}={path}@v0.{str(release).partition('.')[2]}" for path in staged),
    )
    commands = [f"{_KUBERNETES}/cmd/{program}" for program in programs]
    return [*kubernetes_flags(release, {"gitVersion": f"v{release}"}), *commands]


def kind(release: Version, _: Sequence[str], go: Go) -> list[str]:
    print(f"Building kind {release}", file=sys.stderr)
    go("mod", "edit", f"-require=sigs.k8s.io/kind@v{release}")
    return ["sigs.k8s.io/kind"]
