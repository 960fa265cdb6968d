"""Defects that show when a request to the API server goes wrong."""

import http
import threading
from contextlib import suppress
from typing import Any, ClassVar

from fake_driver.defects.inventory import Slice, also_publish
from fake_driver.hooks import Claims, DriverHooks, Prepare
from fake_driver.publish.slices import SLICES
from node_common.api import NodeApi, NodeApiError
from node_common.protos import dra_pb2


class GivesUpPublishing(DriverHooks):
    _has_failed = False

    def on_failure_to_publish(self) -> None:
        self._has_failed = True

    def slice(self, body: Slice, *, is_new: bool) -> Slice | None:
        return None if self._has_failed else body


class CreatesSliceTwice(DriverHooks):
    """As with generateName: a create whose reply was lost is repeated, and makes a second slice."""

    def slice(self, body: Slice, *, is_new: bool) -> Slice | None:
        if not is_new:
            return body
        try:
            self.api.request("POST", SLICES, body)
        except NodeApiError as error:
            if error.status != http.HTTPStatus.CONFLICT:
                raise
            also_publish(self, body)
        return None


class WatchesOnce(DriverHooks):
    """Once its watch has ended, it no longer learns that a slice is gone."""

    _watch: threading.Thread | None = None

    def on_tick(self) -> None:
        if self._watch is None:
            self._watch = threading.Thread(target=NodeApi().sit_out_watch, args=[SLICES], daemon=True)
            self._watch.start()

    def slice(self, body: Slice, *, is_new: bool) -> Slice | None:
        return None if self._watch and not self._watch.is_alive() else body


class SucceedsWithoutReadingClaim(DriverHooks):
    """A claim that it cannot read seems to have no device of this driver."""

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        reply = honest(claims)
        for result in reply.claims.values():
            if "InternalError" in result.error:
                result.error = ""
        return reply


class DropsFailedStatusWrite(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"claim_status": True}

    def write_status(self, claim: Any) -> None:
        with suppress(NodeApiError):
            super().write_status(claim)
