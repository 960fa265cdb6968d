"""What each configuration does to one held claim, and the cheapest way to see it."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from dra_conformance.catalogue.coverage import Tally
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.oracles.observer import Observer
from dra_conformance.driver.oracles.samples import Samples, effect_of
from dra_conformance.driver.profile.configs import canonical
from dra_conformance.kube.kinds import Object

Source = Literal["FromClaim", "FromClass"]


class Contrast(NamedTuple):
    """Two claims that can be told apart."""

    first: Samples
    second: Samples
    in_pod: bool


class Effects:
    def __init__(
        self, claim: ClaimRef, claims: Claims, observer: Observer, tally: Tally, names: Mapping[str, str]
    ) -> None:
        """`names` has those of the valid configurations, by their canonical text."""
        self.claim, self.observer, self._claims, self._tally, self._names = claim, observer, claims, tally, names
        self._alone: dict[tuple[str, bool], Samples] = {}

    def given(
        self,
        config: Object | None,
        requests: Sequence[str] = (),
        source: Source = "FromClaim",
        to: ClaimRef | None = None,
    ) -> ClaimRef:
        """The claim as it would be with the configuration added, for the observer."""
        return self._claims.with_configs(to or self.claim, [] if config is None else [config], requests, source)

    def alone(self, config: Object | None, *, in_pod: bool) -> Samples:
        """Of the configuration in a claim's entry for all requests. None is for the claim as it is."""
        key = canonical(config), in_pod
        if key not in self._alone:
            self._alone[key] = self.observer.samples(self.given(config), in_pod=in_pod, may_refuse=config is not None)
        return self._alone[key]

    def contrast(self, first: Object | None, second: Object, ways: Sequence[bool] = ()) -> Contrast | None:
        """None if the driver refuses either, or if the two look the same in each of the observer's ways."""
        for in_pod in ways or self.observer.ways:
            if (one := self.alone(first, in_pod=in_pod)).refusal or (
                other := self.alone(second, in_pod=in_pod)
            ).refusal:
                return None
            if effect_of(other, one):
                return Contrast(one, other, in_pod)
        return None

    def of(self, config: Object) -> Contrast | None:
        """The claim without the configuration and with it, if it has a visible effect."""
        found = self.contrast(None, config)
        self.note(config, found is not None)
        return found

    def note(self, config: Object, is_visible: bool) -> None:
        """For the statement, where a configuration counts as tested only if its effect was seen."""
        if (name := self._names.get(canonical(config))) is None:
            return
        if is_visible:
            self._tally.tested(name)
        else:
            is_refused = any(found.refusal for (text, _), found in self._alone.items() if text == canonical(config))
            self._tally.not_tested(name, "the driver refuses it" if is_refused else "no visible effect")
