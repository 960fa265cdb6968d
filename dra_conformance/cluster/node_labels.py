"""Labels that a node has for one run. An annotation lists them, so that any process can take them off."""

import json

from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Object


def _annotation(run_id: str) -> str:
    return f"dra-conformance.test/labels-{run_id}"


def add(api: Api, node: Object, run_id: str, labels: dict[str, str], *, may_replace: bool) -> None:
    metadata = node["metadata"]
    before = {key: had for key in labels if (had := metadata["labels"].get(key)) != labels[key]}
    if not may_replace and (taken := next((key for key, had in before.items() if had is not None), None)):
        raise UsageError(
            f"Node {metadata['name']} has the label {taken}={before[taken]}, which nodeLabels would change."
        )
    if before:
        changes = {"labels": labels, "annotations": {_annotation(run_id): json.dumps(before | _noted(node, run_id))}}
        try:
            api.patch(kinds.NODE, metadata["name"], None, {"metadata": changes})
        except ApiError as error:
            raise UsageError(f"Cannot put nodeLabels on {metadata['name']}: {error}") from None


def remove(api: Api, run_id: str, only: str | None = None) -> None:
    for node in api.each(kinds.NODE, fields=f"metadata.name={only}" if only else ""):
        if before := _noted(node, run_id):
            changes = {"labels": before, "annotations": {_annotation(run_id): None}}
            api.patch(kinds.NODE, node["metadata"]["name"], None, {"metadata": changes})


def _noted(node: Object, run_id: str) -> dict[str, str | None]:
    return dict(json.loads(node["metadata"].get("annotations", {}).get(_annotation(run_id), "{}")))
