"""The socket by which the kubelet discovers the driver."""

import grpc

from fake_driver.hooks import DriverHooks
from node_common.calls import CallLog
from node_common.protos import registration_pb2
from node_common.script import health_service
from node_common.serving import NOTIFY, REGISTRATION_SERVICE, serve, unary


class RegistrationService:
    def __init__(self, hooks: DriverHooks, log: CallLog) -> None:
        self._hooks, self._home, self._log = hooks, hooks.home, log
        self._server: grpc.Server | None = None

    def offer(self, wanted: bool) -> None:
        if wanted and self._server is None:
            methods = {
                "GetInfo": unary(self._get_info, registration_pb2.Empty),
                NOTIFY: unary(self._notify, registration_pb2.RegistrationStatus),
            }
            for stale in self._home.registration_sockets():
                stale.unlink(missing_ok=True)
            self._server = serve(
                self._home.registration_socket(self._home.script().reboots), {REGISTRATION_SERVICE: methods}
            )
        elif not wanted and self._server is not None:
            self._server.stop(None).wait()
            self._server = None

    def _get_info(self, _: registration_pb2.Empty, context: grpc.ServicerContext) -> registration_pb2.PluginInfo:
        script = self._home.script()
        self._log.note("GetInfo", error=script.info_error or None)
        if script.info_error:
            context.abort(grpc.StatusCode.INTERNAL, script.info_error)
        versions = [f"{version}.DRAPlugin" for version in script.api_versions]
        info = registration_pb2.PluginInfo(
            type="DRAPlugin",
            name=self._home.name,
            endpoint=str(self._home.dra_socket),
            supported_versions=[*versions, *map(health_service, script.health_versions)],
        )
        self._hooks.info(info)
        return info

    def _notify(
        self, status: registration_pb2.RegistrationStatus, context: grpc.ServicerContext
    ) -> registration_pb2.Empty:
        self._log.note(NOTIFY, error=None if status.plugin_registered else status.error or "refused")
        return registration_pb2.Empty()
