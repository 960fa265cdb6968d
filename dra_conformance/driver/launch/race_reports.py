"""Reads a report of Go's race detector."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dra_conformance.verdict.observation import Race, Upstream
from dra_conformance.verdict.upstream import HELPER_MODULE, REGISTRATION_STATUS_RACES
from node_agent.inspect.build_info import main_module, module_version

_ACCESS = re.compile(r"((?:previous )?(?:atomic )?(?:read|write)) at 0x[0-9a-f]+ by ", re.IGNORECASE)
_CREATION = re.compile(r"Goroutine \d+ \(\w+\) created at:")
_FUNCTION, _PLACE = re.compile(r"  (\S.*)\(\)"), re.compile(r"      (\S.*:\d+)(?: \+0x[0-9a-f]+)?")
# What the compiler adds to a function's name: type arguments, and the numbers of its literals and wrappers.
_OF_THE_BUILD = re.compile(r"\[.*\]|[(*)]|-fm$|-range\d+|\.(func|gowrap|deferwrap)?\d+\b")
_STATUS_HANDLER = "._Registration_NotifyRegistrationStatus_Handler"
_INNERMOST_FRAMES, _MOST_FRAMES = 5, 10
_LOST = "[the race detector no longer had this stack]"


class _Frame(NamedTuple):
    function: str
    # The file's base name and the line. Its folder is one of the machine that built it.
    place: str

    @property
    def package(self) -> str:
        folder, slash, last = self.function.partition("[")[0].rpartition("/")
        return folder + slash + last.partition(".")[0].replace("%2e", ".")

    @property
    def is_standard(self) -> bool:
        return self.package != "main" and "." not in self.package.partition("/")[0]

    def is_of(self, modules: Sequence[str]) -> bool:
        return any(f"{self.package}/".startswith(f"{module}/") for module in modules)


class _Access(NamedTuple):
    kind: str
    # The innermost first.
    frames: list[_Frame]


def race_in(report: str, build_infos: Sequence[str]) -> Race | None:
    """`build_infos` are those of the driver's programs. None if the report breaks off within an access."""
    accesses, own = _accesses(report), _own_modules(build_infos)
    if len(accesses) != 2:
        return None
    first, second = sorted(_name_of(access, own) for access in accesses)
    lines = [f"A data race within {first}." if first == second else f"A data race between {first} and {second}."]
    innermost = [frames[0] for access in accesses if (frames := _outside_standard_library(access))]
    if len(innermost) == 2 and not any(frame.is_of(own) for frame in innermost):
        is_called = any(frame.is_of(own) for access in accesses for frame in access.frames)
        whose = "The driver calls that code." if is_called else "Neither stack has code of the driver's."
        lines.append(f"Both accesses are in {' and '.join(dict.fromkeys(map(_library_of, innermost)))}. {whose}")
    for access in accesses:
        lines += [f"{access.kind}:", *_in_words(access.frames, own)]
    return Race(f"{first}+{second}", "\n".join(lines), _known_fault(accesses, own, build_infos))


def race_cut_short(report: str, build_infos: Sequence[str]) -> Race:
    """For a report that `race_in` cannot read. That it began shows that there was a race."""
    lines, own = ["A data race whose report breaks off, as when its process is killed."], _own_modules(build_infos)
    for access in _accesses(report):
        lines += [f"{access.kind}:", *_in_words(access.frames, own)]
    return Race("cut-short", "\n".join(lines))


def _own_modules(build_infos: Sequence[str]) -> list[str]:
    return ["main", *map(main_module, build_infos)]


def _known_fault(accesses: list[_Access], own: Sequence[str], build_infos: Sequence[str]) -> Upstream | None:
    """The helper hands the status on with no lock, so a read of its fields races too, with their decoding."""
    version = next(filter(None, (module_version(info, HELPER_MODULE) for info in build_infos)), None)
    writes = [access.frames for access in accesses if access.kind.lower().endswith("write")]
    is_known = all(
        any(frame.function.endswith(_STATUS_HANDLER) for frame in frames)
        and not any(frame.is_of(own) for frame in frames)
        for frames in writes
    )
    return Upstream(REGISTRATION_STATUS_RACES.id, version) if writes and is_known and version else None


def _accesses(report: str) -> list[_Access]:
    """Those whose stack is whole. The driver's other output may stand between any two lines."""
    accesses: list[_Access] = []
    function = None
    for line in report.split("\n"):
        if _CREATION.search(line):
            return accesses
        if access := _ACCESS.search(line):
            accesses.append(_Access(access[1], []))
        elif accesses and function and (place := _PLACE.fullmatch(line)):
            accesses[-1].frames.append(_Frame(function, place[1].rpartition("/")[2]))
        elif len(accesses) == 2 and not line and accesses[-1].frames:
            return accesses
        function = found[1] if (found := _FUNCTION.fullmatch(line)) else None
    return accesses if "failed to restore the stack" in report else accesses[:-1]


def _name_of(access: _Access, own: Sequence[str]) -> str:
    """The innermost function of the driver's, or else of a library. It stays the same from build to build."""
    frames = [one for one in access.frames if one.is_of(own)] or _outside_standard_library(access)
    return _OF_THE_BUILD.sub("", frames[0].function).rpartition("/")[2] if frames else "unknown"


def _outside_standard_library(access: _Access) -> list[_Frame]:
    return [frame for frame in access.frames if not frame.is_standard] or access.frames


def _library_of(frame: _Frame) -> str:
    return f"the Go helper ({frame.package})" if frame.is_of([HELPER_MODULE]) else frame.package


def _in_words(frames: list[_Frame], own: Sequence[str]) -> list[str]:
    """The innermost frames, and then the driver's."""
    lines: list[str] = []
    for number, frame in enumerate(frames):
        if number < _INNERMOST_FRAMES or (frame.is_of(own) and len(lines) < 2 * _MOST_FRAMES):
            lines += [f"  {frame.function}", f"      {frame.package}/{frame.place}"]
        elif lines[-1] != "  ...":
            lines.append("  ...")
    return lines or [f"  {_LOST}"]
