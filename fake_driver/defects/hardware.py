"""Defects that show when a hardware call fails, is followed by a kill, or takes long; or in what such calls leave."""

import subprocess
import threading
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import ClassVar

from fake_driver.hardware import Work
from fake_driver.hooks import DriverHooks


class _OnSysfs(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"hardware": "sysfs"}


class IgnoresFailedHardwareCall(_OnSysfs):
    def set_up(self, device: str, works: list[Work]) -> None:
        for work in works:
            with suppress(OSError):
                work.do()


class IgnoresFailedUndoing(_OnSysfs):
    def tear_down(self, device: str, works: list[Work]) -> None:
        for work in works:
            with suppress(OSError):
                work.undo()


class SkipsHardwareInRetry(_OnSysfs):
    """It notes that a device is set up before the work is done."""

    def set_up(self, device: str, works: list[Work]) -> None:
        if not (mark := self.home.plugin_folder / f"set-up-{device}").exists():
            mark.touch()
            super().set_up(device, works)

    def tear_down(self, device: str, works: list[Work]) -> None:
        super().tear_down(device, works)
        self.remove(self.home.plugin_folder / f"set-up-{device}")


class RecordsAfterHardware(_OnSysfs):
    """Unprepare passes over a device that it has no note of."""

    def set_up(self, device: str, works: list[Work]) -> None:
        super().set_up(device, works)
        (self.home.plugin_folder / f"set-up-{device}").touch()

    def tear_down(self, device: str, works: list[Work]) -> None:
        if (mark := self.home.plugin_folder / f"set-up-{device}").exists():
            super().tear_down(device, works)
            mark.unlink()


class KeepsHardwareStateInMemory(_OnSysfs):
    _set_up: frozenset[str] = frozenset()

    def set_up(self, device: str, works: list[Work]) -> None:
        self._set_up |= {device}
        super().set_up(device, works)

    def tear_down(self, device: str, works: list[Work]) -> None:
        if device in self._set_up:
            super().tear_down(device, works)


class UnprepareOvertakesHardware(_OnSysfs):
    def lock_for_hardware(self, claim_uid: str) -> AbstractContextManager[object]:
        return nullcontext()


class OneLockForAllDevices(_OnSysfs):
    @cached_property
    def _lock(self) -> threading.Lock:
        return threading.Lock()

    def lock_for_hardware(self, claim_uid: str) -> AbstractContextManager[object]:
        return self._lock


class RetryStartsOver(_OnSysfs):
    """A prepare whose caller has gone stays unfinished, and the next one first rolls it back."""

    _unfinished: frozenset[str] = frozenset()

    def set_up(self, device: str, works: list[Work]) -> None:
        if device in self._unfinished:
            super().tear_down(device, works)
        self._unfinished |= {device}
        super().set_up(device, works)
        if not self.caller_is_waiting():
            raise OSError("the caller gave up")
        self._unfinished -= {device}


class EndsHelperWithCall(DriverHooks):
    """As exec.CommandContext does with the call's context."""

    needs: ClassVar[dict[str, object]] = {"hardware": "helper"}

    def set_up(self, device: str, works: list[Work]) -> None:
        assert self.hardware is not None
        with subprocess.Popen(self.hardware.helper(device, 1)) as helper:
            while helper.poll() is None:
                if not self.caller_is_waiting():
                    helper.kill()
                time.sleep(0.01)
        if helper.returncode:
            raise OSError(f"the helper program ended with {helper.returncode}")


class NeverUndoesHardware(_OnSysfs):
    def tear_down(self, device: str, works: list[Work]) -> None:
        pass
