"""Defects that show only with time."""

import os
import threading
import time
from contextlib import suppress

from fake_driver.defects.inventory import Slice
from fake_driver.grants import Held
from fake_driver.hooks import Choose, DriverHooks
from fake_driver.publish.slices import SLICES
from node_common.api import NodeApiError
from node_common.checkpoint import Grant


class LeaksDescriptors(DriverHooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        os.open(os.devnull, os.O_RDONLY)
        return choose(held)


class LeaksThreads(DriverHooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        return choose(held)


class LeaksMemory(DriverHooks):
    _kept: tuple[bytes, ...] = ()

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        self._kept += (os.urandom(64 << 10),)
        return choose(held)


class LeavesFolders(DriverHooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        (self.home.plugin_folder / uid).mkdir(exist_ok=True)
        return choose(held)


class RemembersEveryClaim(DriverHooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        with (self.home.plugin_folder / "claims").open("a") as seen:
            print(uid, file=seen)
        return choose(held)


class RewritesSlices(DriverHooks):
    """Every ten seconds, with a new generation and the same devices."""

    _written_at = 0.0
    _name = ""

    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        self._name = body["metadata"]["name"]
        return body

    def on_tick(self) -> None:
        if self._name and time.monotonic() - self._written_at > 10:
            self._written_at = time.monotonic()
            with suppress(NodeApiError):
                found = self.api.request("GET", f"{SLICES}/{self._name}")
                found["spec"]["pool"]["generation"] += 1
                self.api.request("PUT", f"{SLICES}/{self._name}", found)
