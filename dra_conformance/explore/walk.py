"""Plays the legs of a model one after the other, with no set-up between them, and shrinks a walk that fails."""

from collections.abc import Sequence

from msgspec.structs import replace

from dra_conformance.explore.generators.orders import LONG_WALK, PROBE, REST, ClaimModel, Leg, kind_of, legs, route
from dra_conformance.explore.shrink import MOST_TRIALS, shrink
from dra_conformance.explore.steps import Step, Verb
from dra_conformance.explore.sweep import Sweep
from dra_conformance.verdict.observation import Symptom

_END = (REST, Step(Verb.LINGER), PROBE)


class Walk:
    def __init__(self, sweep: Sweep, model: ClaimModel) -> None:
        self._sweep, self._model = sweep, model
        # Since the driver was last restored.
        self._steps: list[Step] = []

    def play(self) -> None:
        sweep, model = self._sweep, self._model
        by_id = {leg.case.id: leg for leg in legs(model, slow=sweep.slow)}
        with sweep.playing([leg.case for leg in by_id.values()]) as share:
            left = [by_id[case.id] for case in share]
            while left:
                state = model.after(self._steps)
                leg = min(left, key=lambda one: len(route(model, state, one.start)))
                left.remove(leg)
                sweep.count(leg.case, self._take(leg, (*route(model, state, leg.start), *leg.steps, PROBE)))
            if self._steps and (late := self._take(leg, _END)):
                sweep.symptoms.append(late)

    def _take(self, leg: Leg, steps: Sequence[Step]) -> Symptom | None:
        sweep, patiently = self._sweep, not self._sweep.symptoms
        self._steps += self._model.possible(steps, self._model.after(self._steps))
        seen = sweep.attempt(leg.case, steps, patiently=patiently)
        if not isinstance(seen, Symptom):
            return None
        walked, self._steps = self._steps, []
        own = self._model.read(leg.case.id)
        if earlier := next((one for one in sweep.symptoms if _is_same(one, seen, own)), None):
            # The leg alone would not replay what takes a long walk.
            return earlier if earlier.target == LONG_WALK else replace(seen, target=earlier.target)
        for candidate in (own, walked):
            if again := self._alone(candidate, patiently=True):
                return self._shrunk(candidate, again)
        sweep.start_over()
        # With the short wait it may only have been slow. With the long one it is a race, and stands.
        whole = self._model.case(walked)
        return replace(seen, case=whole.id, done=f"{leg.case.words}, in a longer walk") if patiently else None

    def _shrunk(self, steps: list[Step], seen: Symptom) -> Symptom:
        def trial(candidate: list[Step]) -> list[Step] | None:
            again = self._alone(candidate, patiently=False)
            return candidate if again and again.cause == seen.cause else None

        shortest, _ = shrink(steps, trial, MOST_TRIALS.__gt__, self._model.possible)
        confirmed = self._alone(shortest, patiently=True) if shortest != steps else None
        self._sweep.start_over()
        return confirmed or seen

    def _alone(self, steps: list[Step], *, patiently: bool) -> Symptom | None:
        case = self._model.case(steps)
        result = self._sweep.attempt(case, case.steps, patiently=patiently)
        return result if isinstance(result, Symptom) else None


def _is_same(earlier: Symptom, now: Symptom, steps: Sequence[Step]) -> bool:
    """It fails alike, and has the steps that an earlier failure was shrunk to."""
    verbs = (kind_of([step]) for step in steps)
    needed = [] if earlier.target == LONG_WALK else (earlier.target or "").split("+")
    return earlier.cause == now.cause and all(verb in verbs for verb in needed)
