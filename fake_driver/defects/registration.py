"""Defects in registration with the kubelet."""

import time

from fake_driver.hooks import Hooks
from fake_driver.protos import registration_pb2
from fake_driver.script import Script


class WrongPluginType(Hooks):
    def info(self, info: registration_pb2.PluginInfo) -> None:
        info.type = "ResourcePlugin"


class OnlyV1beta1(Hooks):
    def script(self, script: Script) -> None:
        script.api_versions = ["v1beta1"]


class SlowGetInfo(Hooks):
    """Its answer is sound, and comes after the one second that the kubelet waits."""

    def info(self, info: registration_pb2.PluginInfo) -> None:
        time.sleep(1.5)
