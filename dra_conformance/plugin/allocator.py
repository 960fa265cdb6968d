"""The allocation suite's fixture: it searches for worlds in which the scheduler breaks a rule, and reports them."""

import time
from collections.abc import Callable
from contextlib import closing
from itertools import chain, islice, repeat

from dra_conformance.allocation.known_gaps import SHAPES
from dra_conformance.allocation.manifest import manifest
from dra_conformance.allocation.player import Player
from dra_conformance.allocation.rules import Violation
from dra_conformance.allocation.search import MOST_FINDINGS, REPLAYS, Finding, Search
from dra_conformance.allocation.shapes import Shape
from dra_conformance.allocation.world import World
from dra_conformance.cluster import versions
from dra_conformance.errors import MetKnownGap
from dra_conformance.failures import Failure
from dra_conformance.plugin.context import CheckContext
from dra_conformance.plugin.record import Measure, Record
from dra_conformance.plugin.worker_config import WorkerConfig
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline


class Allocator:
    """The `dra_allocator` fixture: the worlds that `--seed` and `--worlds` stand for."""

    KNOWN_GAPS = tuple(shape.gap for shape in SHAPES)

    def __init__(
        self, check_id: str, context: CheckContext, run: WorkerConfig, record: Record, say: Callable[[str], None]
    ) -> None:
        """`say` tells the user something at once."""
        self._options, self._record, self._say = run.options, record, say
        self._handle = context.cluster.handle
        self._player = Player(context.cluster, f"allocation-{run.run_id}", run.run_id)
        self._shapes = [shape for shape in SHAPES if shape.needs <= set(self._handle.features)]
        named = run.options.expect_closed
        self._expected_closed = self.KNOWN_GAPS if check_id in named else named

    def search(self) -> None:
        """Fails for each finding that is no known gap of this release."""
        __tracebackhide__ = True
        from dra_conformance.allocation.generate import worlds

        with closing(self._player):
            self._player.open()
            journal.note("steps", "Play the example of each known gap")
            shown, failing_otherwise = self._play_examples()
            excused = [shape for shape in shown if shape.gap not in self._expected_closed]
            search, began = Search(self._player.play, excused, self._announce), time.monotonic()
            drawn = islice(worlds(self._options.seed_of_worlds, self._handle.features), self._options.worlds)
            journal.note("steps", "Play the generated worlds, and shrink each that breaks a rule")
            search.run(chain(zip(repeat(0), failing_otherwise), enumerate(drawn, 1)))
            self._describe(search, time.monotonic() - began)
        if faults := [*map(self._in_words, search.findings), *self._against_the_record(shown)]:
            raise Failure("\n\n".join(faults))
        if shown:
            first, *others = (shape.gap for shape in shown)
            also = [f"Also {gap.id}: {gap.summary} ({gap.link})." for gap in map(versions.gaps().__getitem__, others)]
            raise MetKnownGap(first, "\n".join([*also, f"Nothing else went wrong in {search.played} worlds."]))

    def _play_examples(self) -> tuple[dict[Shape, Violation], list[World]]:
        """The gaps that this scheduler has, and the examples that fail in another way than their gap's."""
        found: dict[World, Violation | None] = {}
        shown: dict[Shape, Violation] = {}
        release, features = self._handle.kubernetes, self._handle.features
        likely = [shape for shape in self._shapes if versions.gaps()[shape.gap].may_be_open_in(release, features)]
        # On a slow machine, a late event may hide a gap once.
        for shapes in (self._shapes, likely, likely):
            untold = [shape for shape in shapes if shape not in shown]
            together = [shape.example for shape in untold if not shape.rules[0].is_judged_alone]
            found |= zip(together, self._player.play(together), strict=True)
            for shape in untold:
                if shape.rules[0].is_judged_alone:
                    is_open = shape in likely and shape.gap not in self._expected_closed
                    retry = Deadline.SETTLE if is_open else Deadline.REACTION
                    (found[shape.example],) = self._player.play([shape.example], alone=True, retry=retry)
                if (violation := found[shape.example]) and shape.matches(shape.example, violation):
                    shown[shape] = violation
        shown = {shape: shown[shape] for shape in self._shapes if shape in shown}
        for shape, violation in shown.items():
            self._keep(f"{shape.gap}.yaml", shape.example, violation)
        explained = {shape.example for shape in shown}
        return shown, [world for world, violation in found.items() if violation and world not in explained]

    def _against_the_record(self, shown: dict[Shape, Violation]) -> list[str]:
        release, features = self._handle.kubernetes, self._handle.features
        faults = []
        for shape in self._shapes:
            gap = versions.gaps()[shape.gap]
            if shape not in shown:
                if gap.is_open_in(release, features) and not self._handle.own_binaries:
                    faults.append(f"{release} is recorded as having the gap {gap.id}, and does not show it.")
            elif gap.id in self._expected_closed:
                faults.append(f"The gap {gap.id} was expected to be closed, and remains.\n{shown[shape]}")
            elif not gap.may_be_open_in(release, features):
                faults.append(f"{release} should not have the gap {gap.id} ({gap.link}).\n{shown[shape]}")
        return faults

    def _announce(self, finding: Finding) -> None:
        self._keep(_file_of(finding), finding.world, finding.violation)
        self._say(f"World {finding.number} breaks this rule: {finding.violation.rule}.\n{finding.violation}")

    def _keep(self, file: str, world: World, violation: Violation) -> None:
        self._record.files[file] = manifest(world, violation, self._player.spelling, file)

    def _in_words(self, finding: Finding) -> str:
        how_often = "" if finding.recurrences == REPLAYS else f" It failed {finding.recurrences} of {REPLAYS} replays."
        return (
            f"World {finding.number} of seed {self._options.seed_of_worlds} breaks this rule: "
            f"{finding.violation.rule}.\n{finding.violation}\n"
            f"The evidence has its manifest, {_file_of(finding)}.{how_often}"
        )

    def _describe(self, search: Search, seconds: float) -> None:
        measure = Measure(self._record)
        measure("worlds", search.played)
        measure("worlds a second", search.played / seconds)
        for gap, numbers in search.met.items():
            self._record.note(f"Worlds that failed like {gap}: {len(set(numbers))}, from world {numbers[0]} on.")
        for violation in search.passing:
            self._record.note(f"Seen once, and not in replays: {violation}")
        if search.played < self._options.worlds:
            self._record.note(f"The search stopped at {MOST_FINDINGS} findings.")


def _file_of(finding: Finding) -> str:
    return f"world-{finding.number}-{finding.violation.rule.name.lower().replace('_', '-')}.yaml"
