"""One watch of a namespace's pods, which the worlds that are played side by side wait on."""

import threading
import time
from collections.abc import Callable

from dra_conformance.cluster.base import Cluster
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline

# After so long a silence, it asks whether the scheduler still runs.
_SILENCE_SECONDS = 0.2


class SchedulerExited(Exception):
    pass


class PodWatch:
    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._latest = cluster, dict[str, Object]()
        self._watch = cluster.api.watch(kinds.POD, namespace, "0")
        self._changed = threading.Condition()
        self._silent_since = time.monotonic()
        self._end: Exception | None = None
        threading.Thread(target=self._receive, daemon=True).start()

    def wait_for(self, name: str, accept: Callable[[Object], object], deadline: Deadline) -> Object | None:
        """None if the time ran out. Raises SchedulerExited."""
        until = time.monotonic() + deadline.seconds
        with self._changed:
            while not (name in self._latest and accept(self._latest[name])):
                if not self._end and time.monotonic() > self._silent_since + _SILENCE_SECONDS:
                    self._end = SchedulerExited() if self._cluster.control_plane.has_exited("kube-scheduler") else None
                    self._silent_since = time.monotonic()
                if self._end:
                    raise self._end
                if time.monotonic() > until:
                    return None
                self._changed.wait(_SILENCE_SECONDS)
            return self._latest[name]

    def close(self) -> None:
        self._watch.close()

    def _receive(self) -> None:
        end = HarnessError("The API server ended the watch of the pods.")
        try:
            for _, pod in self._watch:
                with self._changed:
                    self._latest[pod["metadata"]["name"]], self._silent_since = pod, time.monotonic()
                    self._changed.notify_all()
        except HarnessError as error:
            end = error
        with self._changed:
            self._end = self._end or end
