"""A list of objects, and a watch from its resourceVersion on. The changes are applied one at a time."""

import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Protocol

from dra_conformance.errors import HarnessError
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline

Change = tuple[str, Object]


class Changes(Iterable[Change], Protocol):
    def close(self) -> None: ...


class Reflector:
    def __init__(self, list_now: Callable[[], tuple[list[Object], str]], watch_from: Callable[[str], Changes]) -> None:
        """`list_now` gives the objects and the list's resourceVersion."""
        self._list_now, self._watch_from = list_now, watch_from
        listed, self._resource_version = list_now()
        self._objects = {_key(found): found for found in listed}
        self._watch: Changes | None = None
        self._pending: deque[Change] = deque()
        self._has_ended = False
        self._arrival = threading.Condition()

    def objects(self) -> list[Object]:
        """Copies. deepcopy would take most of a wait's CPU."""
        return list(pickle.loads(pickle.dumps([self._objects[key] for key in sorted(self._objects)])))

    def start_watch(self) -> None:
        """Not from the start, since many waits are over with the list."""
        if self._watch or self._has_ended:
            return
        try:
            self._watch = self._watch_from(self._resource_version)
        except HarnessError:
            self._has_ended = True
        else:
            threading.Thread(target=self._receive, args=(self._watch,), daemon=True).start()

    def wait_for_change(self, seconds: float) -> None:
        with self._arrival:
            self._arrival.wait_for(lambda: self._pending or self._has_ended, seconds)

    def replay(self, *, catch_up: bool) -> Iterator[None]:
        """Raises HarnessError where changes may have been missed."""
        for _ in range(len(self._pending)):
            self._apply_next()
            yield
        if self._has_ended and not self._pending:
            raise HarnessError("The watch has ended.")
        if catch_up:
            # No event marks the present. An object that was made and deleted since the last event is not waited for.
            present = _versions(self._list_now()[0])
            while _versions(self._objects.values()) != present:
                self.wait_for_change(Deadline.WATCH.seconds)
                if not self._pending:
                    raise HarnessError("The watch is behind.")
                self._apply_next()
                yield

    def close(self) -> None:
        if self._watch:
            self._watch.close()

    def _apply_next(self) -> None:
        what, changed = self._pending.popleft()
        if what == "DELETED":
            self._objects.pop(_key(changed), None)
        else:
            self._objects[_key(changed)] = changed

    def _receive(self, watch: Changes) -> None:
        with suppress(HarnessError):
            for change in watch:
                with self._arrival:
                    self._pending.append(change)
                    self._arrival.notify()
        with self._arrival:
            self._has_ended = True
            self._arrival.notify()


def _key(found: Object) -> str:
    """The API server lists in this order."""
    return f"{found['metadata'].get('namespace', '')}/{found['metadata']['name']}"


def _versions(objects: Iterable[Object]) -> dict[str, str]:
    return {_key(found): found["metadata"]["resourceVersion"] for found in objects}
