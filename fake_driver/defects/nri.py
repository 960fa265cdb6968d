"""Defects of an NRI plugin."""

import threading
from collections.abc import Callable
from typing import ClassVar

from msgspec.structs import replace

from fake_driver.defects.tools import count_start
from fake_driver.hooks import DriverHooks, Holdings
from node_common.checkpoint import Grant


def _unpinned(grants: list[Grant]) -> list[Grant]:
    return [replace(grant, cores=[]) for grant in grants]


class LeaksToEveryPod(DriverHooks):
    """A pod that has no claim gets every prepared device."""

    needs: ClassVar[dict[str, object]] = {"nri": True}

    def reads_pods(self) -> bool:
        return True

    def through_nri(self, holdings: Holdings) -> list[Grant]:
        return super().through_nri(holdings) if holdings.pod else _unpinned(holdings.node)


class LeaksToSiblings(DriverHooks):
    """It goes by the pod, and not by the container."""

    needs: ClassVar[dict[str, object]] = {"nri": True}

    def reads_pods(self) -> bool:
        return True

    def through_nri(self, holdings: Holdings) -> list[Grant]:
        return super().through_nri(holdings) if holdings.container else _unpinned(holdings.pod)


class SecondPodLacksDevice(DriverHooks):
    """It knows only the first pod of each claim."""

    needs: ClassVar[dict[str, object]] = {"nri_only": True, "no_sharing": True}

    def for_second_pod(self, claim_name: str) -> list[Grant]:
        return []


class LateNri(DriverHooks):
    """After a restart it serves the kubelet first, and connects to the runtime some seconds later."""

    needs: ClassVar[dict[str, object]] = {"nri_only": True}

    def can_deliver(self) -> bool:
        return True

    def connect_nri(self, connect: Callable[[], None]) -> None:
        if count_start(self.home):
            late = threading.Timer(5, connect)
            late.daemon = True
            late.start()
        else:
            connect()
