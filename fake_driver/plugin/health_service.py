"""The device health stream."""

import itertools
import time
from collections.abc import Iterator
from functools import partial

import grpc

from fake_driver.hooks import DriverHooks
from node_common import ticks
from node_common.calls import CallLog
from node_common.protos import health_pb2
from node_common.script import Health, Script, health_service
from node_common.serving import Services, streaming

WATCH, REPORT = "NodeWatchResources", "HealthReport"
# Of more devices than this, the call log names only those that are not healthy.
_MOST_LOGGED = 128
_ON_THE_WIRE = {"Healthy": health_pb2.HEALTHY, "Unhealthy": health_pb2.UNHEALTHY, "Unknown": health_pb2.UNKNOWN}


class HealthService:
    def __init__(self, hooks: DriverHooks, log: CallLog) -> None:
        self._hooks, self._home, self._log = hooks, hooks.home, log

    def services(self) -> Services:
        return {
            health_service(version): {WATCH: streaming(partial(self._watch, version), health_pb2.WatchRequest)}
            for version in self._home.script().health_versions
        }

    def _watch(
        self, version: str, _: health_pb2.WatchRequest, context: grpc.ServicerContext
    ) -> Iterator[health_pb2.HealthReport]:
        self._hooks.on_health_call(context)
        opening = self._home.script()
        read, turns = None, itertools.count()
        played, sent, sent_at = opening.flap, None, 0.0
        with self._log.during(WATCH) as call:
            call.api_version = version
            self._log.write(call)
            while context.is_active():
                script = self._home.script()
                if script.health_stream_epoch != opening.health_stream_epoch:
                    call.error = "dropped the stream"
                    context.abort(grpc.StatusCode.UNAVAILABLE, call.error)
                if script is not read:
                    read = script
                    states = self._hooks.health({device.name: device.health for device in script.devices})
                    news = (states, [device.health_message for device in script.devices])
                if not script.health_silent:
                    if script.flap and script.flap != played:
                        played, sent = script.flap, None
                        for state in script.flap.states:
                            yield self._report(script, states | {script.flap.device: state})
                            time.sleep(script.flap.interval)
                    if news != sent or time.monotonic() - sent_at > self._hooks.health_refresh_seconds:
                        told = self._hooks.health_to_repeat(states, next(turns)) if news == sent else states
                        sent, sent_at = news, time.monotonic()
                        yield self._report(script, told)
                ticks.wait()

    def _report(self, script: Script, states: dict[str, Health]) -> health_pb2.HealthReport:
        devices = {device.name: device for device in script.devices}
        brief = len(states) > _MOST_LOGGED
        self._log.note(REPORT, {name: state for name, state in states.items() if not (brief and state == "Healthy")})
        return health_pb2.HealthReport(
            devices=[
                health_pb2.DeviceHealth(
                    device=health_pb2.DeviceId(pool_name=self._hooks.pool, device_name=name),
                    health=_ON_THE_WIRE[state],
                    last_updated_time=int(time.time()),
                    health_check_timeout_seconds=devices[name].health_timeout,
                    message=devices[name].health_message,
                )
                for name, state in states.items()
            ]
        )
