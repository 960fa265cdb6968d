"""Defects that show as the driver ends, or when it runs twice: on two nodes, or in a rolling update."""

import socket
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, ClassVar

from fake_driver.defects.tools import refusing
from fake_driver.hooks import Claims, DriverHooks, Prepare, Unprepare
from node_common.api import NodeApiError
from node_common.checkpoint import read_checkpoint, write_checkpoint
from node_common.protos import dra_pb2


class LeavesSocket(DriverHooks):
    def on_stop(self) -> None:
        socket.socket(socket.AF_UNIX).bind(str(self.home.registration_socket(0)))


class FailsOnSigterm(DriverHooks):
    def on_stop(self) -> None:
        raise SystemExit(1)


class ForgetsEndedPods(DriverHooks):
    """At start it drops the records of claims whose pods are ending, and so has nothing to unprepare for them."""

    def on_start(self) -> None:
        with suppress(NodeApiError):
            pods = self.api.request("GET", "/api/v1/pods")["items"]
            ending = {pod["metadata"]["uid"] for pod in pods if "deletionTimestamp" in pod["metadata"]}
            prepared = read_checkpoint(self.home)
            write_checkpoint(self.home, {uid: one for uid, one in prepared.items() if not ending & set(one.pods)})

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        prepared = read_checkpoint(self.home)
        return refusing(claims, honest, lambda claim: claim.uid not in prepared, "")


class OnePoolForAllNodes(DriverHooks):
    @property
    def pool(self) -> str:
        return "default"


class ServesOnlyItsPublisher(DriverHooks):
    """Only the instance that published the pool knows its devices."""

    needs: ClassVar[dict[str, object]] = {"all_nodes": True}
    _has_published = False

    def slice(self, body: dict[str, Any], *, is_new: bool) -> dict[str, Any]:
        self._has_published = True
        return body

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        return refusing(claims, honest, lambda _: not self._has_published, "the device is not on this node")


class SkipsNeededUnprepare(DriverHooks):
    def slice(self, body: dict[str, Any], *, is_new: bool) -> dict[str, Any]:
        body["spec"]["skipNodeOperations"] = ["NodeUnprepareResources"]
        return body

    def read_claim(self, claim: Any) -> None:
        # So that it does not refuse the devices of the claims that it is never told to unprepare.
        for result in claim["status"]["allocation"]["devices"]["results"]:
            result["adminAccess"] = True


class InstancesShareNoLock(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"rolling_update": True, "prepare_delay": 0.2}

    def lock_out_other_instances(self) -> AbstractContextManager[object]:
        return nullcontext()


class InstanceKeepsStateInMemory(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"rolling_update": True}

    def on_start(self) -> None:
        self._known = set(read_checkpoint(self.home))

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        self._known.update(claim.uid for claim in claims)
        return honest(claims)

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return refusing(claims, honest, lambda claim: claim.uid not in self._known, "")


class LostRecordLeaks(InstancesShareNoLock):
    """It unprepares only what its checkpoint has."""

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        prepared = read_checkpoint(self.home)
        return refusing(claims, honest, lambda claim: claim.uid not in prepared, "")


class RepeatNeedsSameInstance(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"rolling_update": True}

    def on_start(self) -> None:
        self._own = set(read_checkpoint(self.home))

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        prepared = set(read_checkpoint(self.home))
        self._own = (self._own & prepared) | ({claim.uid for claim in claims} - prepared)
        return refusing(claims, honest, lambda claim: claim.uid not in self._own, "another instance has the claim")
