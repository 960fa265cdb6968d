"""What a driver that was built with Go's -race or -cover has told of itself."""

import msgspec

# A process with the race detector would else take a second to exit, and do so with 66 once it has reported.
GORACE = "exitcode=0 atexit_sleep_ms=0"


class RaceReport(msgspec.Struct, frozen=True):
    # The same if it is read again, as after a reboot.
    id: str
    # Other output may stand between its lines, and its end may be missing.
    text: str


class CoveredFunction(msgspec.Struct, frozen=True):
    name: str
    file: str
    # Of "prepare", "unprepare" and "NRI": those that can come to it.
    paths: list[str]
    # Whether each has run, by its place and its number of statements as a coverage profile has them.
    blocks: dict[str, bool]


class GoReading(msgspec.Struct, frozen=True):
    # Of each program, if there are reports.
    build_infos: list[str] = []
    reports: list[RaceReport] = []
    functions: list[CoveredFunction] = []
