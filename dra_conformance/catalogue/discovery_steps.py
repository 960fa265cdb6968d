"""What discovery does with a driver. A check that names a step in `step=` reports that step's failure."""

from enum import StrEnum, auto


class DiscoveryStep(StrEnum):
    """For `step=` in `@check`. Only the checks that ship have one."""

    REGISTER = auto()
    PUBLISH = auto()
    ALLOCATE = auto()
    PREPARE = auto()
    RUN = auto()
    DELIVER = auto()
    RELEASE = auto()
    REUSE = auto()
    DELIVER_EVERY_DEVICE = auto()
    RUN_TWO_CLAIMS = auto()
    WATCH_HEALTH = auto()
    TIME_PREPARE = auto()
    FAIL_PREPARE = auto()
    PREPARE_ALL_THAT_FIT = auto()
