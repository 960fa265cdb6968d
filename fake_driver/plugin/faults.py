"""Decides which of the script's faults a call meets."""

import threading
from collections import Counter

from node_common.calls import ClaimResult
from node_common.script import Method, ScriptedFault


def applies(fault: ScriptedFault, claim: ClaimResult) -> bool:
    return fault.claim in (None, claim.name) and (fault.device is None or fault.device in claim.devices)


class FaultCounter:
    def __init__(self, fired_earlier: Counter[int]) -> None:
        self._fired = fired_earlier.copy()
        self._lock = threading.Lock()

    def draw(self, faults: list[ScriptedFault], method: Method, claims: list[ClaimResult]) -> list[ScriptedFault]:
        """The faults that fire on this call. Each uses up one of its turns, however many claims it hits."""
        with self._lock:
            drawn = [
                fault
                for fault in faults
                if fault.method == method
                and (fault.times is None or self._fired[fault.id] < fault.times)
                and any(applies(fault, claim) for claim in claims)
            ]
            self._fired.update(fault.id for fault in drawn)
            return drawn
