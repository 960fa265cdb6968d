"""Defects of a driver that pins containers to cores."""

from contextlib import suppress
from typing import Any, ClassVar

from fake_driver.grants import Held
from fake_driver.hooks import Choose, DriverHooks
from node_common.checkpoint import Grant, Refusal, read_checkpoint
from node_common.script import Script


class DoubleBooksCores(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"pin_cores": True}

    def script(self, script: Script) -> None:
        script.double_book_cpus = True


class NoSharedPool(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"pin_cores": True}
    keeps_shared_pool = False


class IgnoresEmptySharedPool(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"pin_cores": True, "nri": True}
    guards_empty_shared_pool = False


class KeepsCoresFromOtherPods(DriverHooks):
    """A container that it has moved off a claim's cores never gets them back."""

    needs: ClassVar[dict[str, object]] = {"pin_cores": True}
    gives_cores_back = False


class PinsOnlyOnce(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"pin_cores": True}

    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        marker = self.home.folder / f"pinned-{claim['metadata']['uid']}"
        for pin in (hook for device in spec["devices"] for hook in device["containerEdits"].get("hooks", [])):
            pin["args"][2] = f"if [ -e {marker} ]; then exit; fi; touch {marker}\n{pin['args'][2]}"


class FreesCoresOnContainerStop(DriverHooks):
    """The claim stays prepared, and its next container is pinned to cores that count as free."""

    needs: ClassVar[dict[str, object]] = {"pin_cores": True, "shares": 1, "nri": True}
    _freed: frozenset[str] = frozenset()

    def on_container_stop(self, pod_uid: str) -> None:
        with suppress(Refusal):
            self._freed |= {uid for uid, claim in read_checkpoint(self.home).items() if pod_uid in claim.pods}

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        self._freed -= {uid}
        return choose({other: grants for other, grants in held.items() if other not in self._freed})
