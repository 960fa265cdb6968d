"""Defects that a kubelet hides if it retries within seconds. A stock one retries after a minute or more."""

import math
import time

from fake_driver.defects.recovery import UnpreparesOnlyItsOwn
from fake_driver.defects.tools import refusing
from fake_driver.hooks import Claims, DriverHooks, Prepare, Unprepare
from node_common.protos import dra_pb2


class NeedsQuickRetry(DriverHooks):
    """A new process starts to wake the hardware at the first call, and gives up unless another comes within 10 s."""

    _is_awake, _woken_at = False, -math.inf

    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        if claims:
            self._is_awake |= time.monotonic() - self._woken_at < 10
            self._woken_at = time.monotonic()
        return refusing(claims, honest, lambda _: not self._is_awake, "the device is waking up")


class NeedsManyRetries(UnpreparesOnlyItsOwn):
    """Each unprepare of a claim that another process prepared takes one of five steps, and fails until the last."""

    _calls: tuple[str, ...] = ()

    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        inherited = [claim.uid for claim in claims if self.home.cdi_file(claim.uid).exists()]
        self._calls += tuple(uid for uid in inherited if uid not in self._prepared_here)
        return refusing(claims, honest, lambda claim: 0 < self._calls.count(claim.uid) < 5, "still draining")
