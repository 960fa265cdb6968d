"""The `chaos` fixture: plays the run's sequence, and shortens one that fails on further clusters."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from dra_conformance.cluster import backends
from dra_conformance.errors import HarnessError
from dra_conformance.explore import steps as words
from dra_conformance.explore.invariants import Violation
from dra_conformance.explore.player import Player
from dra_conformance.explore.shrink import shrink
from dra_conformance.kube.waiting import Deadline
from dra_conformance.plugin.link import Link
from dra_conformance.plugin.record import Measure
from dra_conformance.plugin.scene import Scene
from dra_conformance.skips import CannotApply

_MOST_TRIALS = 30
_RACE = " It did not show when each pod was waited for, so it may rest on a race: replay it with --repeat."


class Chaos:
    def __init__(self, scene: Scene, link: Link, measure: Measure, say: Callable[[str], None]) -> None:
        """`say` tells the user something at once."""
        self._scene, self._link, self._measure, self._say = scene, link, measure, say
        self.steps = words.read(link.steps, link.seed)

    def play(self) -> None:
        """Fails if an invariant breaks, with the shortest sequence that was seen to break it."""
        __tracebackhide__ = True
        assert self._scene.subject is not None
        player = Player(self._scene.subject, self._scene.workloads)
        try:
            player.play(self.steps)
        except Violation as violation:
            where = f"Seed {self._link.seed}, after {len(player.played)} of {len(self.steps)} steps."
            raise AssertionError(f"{where} {self._shortened(player, violation)}\n{violation}") from None
        self._measure("steps", len(self.steps))
        for name, count in sorted(player.counts.items()):
            self._measure(name, count)

    def _shortened(self, player: Player, violation: Violation) -> str:
        played = player.played
        if not self._link.spare_clusters:
            return f"It is not shortened, since each trial takes a new cluster.\nReplay: --steps={','.join(played)}"
        self._say(f"Shortening --steps={','.join(played)}, which breaks the rule that {violation.invariant}.")
        until = time.monotonic() + Deadline.SHRINK.seconds
        # Where a step showed the failure, a trial need not sit through the time-outs that winding down may meet.
        trial = partial(self._trial, violation.invariant, player.got_through)
        # Left to itself, shortening drops the waits, and ends at a sequence that failed once by its timing.
        calm = words.calmed(played)
        first_trials = int(calm != played)
        without_race = trial(calm) if first_trials else played
        shortest, trials = shrink(
            played if without_race is None else without_race,
            trial,
            lambda done: first_trials + done < _MOST_TRIALS and time.monotonic() < until,
            tidy=list if without_race is None else words.calmed,
        )
        return (
            f"Shortened to {len(shortest)} in {first_trials + trials} trials.{_RACE if without_race is None else ''}\n"
            f"Replay: --steps={','.join(shortest or ['settle'])}"
        )

    def _trial(self, invariant: str, wind_down: bool, steps: list[str]) -> list[str] | None:
        """A driver that has failed may be in any state, so no trial's cluster is used again."""
        needs = self._scene.cluster.needs
        try:
            with (
                self._link.lease(needs, second=True) as lease,
                closing(backends.attach(lease.handle, needs)) as cluster,
            ):
                scene = Scene(cluster, "trial", self._link.run_id, lasting=False)
                scene.workloads.open()
                subject = scene.start_subject(self._link.profile())
                player = Player(subject, scene.workloads)
                try:
                    player.play(steps, wind_down=wind_down)
                except Violation as violation:
                    if violation.invariant == invariant:
                        self._say(f"It still fails with --steps={','.join(player.played)}")
                        return player.played
                finally:
                    if subject.open_tap:
                        subject.open_tap.forget()
        except (HarnessError, AssertionError, CannotApply):
            # A trial that could not be played shows nothing, and must not hide the failure that was found.
            return None
        return None
