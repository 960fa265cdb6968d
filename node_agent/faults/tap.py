"""A tap between the real kubelet and an unmodified driver.

It registers as a newer instance of the driver, which the kubelet prefers, and passes each call on. None of the
driver's files is touched, so the kubelet is back with the driver as soon as the tap's own sockets are gone.
"""

import secrets
import shutil
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import grpc

from node_agent.inspect import dra_client, registry
from node_agent.protocol import KILLED_IN_CALL, OpenTap, TapRule
from node_common.calls import Call, CallLog, ClaimResult, read_calls
from node_common.protos import dra_pb2, registration_pb2
from node_common.script import HEALTH_VERSIONS, health_service
from node_common.serving import NOTIFY, POLL_SECONDS, REGISTRATION_SERVICE, serve, unary

_CONNECT_SECONDS = 10


class TapServer:
    def __init__(self, request: OpenTap) -> None:
        self._driver, self._kill_after_seconds = request.registration, request.kill_after_seconds
        self._folder = registry.PLUGINS / f"{registry.TAP_PREFIX}-{secrets.token_hex(4)}"
        self._folder.mkdir(parents=True)
        self._log = CallLog(self._folder / "calls.jsonl")
        self._rules: list[TapRule] = []
        self._fired: Counter[int] = Counter()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._servers = [serve(self._folder / "dra.sock", self._services())]
        methods = {
            "GetInfo": unary(self._get_info, registration_pb2.Empty),
            NOTIFY: unary(self._notify, registration_pb2.RegistrationStatus),
        }
        self._servers.insert(0, serve(registry.REGISTRY / f"{self._folder.name}.sock", {REGISTRATION_SERVICE: methods}))

    def set_rules(self, rules: list[TapRule]) -> None:
        self._rules = rules

    def calls(self) -> list[Call]:
        return read_calls(self._folder / "calls.jsonl")

    def close(self) -> None:
        self._closed.set()
        for server in self._servers:
            server.stop(1).wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _services(self) -> dict[str, dict[str, Any]]:
        # Bytes in and bytes out, so that fields which our protos lack pass through.
        services: dict[str, dict[str, Any]] = {
            f"k8s.io.kubelet.pkg.apis.dra.{version}.DRAPlugin": {
                method: grpc.unary_unary_rpc_method_handler(partial(self._pass_on, version, method))
                for method in ("NodePrepareResources", "NodeUnprepareResources")
            }
            for version in ("v1", "v1beta1")
        }
        return services | {
            name: {"NodeWatchResources": grpc.unary_stream_rpc_method_handler(partial(self._pass_health_on, name))}
            for name in map(health_service, HEALTH_VERSIONS)
        }

    def _get_info(self, _: registration_pb2.Empty, __: grpc.ServicerContext) -> registration_pb2.PluginInfo:
        return registration_pb2.PluginInfo(
            type=self._driver.type,
            name=self._driver.name,
            endpoint=str(self._folder / "dra.sock"),
            supported_versions=self._driver.supported_versions,
        )

    def _notify(self, status: registration_pb2.RegistrationStatus, _: grpc.ServicerContext) -> registration_pb2.Empty:
        self._log.note(NOTIFY, error=None if status.plugin_registered else status.error or "refused")
        return registration_pb2.Empty()

    def _pass_health_on(self, service: str, request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        with dra_client.dial(self._driver.endpoint) as channel:
            stub: Any = channel.unary_stream(f"/{service}/NodeWatchResources")
            reports = stub(request)
            context.add_callback(reports.cancel)
            try:
                yield from reports
            except grpc.RpcError as error:
                context.abort(error.code(), error.details() or "")

    def _pass_on(self, version: str, method: str, request: bytes, context: grpc.ServicerContext) -> bytes:
        with self._log.during(method) as call:
            asked = dra_pb2.ClaimsRequest.FromString(request).claims
            call.api_version = version
            call.claims = [ClaimResult(claim.uid, claim.name, claim.namespace) for claim in asked]
            rule = self._draw(call)
            action = rule.action if rule else None
            self._log.write(call)
            if action == "refuse":
                call.error = "the tap refused the call"
                context.abort(grpc.StatusCode.UNAVAILABLE, call.error)
            if action == "hold-call":
                self._hold(rule, context)
            if rule and action == "kill-in-call":
                return self._kill_in_call(call, rule, dra_client.dra_path(version, method), request, context)
            try:
                for _ in range(2 if action == "repeat" else 1):
                    reply = self._forward(dra_client.dra_path(version, method), request, context)
                    _note_results(call, reply)
            except grpc.RpcError as error:
                call.error = f"{error.code().name}: {error.details()}"
                context.abort(error.code(), error.details() or "")
            if action == "kill-before-reply":
                registry.signal_driver(self._driver.socket, kill=True)
                self._hold_reply(call, rule, context)
            if action == "drop-reply":
                call.detail, call.error = {"dropped": "reply"}, "the tap dropped the reply"
                context.abort(grpc.StatusCode.UNAVAILABLE, call.error)
            return reply

    def _kill_in_call(
        self, call: Call, rule: TapRule, path: str, request: bytes, context: grpc.ServicerContext
    ) -> NoReturn:
        with dra_client.dial(self._driver.endpoint) as channel:
            was_serving = _connects(channel)
            stub: Any = channel.unary_unary(path)
            pending = stub.future(request, timeout=min(context.time_remaining(), 3600))
            if rule.kill_at is None:
                pending.exception()
            else:
                time.sleep(self._kill_after_seconds * rule.kill_at)
            was_over = rule.kill_at is not None and pending.done()
            # Also where the tracer's step never came, so that the driver is always dead afterwards.
            registry.signal_driver(self._driver.socket, kill=True)
            if was_serving and not was_over and pending.code() == grpc.StatusCode.UNAVAILABLE:
                call.detail = {KILLED_IN_CALL: "yes"}
        # The kubelet's retry must not race with the driver's start.
        self._hold_reply(call, rule, context)
        call.error = "the tap killed the driver"
        context.abort(grpc.StatusCode.UNAVAILABLE, call.error)

    def _hold_reply(self, call: Call, rule: TapRule | None, context: grpc.ServicerContext) -> None:
        call.detail = call.detail | {"held": "reply"}
        self._log.write(call)
        self._hold(rule, context)

    def _forward(self, path: str, request: bytes, context: grpc.ServicerContext) -> bytes:
        with dra_client.dial(self._driver.endpoint) as channel:
            stub: Any = channel.unary_unary(path)
            return bytes(stub(request, timeout=min(context.time_remaining(), 3600)))

    def _draw(self, call: Call) -> TapRule | None:
        with self._lock:
            for rule in self._rules:
                ours = all(claim.namespace == rule.namespace for claim in call.claims)
                if ours and rule.method == call.method and (rule.times is None or self._fired[rule.id] < rule.times):
                    self._fired[rule.id] += 1
                    call.faults = [rule.id]
                    return rule
        return None

    def _hold(self, rule: TapRule | None, context: grpc.ServicerContext) -> None:
        while rule in self._rules and context.is_active() and not self._closed.wait(POLL_SECONDS):
            pass


def _connects(channel: grpc.Channel) -> bool:
    try:
        grpc.channel_ready_future(channel).result(_CONNECT_SECONDS)
    except grpc.FutureTimeoutError:
        return False
    return True


def _note_results(call: Call, reply: bytes) -> None:
    parsed: Any = (dra_pb2.PrepareReply if call.method == "NodePrepareResources" else dra_pb2.UnprepareReply)()
    with suppress(Exception):
        parsed.ParseFromString(reply)
    for claim in call.claims:
        if claim.uid not in parsed.claims:
            claim.error = "left out of the reply"
        else:
            claim.error = claim.error or parsed.claims[claim.uid].error or None
            claim.devices = [device.device_name for device in getattr(parsed.claims[claim.uid], "devices", [])]
