"""A claim gets the same whatever was prepared before it, and whatever is prepared beside it."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations

from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container_edits import Edit, devices_named
from dra_conformance.driver.devices.facts import EXPECTATION, FILE, INSPECT, PROBE, Fact, Facts
from dra_conformance.driver.oracles.conflicts import variants
from dra_conformance.driver.oracles.effects import Effects
from dra_conformance.driver.oracles.samples import Difference, Look, Samples, confirmed, difference, effect_of
from dra_conformance.driver.profile.configs import canonical
from dra_conformance.kube.kinds import Object
from dra_conformance.text import as_json

_NUMBER = re.compile(r"\d+")
# A number, perhaps with a unit.
_READING = re.compile(r"[-+]?\d[\d.:hm]*\D{0,4}")


class History:
    def __init__(self, effects: Effects, neighbour: ClaimRef | None) -> None:
        """`neighbour` is a second held claim, if one fits."""
        self._effects, self._observer, self._neighbour = effects, effects.observer, neighbour

    def assert_has_no_bearing(self, valid: Sequence[Object], paired: Sequence[Object]) -> bool:
        """Returns whether any configuration has a visible effect. Those in `paired` also follow one another."""
        unseen = list(valid)
        for in_pod in self._observer.ways:
            # Without a configuration, it is not worth a pod.
            if unseen or not in_pod:
                visible = self._assert_seen_in(in_pod, unseen, paired)
                unseen = [config for config in unseen if not _among([config], visible)]
        for config in valid:
            self._effects.note(config, not _among([config], unseen))
        return len(unseen) < len(valid)

    def _assert_seen_in(self, in_pod: bool, configs: Sequence[Object], paired: Sequence[Object]) -> list[Object]:
        """Returns the configurations whose effect shows in this way."""
        effects, own, neighbour = self._effects, self._effects.claim, self._neighbour
        # A driver that keeps something can never again be asked for the first claims, so there are several.
        plain = effects.alone(None, in_pod=in_pod)
        for _ in range(1 if in_pod else 2):
            plain.again()
        if neighbour and not in_pod:
            self._assert_same_after(None, neighbour, None, in_pod)
        visible = []
        for config in configs:
            if not (configured := effects.alone(config, in_pod=in_pod)).refusal:
                self._assert_same_after(config, own, None, in_pod)
                if effect_of(configured, plain):
                    effects.note(config, True)
                    visible.append(config)
        # An earlier check may have left a configuration's values in the device, and then only others show that.
        is_worth_it = visible or in_pod == self._observer.ways[0]
        for variant in variants(_among(configs, paired)) if is_worth_it else ():
            if not effects.alone(variant, in_pod=in_pod).refusal:
                self._assert_same_after(variant, own, None, in_pod)
        few = _among(visible, paired)
        for earlier, later in permutations(few, 2):
            self._assert_same_after(earlier, own, later, in_pod)
        if neighbour and few and neighbour.device_names.isdisjoint(own.device_names):
            self._assert_unmoved_by(neighbour, few, in_pod)
        return visible

    def _assert_same_after(self, earlier: Object | None, on: ClaimRef, later: Object | None, in_pod: bool) -> None:
        effects = self._effects

        def replay() -> Facts:
            with self._observer.prepared(effects.given(earlier, to=on), in_pod=in_pod):
                pass
            return self._observer.look(effects.given(later), in_pod=in_pod).facts

        before, after = effects.alone(later, in_pod=in_pod), _samples(replay)
        its_facts = frozenset[Fact]() if earlier is None else effects.alone(earlier, in_pod=in_pod).always
        found = confirmed(partial(left_by, earlier, its_facts, before, after), after)
        if found and earlier is not None:
            effects.note(earlier, True)
        assert not found, (
            f"After a claim {_with(earlier)} for {on.devices_in_words} was prepared and unprepared, a claim "
            f"{_with(later)} for {effects.claim.devices_in_words} gets something else than before:{found}"
        )

    def _assert_unmoved_by(self, neighbour: ClaimRef, configs: Sequence[Object], in_pod: bool) -> None:
        """Any neighbour may change what is left for a claim, so a configured one is held against a plain one."""
        effects = self._effects
        # A pod has what it got when it started, so only on the node can a later claim be seen to change it.
        for comes_first in (True,) if in_pod else (True, False):
            usual = _samples(partial(self._beside, neighbour, comes_first, in_pod))
            for config in configs:
                configured = effects.given(config, to=neighbour)
                if self._observer.refusal_of(configured).refusal:
                    continue
                seen = _samples(partial(self._beside, configured, comes_first, in_pod))
                found = confirmed(partial(_own_difference, usual, seen, neighbour), seen, usual)
                assert not found, (
                    f"A claim without a configuration for {effects.claim.devices_in_words} gets something else if the "
                    f"claim for {neighbour.devices_in_words}, which is prepared {'before' if comes_first else 'after'} "
                    f"it, has {as_json(config)}:{found}"
                )

    def _beside(self, neighbour: ClaimRef, comes_first: bool, in_pod: bool) -> Facts:
        prepared, own = partial(self._observer.prepared, in_pod=in_pod), self._effects.claim
        first, second = (neighbour, own) if comes_first else (own, neighbour)
        with prepared(first) as watch_first, prepared(second) as watch_second:
            return (watch_second if comes_first else watch_first)().facts


def _samples(take: Callable[[], Facts]) -> Samples:
    return Samples(Look(take()), take)


def _among(configs: Sequence[Object], others: Sequence[Object]) -> list[Object]:
    wanted = set(map(canonical, others))
    return [config for config in configs if canonical(config) in wanted]


def _with(config: Object | None) -> str:
    return "without a configuration" if config is None else f"with {as_json(config)}"


def _own_difference(usual: Samples, seen: Samples, neighbour: ClaimRef) -> Difference:
    """What tells of the whole node may rightly tell of the neighbour too."""
    devices = [name for _, name in neighbour.device_names]

    def is_own(fact: Fact) -> bool:
        is_of_node = fact.kind in (INSPECT, PROBE, EXPECTATION) and not fact.request
        return not (is_of_node or devices_named([Edit(*fact[:3])], devices))

    found = difference(usual, seen).only(is_own)
    # In a file, the neighbour's entry may be added.
    return found if found.lacking else found.only(lambda fact: fact.kind != FILE)


def left_by(earlier: Object | None, its_facts: Facts, before: Samples, after: Samples) -> Difference:
    """What has changed, less the numbers that may have drifted, as an uptime or a temperature does.

    `before` cannot be repeated. So a number that has replaced another counts only if it is steady, and is the earlier
    claim's. In what a tool prints, it must be in the earlier configuration itself.
    """
    found, in_config = difference(before, after), set(_NUMBER.findall(as_json(earlier)))
    unsteady = {fact[:2] for samples in (before, after) for fact in samples.ever - samples.always}

    def is_explained(fact: Fact) -> bool:
        is_configured = in_config & set(_NUMBER.findall(fact.value))
        return bool(is_configured) or (fact in its_facts and fact.kind not in (INSPECT, PROBE))

    replaced = {fact[:2] for fact in found.lacking if _READING.fullmatch(fact.value)}
    drifted = {fact[:2] for fact in found.extra if _READING.fullmatch(fact.value) and not is_explained(fact)} & replaced
    return found.only(lambda fact: not (_NUMBER.search(fact.value) and fact[:2] in unsteady | drifted))
