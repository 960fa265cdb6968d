"""The valid configurations, and the relations that judge their effect without knowing what it should be."""

from collections.abc import Sequence
from itertools import combinations

from dra_conformance.catalogue.coverage import Coverage, Input, Tally
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.oracles import precedence, spelling
from dra_conformance.driver.oracles.effects import Effects, Source
from dra_conformance.driver.oracles.expectations import Expectations
from dra_conformance.driver.oracles.history import History
from dra_conformance.driver.oracles.observer import Observer
from dra_conformance.driver.profile.configs import canonical, with_a_key_left_out
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.pod_view import CONTAINER

# So many of the valid configurations, from the first, take part in the relations between two.
MOST_PAIRED = 4
MOST_INCOMPLETE = 32


class Configuration:
    """Where a relation returns a list, it has an entry for each comparison made: the driver's refusal, or None."""

    def __init__(
        self,
        client: NodeClient,
        claims: Claims,
        observer: Observer,
        expectations: Expectations,
        discovered: Discovered,
        coverage: Coverage,
    ) -> None:
        self._claims, self._observer, self._expectations = claims, observer, expectations
        self._configs, device_class = client.profile.configs, client.profile.device_class
        self._discovered, self._coverage = discovered, coverage
        self.valid: list[Object] = []
        self.with_expectations = expectations.configs
        self._names: dict[str, str] = {}
        listed = client.loaded.profile.named_for_class(device_class, self._configs)
        for name, config in (*listed.items(), *discovered.further_configs.items()):
            self._add(name, config)

    def _add(self, name: str, config: Object) -> None:
        """One more valid configuration, unless it is known. The name goes into reports, so it holds no secret."""
        if canonical(config) not in self._names:
            self._names[canonical(config)] = name
            self.valid.append(config)

    def incomplete(self) -> list[Object]:
        """The valid configurations, each with one key left out. A driver may take them or refuse them."""
        found = {canonical(less): less for config in self.valid for less in with_a_key_left_out(config)}
        return [less for less in found.values() if isinstance(less, dict)][:MOST_INCOMPLETE]

    def assert_as_expected(self, config: Object, pod: Pod, container: str = CONTAINER) -> None:
        """The profile's expectations, if it has any, of a running container whose claim has this configuration."""
        # So that the statement counts them also if the checks that compare effects may not run.
        self._tally()
        self._expectations.assert_met(config, self._claims.of(pod), pod, container)

    def compare(self, claim: ClaimRef, *request_lists: Sequence[str], source: Source = "FromClaim") -> list[str | None]:
        """Asserts that each configuration does, for each list of requests, what it does in an entry for all."""
        effects, forms = self._effects(claim), [spelling.Form(requests, source) for requests in request_lists or [()]]
        invalid = self._configs.invalid or filter(None, [self._discovered.refused_config])
        return [
            *(one for config in self.valid for one in spelling.assert_same_effect(effects, config, forms)),
            *(one for config in invalid for one in spelling.assert_still_refused(effects, config, forms)),
        ]

    def assert_same_one_wins(self, claim: ClaimRef) -> list[str | None]:
        """Of the first two configurations that can be told apart, and that the driver takes in one claim."""
        effects, tried = self._effects(claim), list[str | None]()
        for pair in combinations(self.valid[:MOST_PAIRED], 2):
            if None not in tried:
                tried += precedence.assert_same_one_wins(effects, *pair)
        return _unless_some_are_taken(tried)

    def assert_claim_overrides_class(self, claim: ClaimRef) -> list[str | None]:
        return _unless_some_are_taken(
            list(precedence.assert_claim_wins(self._effects(claim), self.valid[:MOST_PAIRED]))
        )

    def assert_history_has_no_bearing(self, claim: ClaimRef, neighbour: ClaimRef | None = None) -> bool:
        """Returns whether any configuration has a visible effect."""
        return History(self._effects(claim), neighbour).assert_has_no_bearing(self.valid, self.valid[:MOST_PAIRED])

    def _effects(self, claim: ClaimRef) -> Effects:
        return Effects(claim, self._claims, self._observer, self._tally(), self._names)

    def _tally(self) -> Tally:
        tally = self._coverage.of(Input.CONFIGURATIONS, self._names.values())
        for name, why in self._discovered.untried_configs.items():
            tally.not_tested(name, why)
        return tally


def _unless_some_are_taken(refusals: list[str | None]) -> list[str | None]:
    """Two configurations may not go together, though the driver takes others."""
    return [one for one in refusals if one is None] or refusals
