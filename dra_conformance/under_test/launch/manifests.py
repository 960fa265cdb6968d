"""The objects that a launch names: read from files, or rendered from a chart."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator

import yaml

from dra_conformance.cluster.toolchain import conda
from dra_conformance.errors import UsageError
from dra_conformance.kube.kinds import Object
from dra_conformance.under_test.profile.model import Helm, LoadedProfile

_HELM_SECONDS = 300


class _Loader(yaml.SafeLoader):
    """Dates, and the lone `=` of some CRDs, are text to Kubernetes."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def from_files(loaded: LoadedProfile, written: list[str]) -> list[Object]:
    files = []
    for path in map(loaded.path, written):
        inside = sorted(file for file in path.glob("*") if file.suffix in (".yaml", ".yml", ".json"))
        files += inside if path.is_dir() else [path]
    return [body for file in files for body in _parse(file.read_bytes(), str(file))]


def from_chart(loaded: LoadedProfile, helm: Helm, namespace: str, kubernetes: str, apis: list[str]) -> list[Object]:
    """Rendered, not installed: the objects then carry the run's label, and go with it."""
    program = shutil.which("helm") or conda.bundle("helm") / "bin/helm"
    chart = helm.chart if "://" in helm.chart else str(loaded.path(helm.chart))
    command = [str(program), "template", "--include-crds", "--skip-tests", f"--namespace={namespace}"]
    command += [f"--kube-version={kubernetes}", *(f"--api-versions={api}" for api in apis)]
    command += [f"--version={helm.version}"] if helm.version else []
    command += [
        *(f"--values={loaded.path(file)}" for file in helm.values_files),
        "--values=-",
        "--",
        helm.release,
        chart,
    ]
    try:
        done = subprocess.run(
            command,
            input=json.dumps(helm.values).encode(),
            capture_output=True,
            env=os.environ | {"KUBECONFIG": os.devnull},
            timeout=_HELM_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise UsageError(f"helm did not render {helm.chart} within {_HELM_SECONDS} s.") from None
    if done.returncode:
        raise UsageError(f"helm cannot render {helm.chart}: {done.stderr.decode(errors='replace').strip()}")
    rendered = _parse(done.stdout, f"the output of {helm.chart}")
    return [body for body in rendered if _is_for_installing(body)]


def _is_for_installing(body: Object) -> bool:
    hook = (body["metadata"].get("annotations") or {}).get("helm.sh/hook")
    return hook is None or "install" in hook


def _parse(content: bytes, origin: str) -> Iterator[Object]:
    try:
        documents = [document for document in yaml.load_all(content, _Loader) if document]
    except yaml.YAMLError as error:
        raise UsageError(f"{origin} is not valid YAML: {error}") from None
    for number, document in enumerate(documents, 1):
        is_list = isinstance(document, dict) and str(document.get("kind")).endswith("List")
        for body in document.get("items") or [] if is_list else [document]:
            named = isinstance(body, dict) and isinstance(body.get("metadata"), dict) and body["metadata"].get("name")
            if not (named and body.get("apiVersion") and body.get("kind")):
                raise UsageError(f"Document {number} of {origin} lacks apiVersion, kind or metadata.name.")
            yield body
