"""What can be done to one step of an unmodified driver. The tracer, the API proxy and the tap each carry some out."""

from typing import Literal

import msgspec

# A file operation, a hardware call, a request to the API server, or a call from the kubelet.
Target = Literal["file", "hardware", "api", "call"]
# A kill comes before a file operation, and after a hardware call.
# `kill-after` lets a request land first, and `cut-off` takes the API server away at it.
Action = Literal["fail", "kill", "stall", "lose-reply", "repeat", "kill-after", "cut-off"]


class When(msgspec.Struct, frozen=True):
    # Counted from 1, among the steps of this name. With no name, among all. A hardware call also goes by its digest.
    occurrence: int = 1
    name: str = ""
    # It also meets those that follow.
    lasting: bool = False

    def meets(self, name: str, occurrence: int, of_all: int) -> bool:
        """Whether it is now. The step is that `occurrence` of its name, and that one `of_all` steps."""
        beyond = (occurrence if self.name else of_all) - self.occurrence
        return self.name in ("", name) and (beyond == 0 or (beyond > 0 and self.lasting))


class Fault(msgspec.Struct, frozen=True):
    target: Target
    action: Action
    when: When = When()
    # The longest that the API proxy stalls a request.
    seconds: float = 0
