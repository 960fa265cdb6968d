"""What a sweep found, with the cases of one cause as one finding."""

import re
import shlex
import textwrap
from dataclasses import dataclass, field

from dra_conformance.under_test.wire import REPLY, REQUEST

_PARTICULARS = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9]+(\.[0-9]+)?|\([A-Z_]+\)")
_LIST = re.compile(r"\b([\w*-]+)(, \1)+")
_MOST_NAMED = 6


def cause_of(seen: str) -> str:
    """The same for two failures that differ only in their claims, devices and times."""
    lines = _PARTICULARS.sub("*", _without(seen, REQUEST)).partition("Its output:")[0].splitlines()
    return "\n".join(_LIST.sub(r"\1", re.split("; | {", line)[0]) for line in lines[:2])


def blames_claim(seen: str, uid: str) -> bool:
    """A call names its claim whichever claim's remains made it fail."""
    return uid in _without(seen, REQUEST, REPLY)


def _without(seen: str, *starts: str) -> str:
    return "\n".join(line for line in seen.splitlines() if not line.lstrip().startswith(starts))


@dataclass
class Finding:
    # What was done in the first case, and what then went wrong.
    done: str
    seen: str
    cases: list[str] = field(default_factory=list)

    def in_words(self, replay: str) -> str:
        lines = [self.seen, f"Replay: {replay}" + "".join(f" --case={shlex.quote(case)}" for case in self.cases[:1])]
        if others := self.cases[1:]:
            more = f", and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
            lines.append(f"The same in: {' '.join(others[:_MOST_NAMED])}{more}")
        return f"{self.done}:\n" + textwrap.indent("\n".join(lines), "  ")


class Findings:
    def __init__(self) -> None:
        self._by_cause: dict[str, Finding] = {}

    def __len__(self) -> int:
        return len(self._by_cause)

    def knows(self, seen: str) -> bool:
        return cause_of(seen) in self._by_cause

    def add(self, case: str | None, done: str, seen: str) -> None:
        cases = self._by_cause.setdefault(cause_of(seen), Finding(done, seen)).cases
        if case and case not in cases:
            cases.append(case)

    @property
    def failed_cases(self) -> int:
        return len({case for finding in self._by_cause.values() for case in finding.cases})

    def in_words(self, replay: str) -> str:
        return "\n".join(finding.in_words(replay) for finding in self._by_cause.values())
