"""What a case is made of, whichever generator gave it."""

from dataclasses import dataclass
from enum import StrEnum, auto

from node_agent.protocol.fault import Fault


class Verb(StrEnum):
    @staticmethod
    def _generate_next_value_(name: str, *_: object) -> str:
        return name.lower().replace("_", "-")

    # Of a claim, on the driver's socket.
    PREPARE = auto()
    UNPREPARE = auto()
    DELETE = auto()
    # The same, with a hardware call that is slow, or that hangs while claim b is served.
    OUTLAST = auto()
    SERVE_BESIDE = auto()
    # A pod's whole life, with the fault at its start or at its end.
    RUN_POD = auto()
    END_POD = auto()
    # Of a pod, which is not waited for.
    START_POD = auto()
    DELETE_POD = auto()
    # Of the driver and its surroundings.
    RESTART = auto()
    KILL = auto()
    START_AFRESH = auto()
    RESTART_ON_OLD_SLICES = auto()
    RESTART_CONTAINER = auto()
    RESTART_KUBELET = auto()
    WIPE = auto()
    BREAK = auto()
    HEAL = auto()
    FLAP = auto()
    CUT_WATCHES = auto()
    OUTAGE = auto()
    # Of the driver's controller. RESET begins a case, and leaves it down.
    RESET = auto()
    START = auto()
    STOP = auto()
    CUT_OFF = auto()
    RECONNECT = auto()
    AWAIT_RUNNING = auto()
    AWAIT_DELETED = auto()
    # The step's fault waits for whatever comes next.
    ARM = auto()
    # These wait, or ask the oracles.
    LINGER = auto()
    SETTLE = auto()
    DRAIN = auto()
    PROBE = auto()
    PROBE_ACROSS_RESTART = auto()
    AWAIT_SLICES = auto()
    AWAIT_STATUS = auto()
    COUNT_FILES = auto()
    COMPARE = auto()
    EXPECT_FREE = auto()
    REST = auto()


@dataclass(frozen=True)
class Step:
    verb: Verb
    # The claim, a or b, or the number of the pod.
    name: str = ""
    # Which of the profile's valid configurations a new claim has, from 1.
    config: int = 0
    fault: Fault | None = None
    # What the kubelet does after the disturbed call has failed.
    then: Verb | None = None
    # The controller whose sweep it is in.
    controller: str = ""

    def __str__(self) -> str:
        return "-".join(filter(None, [self.verb, self.name, f"config-{self.config}" * bool(self.config)]))


class Load(StrEnum):
    """The claims that a case starts with."""

    # No claim is made beforehand.
    NONE = auto()
    # a is the smallest claim.
    ALONE = auto()
    # The same, while another claim stays prepared.
    BESIDE = auto()
    # a takes all capacity.
    ALL = auto()
    # a takes all of one device, of which a leaked share would leave too little.
    WHOLE_DEVICE = auto()
    # a and, if it fits, b.
    TWO = auto()
    # The same, and a belongs to a real pod.
    POD = auto()


@dataclass(frozen=True)
class Case:
    id: str
    # What it does, in the driver's own terms.
    words: str
    load: Load
    steps: tuple[Step, ...]
    # What it disturbs. Cases that fail alike with the same target are one finding.
    target: str
    # If not, it runs only with --slow, or when it is named.
    is_required: bool = True
    # Its step may be one that two clean runs met by chance, such as the driver's work in the background.
    may_miss: bool = False

    @property
    def disturbed_call(self) -> Step | None:
        return next((step for step in self.steps if step.fault and step.verb in (Verb.PREPARE, Verb.UNPREPARE)), None)
