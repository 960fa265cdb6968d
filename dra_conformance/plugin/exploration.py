"""The `chaos` fixture: plays the run's sequence, and shortens one that fails on further clusters."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from dra_conformance.cluster import backends
from dra_conformance.errors import HarnessError, MetKnownGap
from dra_conformance.explore.generators import chaos as words
from dra_conformance.explore.invariants import RECOVERS, Violation, upholding
from dra_conformance.explore.player import Player
from dra_conformance.explore.shrink import MOST_TRIALS, shrink
from dra_conformance.explore.steps import Step, Verb
from dra_conformance.failures import Failure
from dra_conformance.plugin.context import CheckContext
from dra_conformance.plugin.record import Measure
from dra_conformance.plugin.worker_config import WorkerConfig
from dra_conformance.skips import CannotApply
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline

_RACE = " It did not show when each pod was waited for, so it may rest on a race: replay it with --repeat."


class _Sequence:
    """One playing of drawn steps."""

    def __init__(self, player: Player) -> None:
        self.player = player
        # The steps that were begun.
        self.played: list[str] = []
        self.got_through = False

    def play(self, drawn: list[str], *, wind_down: bool = True) -> None:
        """Raises a Violation as soon as an invariant is broken. Without `wind_down`, it ends at the last step."""
        steps = list(map(words.step_of, drawn))
        uses_api = (step.verb == Verb.CUT_WATCHES or (step.fault and step.fault.target == "api") for step in steps)
        with upholding(RECOVERS):
            self.player.pods.begin(with_api_proxy=any(uses_api))
            for word, step in zip(drawn, steps, strict=True):
                self.played.append(word)
                journal.note("faults", word)
                self.player.play([step])
            self.got_through = True
            self.player.play([Step(Verb.DRAIN)] * wind_down)


class Chaos:
    """The `dra_chaos` fixture: the sequence of disruptions that `--seed` and `--steps` stand for."""

    def __init__(self, context: CheckContext, run: WorkerConfig, measure: Measure, say: Callable[[str], None]) -> None:
        """`say` tells the user something at once."""
        self._context, self._run, self._measure, self._say = context, run, measure, say
        self.steps = words.read(run.options.steps, run.options.seed)

    def play(self) -> None:
        """Fails if an invariant breaks, with the shortest sequence that was seen to break it."""
        __tracebackhide__ = True
        assert self._context.subject is not None
        sequence = _Sequence(Player(self._context.subject, self._context.workloads))
        try:
            sequence.play(self.steps)
        except Violation as violation:
            where = f"Seed {self._run.options.seed}, after {len(sequence.played)} of {len(self.steps)} steps."
            raise Failure(f"{where} {self._shortened(sequence, violation)}\n{violation}") from None
        self._measure("steps", len(self.steps))
        for name, count in sorted(sequence.player.pods.counts.items()):
            self._measure(name, count)

    def _shortened(self, sequence: _Sequence, violation: Violation) -> str:
        played = sequence.played
        if not self._run.options.spare_clusters:
            return f"It is not shortened, since each trial takes a new cluster.\nReplay: --steps={','.join(played)}"
        self._say(f"Shortening --steps={','.join(played)}, which breaks the rule that {violation.invariant}.")
        until = time.monotonic() + Deadline.SHRINK.seconds
        # Where a step showed the failure, a trial need not sit through the time-outs that winding down may meet.
        trial = partial(self._trial, violation.invariant, sequence.got_through)
        # Left to itself, shortening drops the waits, and ends at a sequence that failed once by its timing.
        calm = words.calmed(played)
        first_trials = int(calm != played)
        without_race = trial(calm) if first_trials else played
        shortest, trials = shrink(
            played if without_race is None else without_race,
            trial,
            lambda done: first_trials + done < MOST_TRIALS and time.monotonic() < until,
            tidy=list if without_race is None else words.calmed,
        )
        return (
            f"Shortened to {len(shortest)} in {first_trials + trials} trials.{_RACE if without_race is None else ''}\n"
            f"Replay: --steps={','.join(shortest or ['settle'])}"
        )

    def _trial(self, invariant: str, wind_down: bool, steps: list[str]) -> list[str] | None:
        """A driver that has failed may be in any state, so no trial's cluster is used again."""
        assert self._context.subject is not None
        needs = self._context.cluster.needs
        try:
            with (
                self._run.lease(needs, second=True) as lease,
                closing(backends.attach(lease.handle, needs)) as cluster,
            ):
                context = CheckContext(cluster, "trial", self._run.run_id, lasting=False)
                context.open(self._run.profile())
                subject = context.start_subject(self._run.profile(), self._context.subject.discovered)
                sequence = _Sequence(Player(subject, context.workloads))
                try:
                    sequence.play(steps, wind_down=wind_down)
                except Violation as violation:
                    if violation.invariant == invariant:
                        self._say(f"It still fails with --steps={','.join(sequence.played)}")
                        return sequence.played
                finally:
                    context.abandon()
        except (HarnessError, AssertionError, CannotApply, MetKnownGap):
            # A trial that could not be played shows nothing, and must not hide the failure that was found.
            return None
        return None
