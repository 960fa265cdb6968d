"""Removes pods that failed with UnexpectedAdmissionError, and keeps a copy of each."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from dra_conformance.audit.facts import full_name, of_known_shape, rejected_at
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api, ApiError, Throttled
from dra_conformance.kube.kinds import Object

_MIRROR_POD = "kubernetes.io/config.mirror"
# With the namespace and the UID, a whole name could be too long for a file.
_LONGEST_NAME = 120


class NotAllowed(HarnessError):
    """Trying again will not help."""


@dataclass(frozen=True)
class ReapStep:
    pod: str
    result: Literal["would-delete", "deleted", "left", "failed"]
    detail: str


def is_due(pod: Object, now: float, grace: float) -> bool:
    metadata, since = pod["metadata"], rejected_at(pod)
    # A static pod's mirror is only a picture of it.
    if since is None or "deletionTimestamp" in metadata or _MIRROR_POD in metadata.get("annotations", {}):
        return False
    return now - since >= grace


def reap_once(api: Api, namespace: str | None, grace: float, archive: Path | None) -> Iterator[ReapStep]:
    """Without an archive, this is a dry run. One page of pods is in memory at a time."""
    with of_known_shape():
        for pod in _due(api, namespace, grace):
            if archive is None:
                yield ReapStep(full_name(pod), "would-delete", pod["status"].get("message", ""))
            else:
                yield _remove(api, pod, archive)


def _due(api: Api, namespace: str | None, grace: float) -> Iterator[Object]:
    now = time.time()
    try:
        for pod in api.each(kinds.POD, namespace, fields="status.phase=Failed"):
            if is_due(pod, now, grace):
                # Without these the deletion would go to a collection, or be of whichever pod has the name.
                for field in ("namespace", "name", "uid", "resourceVersion"):
                    if not pod["metadata"][field]:
                        raise KeyError(field)
                yield pod
    except ApiError as error:
        _stop_if_refused(error, f"list pods {f'in {namespace}' if namespace else 'across the cluster'}")
        raise


def _remove(api: Api, pod: Object, archive: Path) -> ReapStep:
    name, metadata = full_name(pod), pod["metadata"]
    try:
        copy = _save(pod, archive)
    except OSError as error:
        return ReapStep(name, "failed", f"cannot save it in {archive}: {error.strerror}")
    # The UID spares a new pod of the same name. The version makes sure that the copy is of the pod's last state.
    options = {"preconditions": {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}}
    try:
        api.request("DELETE", kinds.POD.path(metadata["namespace"], metadata["name"]), options)
    except ApiError as error:
        # Every other pod would meet the same.
        if isinstance(error, Throttled) or error.status == 401:
            raise
        # A proxy's page says nothing about the pod.
        if error.status in (404, 409) and error.body:
            return ReapStep(name, "left", "it changed or went meanwhile")
        # A 403 may be one namespace's policy, so the other pods are still tried.
        return ReapStep(name, "failed", str(error))
    return ReapStep(name, "deleted", f"saved as {copy}")


def _save(pod: Object, archive: Path) -> Path:
    """On the disk when this returns, and readable by the owner alone: a pod's environment may hold secrets."""
    metadata = pod["metadata"]
    parts = (metadata["namespace"], metadata["name"][:_LONGEST_NAME], metadata["uid"])
    copy = archive / f"{quote('_'.join(parts), safe='')}.json"
    descriptor, draft = tempfile.mkstemp(dir=archive, suffix=".draft")
    try:
        with open(descriptor, "w") as file:
            json.dump({"apiVersion": "v1", "kind": "Pod", **pod}, file, indent=2)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, copy)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(archive, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
    return copy


def _stop_if_refused(error: ApiError, act: str) -> None:
    if error.status in (401, 403):
        raise NotAllowed(f"No permission to {act}. {error}") from None
