"""The controller's informer and work queue."""

import logging
import os
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from fake_driver.controller import defects, election
from fake_driver.controller.attacher import Attacher
from node_common.api import RESOURCE_API, NodeApi, NodeApiError

_CLAIMS = f"{RESOURCE_API}/resourceclaims"
_USER_AGENT = "fake-controller"
_RETRY_SECONDS = 0.2


def run(flags: Namespace, stopping: threading.Event) -> None:
    try:
        kind = defects.named(flags.defect) if flags.defect else Attacher
        vars(flags).update(dict.fromkeys(kind.needs, True))
        loop = _Loop(kind(NodeApi(_USER_AGENT), flags))
    except ValueError as error:
        flags.refuse(str(error))
        return

    def lead() -> None:
        if flags.leader_election:
            election.become_leader(NodeApi(_USER_AGENT), flags.name)
        loop.run()

    threading.Thread(target=lead, daemon=True).start()
    stopping.wait()


class _Loop:
    def __init__(self, attacher: Attacher) -> None:
        self._attacher, self._watcher = attacher, NodeApi(_USER_AGENT)
        self._changed = threading.Condition()
        # By UID: each claim as it was last seen, and those to be worked on.
        self._claims: dict[str, Any] = {}
        self._queue: dict[str, Any] = {}
        self._version: str | None = None

    def run(self) -> None:
        self._persist(self._attacher.begin)
        self._persist(self._list)
        self._queue = {uid: claim for uid, claim in self._queue.items() if self._attacher.takes_up(claim)}
        self._persist(self._add_orphans)
        threading.Thread(target=self._inform, daemon=True).start()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
                claim = self._queue.pop(uid := next(iter(self._queue)))
            try:
                is_wanted = uid in self._claims and self._attacher.is_wanted(claim)
                (self._attacher.attach if is_wanted else self._attacher.detach)(claim)
            except NodeApiError as error:
                self._meet(error)
                if self._attacher.retries(error):
                    with self._changed:
                        self._queue.setdefault(uid, claim)

    def _inform(self) -> None:
        while True:
            try:
                self._watch()
            except NodeApiError as error:
                self._meet(error)
            if not self._attacher.watches_again():
                return

    def _watch(self) -> None:
        if self._version is None:
            self._list()
        for event in self._watcher.watch(_CLAIMS, str(self._version)):
            if event["type"] == "ERROR":
                self._version = None
            else:
                self._version = event["object"]["metadata"]["resourceVersion"]
                self._add(event["object"], is_gone=event["type"] == "DELETED")

    def _list(self) -> None:
        listed = self._watcher.request("GET", _CLAIMS)
        for uid in self._claims.keys() - {claim["metadata"]["uid"] for claim in listed["items"]}:
            self._attacher.vanished(self._claims[uid])
            self._add(self._claims[uid], is_gone=True)
        for claim in listed["items"]:
            self._add(claim, is_gone=False)
        self._version = listed["metadata"]["resourceVersion"]

    def _add_orphans(self) -> None:
        for claim in self._attacher.orphans(self._claims):
            self._add(claim, is_gone=True)

    def _add(self, claim: Any, *, is_gone: bool) -> None:
        uid = claim["metadata"]["uid"]
        with self._changed:
            self._claims[uid] = self._queue[uid] = claim
            if is_gone:
                del self._claims[uid]
            self._changed.notify()

    def _persist(self, work: Callable[[], object]) -> None:
        while True:
            try:
                work()
            except NodeApiError as error:
                self._meet(error)
            else:
                return

    def _meet(self, error: NodeApiError) -> None:
        logging.warning("%s", error)
        is_outage = (error.status or HTTPStatus.BAD_GATEWAY) >= HTTPStatus.INTERNAL_SERVER_ERROR
        if is_outage and self._attacher.flags.exit_on_error:
            os._exit(1)
        time.sleep(_RETRY_SECONDS)
