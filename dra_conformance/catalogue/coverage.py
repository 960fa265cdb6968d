"""Which of a driver's devices, kinds of device, configurations and demos a check has tested."""

from collections.abc import Iterable
from enum import StrEnum

_NOT_REACHED = "the check ended first"


class Input(StrEnum):
    DEVICES = "devices"
    KINDS = "kinds of device"
    CONFIGURATIONS = "configurations"
    DEMOS = "demos"


class Tally:
    """One sort of input, by name. One that passes or fails is tested."""

    def __init__(self) -> None:
        # Why each is not tested, or None once it is.
        self.reasons: dict[str, str | None] = {}

    def tested(self, name: str) -> None:
        self.reasons[name] = None

    def not_tested(self, name: str, why: str) -> None:
        """It changes nothing for one that was tested in another way."""
        if self.reasons.get(name, why) is not None:
            self.reasons[name] = why


class Coverage:
    def __init__(self) -> None:
        self._tallies: dict[Input, Tally] = {}

    def of(self, sort: Input, names: Iterable[str] = ()) -> Tally:
        """`names` has all that there are. The statement adds up the tallies of all checks."""
        tally = self._tallies.setdefault(sort, Tally())
        tally.reasons = dict.fromkeys(names, _NOT_REACHED) | tally.reasons
        return tally

    def reasons(self) -> dict[str, dict[str, str | None]]:
        return {sort.value: dict(tally.reasons) for sort, tally in self._tallies.items()}


def added_up(parts: Iterable[dict[str, dict[str, str | None]]]) -> dict[str, dict[str, str | None]]:
    """What any part has tested is tested. Of the reasons for the rest, one that says more is kept."""
    whole: dict[str, dict[str, str | None]] = {}
    for part in parts:
        for sort, reasons in part.items():
            known = whole.setdefault(sort, {})
            known |= {
                name: why
                for name, why in reasons.items()
                if why is None or known.get(name, _NOT_REACHED) == _NOT_REACHED
            }
    return whole
