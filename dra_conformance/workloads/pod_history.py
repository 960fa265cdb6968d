"""Puts each state of a namespace's pods on the timeline, as a watch tells of it."""

import threading
from contextlib import suppress

from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import Api, ApiError, Watch
from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown
from dra_conformance.waiting import journal
from dra_conformance.workloads import pod_status

_RETRY_SECONDS = 1


class PodHistory:
    """It decides no outcome, so it records what it can: nothing, if the user may not watch pods."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        # By the pod's UID and the lane.
        self._last_label: dict[tuple[str, str], str] = {}
        self._watch: Watch | None = None
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._watch:
            self._watch.close()

    def _follow(self) -> None:
        while not self._closed.is_set():
            # The check may have stopped the API server.
            with suppress(HarnessError):
                try:
                    self._watch = self._api.watch(kinds.POD, self._namespace, "")
                except ApiError as error:
                    if error.status == 403:
                        return
                    raise
                if self._closed.is_set():
                    self._watch.close()
                for change, pod in self._watch:
                    self._note(pod, is_gone=change == "DELETED")
            self._closed.wait(_RETRY_SECONDS)

    def _note(self, pod: Object, *, is_gone: bool) -> None:
        name, health = f"pod {pod['metadata']['name']}", {} if is_gone else pod_status.health(pod)
        states = {
            "pods": (f"{name} is gone", False)
            if is_gone
            else (objects.describe_pod(pod), objects.phase(pod) == "Failed"),
            "health": (f"{name} shows {shown(health)}" if health else "", "Unhealthy" in health.values()),
        }
        for lane, (label, bad) in states.items():
            if label and self._last_label.get(key := (pod["metadata"]["uid"], lane)) != label:
                self._last_label[key] = label
                journal.note(lane, label, bad=bad)
