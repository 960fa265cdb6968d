"""The sweeps of hardware calls, and when they may run."""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.generators import calls, hardware
from dra_conformance.explore.generators.calls import Disturbance, Trace
from dra_conformance.explore.loads import loads_for_calls
from dra_conformance.explore.player import Player
from dra_conformance.explore.recording import Recorder
from dra_conformance.explore.steps import Case, Load
from dra_conformance.explore.sweep import Sweep
from dra_conformance.skips import CannotApply, SkipKind

_NONE = "the driver makes no hardware call for a claim"
_ONLY_READS = "the driver's hardware calls for a claim only read"


class Consent(Enum):
    """To disturb hardware calls, which can wedge a real device."""

    GIVEN = auto()
    # The run's own node, whose devices are real only if the trace says so.
    FOR_STAND_INS = auto()
    WITHHELD = auto()


class HardwareSweeps:
    def __init__(
        self, subject: Subject, player: Player, sweep: Sweep, consent: Consent, is_new: Callable[[list[Trace]], bool]
    ) -> None:
        self._subject, self._player, self._sweep, self._consent, self._is_new = subject, player, sweep, consent, is_new
        self._recorder = Recorder(subject, player, sweep.note)
        if consent == Consent.WITHHELD:
            raise _not_asked_for("the node's hardware may be real")
        profile, client = subject.profile, subject.client
        # A template's requests may be of any form, and a claim of another class may need one of its own.
        if not (profile.claim.template or client.loaded.profile.claim.template):
            player.expected.earlier_class = subject.discovered.also_in_class

    def of_calls(self, disturbances: Sequence[Disturbance]) -> None:
        loads = [Load.ALONE] if self._player.expected.earlier_class else loads_for_calls(self._subject)
        traces = self._recorder.traces("hardware", loads)
        self._play(traces, calls.cases(traces, disturbances))

    def of_pods(self) -> None:
        direct = self._recorder.traces("hardware", [Load.ALONE])
        has_hooks = self._subject.has(DriverFeature.NRI)
        traces = [self._recorder.trace_of_pod(one.config) if has_hooks or one.form else one for one in direct]
        self._play(traces, hardware.in_pods(traces, direct))

    def slow(self) -> None:
        traces = self._recorder.traces("hardware", [Load.ALONE])
        self._play(traces, hardware.slow(traces))

    def hanging(self) -> None:
        traces = self._recorder.traces("hardware", [Load.TWO])
        self._subject.offers(any(trace.form for trace in traces), _NONE)
        self._subject.offers(self._are_apart(), "the first two claims are on one device")
        others = [self._recorder.trace("hardware", Load.TWO, one.config, "b") for one in traces]
        self._play(traces, hardware.hanging(traces, others), "the driver's hardware calls are the same for each device")

    def _play(self, traces: list[Trace], cases: Iterable[Case], otherwise: str = _ONLY_READS) -> None:
        subject, listed = self._subject, list(cases)
        subject.offers(any(trace.form for trace in traces), _NONE)
        if self._consent != Consent.GIVEN and (real := self._recorder.call_on_machine):
            raise _not_asked_for(f"the driver's {real} reaches this machine's hardware or kernel")
        subject.offers(any(case.is_required for case in listed), otherwise)
        if self._is_new(traces):
            self._sweep.play(listed)

    def _are_apart(self) -> bool:
        """Partitions that draw on one set of counters are one device."""
        known, origins = self._subject.inventory.known, self._player.expected.origins.values()
        first, second = (
            {(pool, one["counterSet"]) for pool, name in names for one in known[pool, name].get("consumesCounters", [])}
            | set(names)
            for names in (origin.device_names for origin in origins)
        )
        return not first & second


def _not_asked_for(why: str) -> CannotApply:
    how = "name this check, or `--feature hardware-faults`"
    return CannotApply(SkipKind.NOT_ASKED_FOR, f"{why}, and a fault can wedge a device; to run it all the same, {how}")
