"""NodePrepareResources and NodeUnprepareResources, with the script's faults laid over honest work."""

import os
import signal
import time
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import grpc

from fake_driver.grants import own_results
from fake_driver.hooks import Claims, DriverHooks
from fake_driver.plugin.faults import FaultCounter, applies
from fake_driver.state import cdi
from fake_driver.state.ledger import Ledger
from node_common import ticks
from node_common.api import NodeApiError, claim_path
from node_common.calls import Call, CallLog, ClaimResult
from node_common.checkpoint import Refusal
from node_common.protos import dra_pb2
from node_common.script import Method, ScriptedFault
from node_common.serving import Handler, Services, unary

PREPARE, UNPREPARE = "NodePrepareResources", "NodeUnprepareResources"


class DraService:
    def __init__(self, hooks: DriverHooks, log: CallLog) -> None:
        self._hooks, self._home, self._api, self._log = hooks, hooks.home, hooks.api, log
        self._ledger = Ledger(hooks)
        self._ready_at = time.monotonic() + hooks.shape.ready_delay
        self._faults = FaultCounter(log.faults_fired_earlier)

    def services(self) -> Services:
        return {
            f"k8s.io.kubelet.pkg.apis.dra.{version}.DRAPlugin": {
                PREPARE: self._handler(self._hooks.prepare, partial(self._prepare, version)),
                UNPREPARE: self._handler(self._hooks.unprepare, partial(self._unprepare, version)),
            }
            for version in self._home.script().api_versions
        }

    def _handler(self, around: Callable[..., Any], honest: Callable[..., Any]) -> Handler:
        def handle(request: dra_pb2.ClaimsRequest, context: grpc.ServicerContext) -> Any:
            self._hooks.serving.context = context
            return around(list(request.claims), partial(honest, context))

        return unary(handle, dra_pb2.ClaimsRequest)

    def _prepare(self, version: str, context: grpc.ServicerContext, request: Claims) -> dra_pb2.PrepareReply:
        with self._log.during(PREPARE) as call:
            call.api_version, call.time_allowed, call.claims = version, context.time_remaining(), _results_for(request)
            objects = {claim.uid: self._fetch(claim) for claim in call.claims}
            faults = self._faults_before_work(call, "prepare", context)
            reply = dra_pb2.PrepareReply()
            for claim in call.claims:
                result = reply.claims[claim.uid]
                if claim.error is None:
                    result.devices.extend(self._prepare_claim(claim, objects[claim.uid]))
                result.error = claim.error or ""
                result.error_type = dra_pb2.PERMANENT if claim.permanent else dra_pb2.UNKNOWN
            _faults_after_work(call, faults, reply)
            return reply

    def _unprepare(self, version: str, context: grpc.ServicerContext, request: Claims) -> dra_pb2.UnprepareReply:
        with self._log.during(UNPREPARE) as call:
            call.api_version, call.time_allowed, call.claims = version, context.time_remaining(), _results_for(request)
            for claim in call.claims:
                claim.devices = self._ledger.devices_of(claim.uid)
            faults = self._faults_before_work(call, "unprepare", context)
            reply = dra_pb2.UnprepareReply()
            for claim in call.claims:
                if claim.error is None:
                    try:
                        self._ledger.unprepare(claim.uid)
                    except Refusal as refusal:
                        claim.error = str(refusal)
                reply.claims[claim.uid].error = claim.error or ""
            _faults_after_work(call, faults, reply)
            return reply

    def _fetch(self, claim: ClaimResult) -> Any:
        try:
            found = self._api.request("GET", claim_path(claim.namespace, claim.name))
        except NodeApiError as error:
            claim.error = f"cannot read the claim: {error}"
            return None
        if found["metadata"]["uid"] != claim.uid:
            claim.error = "the claim was replaced by another of the same name"
        elif "allocation" not in found.get("status", {}):
            claim.error = "the claim is not allocated"
        claim.devices = [result["device"] for result in own_results(self._home.name, found)]
        return found

    def _prepare_claim(self, claim: ClaimResult, found: Any) -> list[dra_pb2.Device]:
        try:
            if time.monotonic() < self._ready_at:
                raise Refusal("the driver is still starting")
            grants = self._ledger.prepare(found, self._home.script())
        except Refusal as refusal:
            claim.error = str(refusal)
            return []
        return [
            dra_pb2.Device(
                request_names=[grant.request],
                pool_name=grant.pool,
                device_name=grant.device,
                cdi_device_ids=[] if self._hooks.shape.nri_only else [cdi.device_id(self._home.name, grant.cdi_name)],
                share_id=grant.share_id,
            )
            for grant in grants
        ]

    def _faults_before_work(self, call: Call, method: Method, context: grpc.ServicerContext) -> list[ScriptedFault]:
        faults = self._faults.draw(self._home.script().faults, method, call.claims)
        call.faults = [fault.id for fault in faults]
        self._log.write(call)
        for fault in faults:
            if fault.kind in ("delay", "hang"):
                self._stall(call, fault, context)
            elif fault.kind == "grpc-error":
                call.error = f"{fault.code}: {fault.message}"
                context.abort(grpc.StatusCode[fault.code], fault.message)
            elif fault.kind in ("error", "permanent-error"):
                for claim in call.claims:
                    if applies(fault, claim):
                        claim.error, claim.permanent = fault.message, fault.kind == "permanent-error"
        return faults

    def _stall(self, call: Call, fault: ScriptedFault, context: grpc.ServicerContext) -> None:
        """A hang lasts until its fault is lifted, which makes it a barrier."""
        until = time.monotonic() + fault.seconds if fault.kind == "delay" else float("inf")
        while time.monotonic() < until and fault in self._home.script().faults:
            if not context.is_active():
                call.error = "the caller gave up"
                context.abort(grpc.StatusCode.CANCELLED, call.error)
            ticks.wait()


def _results_for(request: Claims) -> list[ClaimResult]:
    return [ClaimResult(claim.uid, claim.name, claim.namespace) for claim in request]


def _faults_after_work(
    call: Call, faults: list[ScriptedFault], reply: dra_pb2.PrepareReply | dra_pb2.UnprepareReply
) -> None:
    for fault in faults:
        if fault.kind == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        elif fault.kind == "extra-claim":
            reply.claims.get_or_create(str(uuid.uuid4()))
            call.error = "added a claim to the reply"
        elif fault.kind == "omit-claim":
            for claim in call.claims:
                if applies(fault, claim):
                    reply.claims.pop(claim.uid, None)
                    claim.error = "left out of the reply"
