"""Defects in registration with the kubelet."""

import time

from fake_driver.hooks import DriverHooks
from node_common.protos import registration_pb2
from node_common.script import Script


class WrongPluginType(DriverHooks):
    def info(self, info: registration_pb2.PluginInfo) -> None:
        info.type = "ResourcePlugin"


class OnlyV1beta1(DriverHooks):
    def script(self, script: Script) -> None:
        script.api_versions = ["v1beta1"]


class SlowGetInfo(DriverHooks):
    """Its answer is sound, and comes after the one second that the kubelet waits."""

    def info(self, info: registration_pb2.PluginInfo) -> None:
        time.sleep(1.5)
