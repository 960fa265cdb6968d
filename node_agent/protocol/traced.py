"""What the tracer reports."""

from typing import Literal

import msgspec


class TracedCall(msgspec.Struct, frozen=True):
    syscall: str
    # A file operation's folder, or a hardware call's path, with a * for each number, bus address and UID.
    place: str
    occurrence: int
    path: str
    # The file that a rename takes away.
    source: str = ""
    succeeded: bool = False
    disturbed: bool = False
    target: Literal["file", "hardware"] = "file"
    # It is not known to be a mere read.
    changes: bool = True
    # The same for hardware calls with the same path and the same value, arguments or message.
    digest: str = ""
    # It may act on real hardware, or on more of the kernel than the node's own network.
    reaches_machine: bool = False
    # A second report of a stalled helper program: the driver has ended it.
    cut_short: bool = False
    # Of a read: how many changes came before it. A scan in the background upsets the count of reads, and not this one.
    after_changes: int = 0

    @property
    def name(self) -> str:
        """As a fault names it."""
        return f"{self.syscall} {self.place}" + f" after {self.after_changes}" * bool(self.after_changes)

    @property
    def may_be_polling(self) -> bool:
        """A driver also watches its devices by such hardware calls."""
        return not self.changes or self.syscall.startswith(("ioctl", "send", "exec"))
