"""Defects in registration with the kubelet."""

import grpc

from fake_driver.hooks import Hooks
from fake_driver.protos import registration_pb2
from fake_driver.script import Script


class WrongPluginType(Hooks):
    def info(self, info: registration_pb2.PluginInfo) -> None:
        info.type = "ResourcePlugin"


class OnlyV1beta1(Hooks):
    def script(self, script: Script) -> None:
        script.api_versions = ["v1beta1"]


class RefusesRegistration(Hooks):
    def on_registration_status(self, context: grpc.ServicerContext) -> None:
        context.abort(grpc.StatusCode.INTERNAL, "cannot record the registration")
