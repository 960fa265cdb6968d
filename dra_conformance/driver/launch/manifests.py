"""The objects of a launch, as kubectl reads them."""

import json
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from dra_conformance.cluster.toolchain import clients
from dra_conformance.driver.profile.model import LoadedProfile
from dra_conformance.errors import UsageError
from dra_conformance.kube.kinds import Object

SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# A patch that changes nothing is the one way to have kubectl print what it read, with no cluster.
_PRINT = ["patch", "--local", "--type=merge", "--patch={}", "--output=json"]
_NO_OBJECTS = "no objects passed"
# kubectl quotes a whole document that it cannot decode, and that may be a Secret.
_QUOTED_DOCUMENT = re.compile(r" in '\{.*")
_SECONDS = 300


def from_files(loaded: LoadedProfile, written: list[str]) -> list[Object]:
    found = []
    for path in map(loaded.path, written):
        if path.name in KUSTOMIZATIONS or _is_kustomization(path):
            bodies = from_text(kustomized(path), str(path))
        else:
            files = _files_in(path) if path.is_dir() else [path]
            bodies = _objects([f"--filename={as_list_item(file)}" for file in files], str(path)) if files else []
        found += bodies
    return found


def of_driver(loaded: LoadedProfile, written: list[str]) -> list[Object]:
    if not (found := from_files(loaded, written)):
        raise UsageError(f"There is no Kubernetes object in {', '.join(str(loaded.path(one)) for one in written)}.")
    return found


def kustomized(path: Path) -> bytes:
    """`path` is a kustomization, or its folder."""
    return _kubectl(["kustomize", str(path if path.is_dir() else path.parent)], str(path))


def from_text(text: bytes, origin: str) -> list[Object]:
    return _objects(["--filename=-"], origin, text)


def as_text(bodies: Iterable[Object]) -> bytes:
    # JSON is YAML, but for the escapes of characters beyond U+FFFF.
    return "".join(f"---\n{json.dumps(body, ensure_ascii=False)}\n" for body in bodies).encode()


def as_list_item(path: Path) -> str:
    """kubectl and Helm split such a flag's value at commas, as CSV."""
    return '"{}"'.format(str(path).replace('"', '""'))


def _is_kustomization(path: Path) -> bool:
    return any((path / name).is_file() for name in KUSTOMIZATIONS)


def _files_in(folder: Path) -> list[Path]:
    """Its own files. Only if it has none, those of its subfolders, which otherwise tend to hold samples."""
    if (folder / "Chart.yaml").is_file():
        raise UsageError(f"{folder} is a Helm chart. Give it as `helm: {{chart: ...}}`.")
    every = (file for file in sorted(folder.rglob("*")) if file.is_file())
    files = [file for file in every if file.suffix in SUFFIXES or file.name in KUSTOMIZATIONS]
    own = [file for file in files if file.parent == folder]
    if not own and (choices := [str(file.parent) for file in files if file.name in (*KUSTOMIZATIONS, "Chart.yaml")]):
        raise UsageError(f"{folder} holds kustomize folders or charts. Name the one to install: {', '.join(choices)}")
    return own or files


def _objects(sources: list[str], origin: str, text: bytes = b"") -> list[Object]:
    printed = _kubectl([*_PRINT, *sources], origin, text)
    # One indented document after another.
    bodies: list[Object] = json.loads(b"[" + printed.replace(b"\n}\n{", b"\n},{") + b"]")
    for body in bodies:
        metadata = body.get("metadata") or {}
        if not (body.get("apiVersion") and (metadata.get("name") or metadata.get("generateName"))):
            raise UsageError(f"A {body['kind']} in {origin} lacks apiVersion or metadata.name.")
    return bodies


def _kubectl(arguments: list[str], origin: str, text: bytes = b"") -> bytes:
    environment = os.environ | {"KUBECONFIG": os.devnull, "KUBERC": "off"}
    try:
        done = subprocess.run(
            [clients.kubectl(), *arguments], input=text, capture_output=True, env=environment, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"kubectl did not read {origin} within {_SECONDS} s.") from None
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode and _NO_OBJECTS not in complaint:
        raise UsageError(f"kubectl cannot read {origin}: {_QUOTED_DOCUMENT.sub('', complaint).removeprefix('error: ')}")
    return done.stdout
