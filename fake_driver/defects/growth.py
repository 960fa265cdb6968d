"""Defects that show only with time."""

import os
import threading
import time
from contextlib import suppress

from fake_driver.api import ApiError
from fake_driver.defects.inventory import Slice
from fake_driver.grants import Grant, Held
from fake_driver.hooks import Choose, Hooks
from fake_driver.slices import SLICES


class LeaksDescriptors(Hooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        os.open(os.devnull, os.O_RDONLY)
        return choose(held)


class LeaksThreads(Hooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        return choose(held)


class LeaksMemory(Hooks):
    _kept: tuple[bytes, ...] = ()

    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        self._kept += (os.urandom(64 << 10),)
        return choose(held)


class LeavesFolders(Hooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        (self.home.plugin_folder / uid).mkdir(exist_ok=True)
        return choose(held)


class RemembersEveryClaim(Hooks):
    def book(self, uid: str, held: Held, choose: Choose) -> list[Grant]:
        with (self.home.plugin_folder / "claims").open("a") as seen:
            print(uid, file=seen)
        return choose(held)


class RewritesSlices(Hooks):
    """Every ten seconds, with a new generation and the same devices."""

    _written_at = 0.0
    _name = ""

    def slice(self, body: Slice, *, is_new: bool) -> Slice:
        self._name = body["metadata"]["name"]
        return body

    def on_tick(self) -> None:
        if self._name and time.monotonic() - self._written_at > 10:
            self._written_at = time.monotonic()
            with suppress(ApiError):
                found = self.api.request("GET", f"{SLICES}/{self._name}")
                found["spec"]["pool"]["generation"] += 1
                self.api.request("PUT", f"{SLICES}/{self._name}", found)
