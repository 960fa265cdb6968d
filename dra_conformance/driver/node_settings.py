"""Compares the node's sysctls, sysfs values and routing after some claims with what they were before the first."""

from collections.abc import Iterator

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.devices import footprint
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.footprint import Footprint
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.faults.tracer import TracerClient
from dra_conformance.driver.oracles import state_rules
from dra_conformance.driver.oracles.configuration import Configuration
from dra_conformance.driver.oracles.observer import Observer
from dra_conformance.driver.oracles.state import StateOracle
from dra_conformance.failures import set_up
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from node_agent.protocol.traced import TracedCall


class NodeSettings:
    """The state oracle lets a change pass that is made only once. Whatever ran earlier may have made it."""

    def __init__(
        self,
        claims: Claims,
        observer: Observer,
        configuration: Configuration,
        state: StateOracle,
        tracer: TracerClient,
        discovered: Discovered,
    ) -> None:
        self._claims, self._observer, self._configuration = claims, observer, configuration
        self._state, self._tracer, self._discovered = state, tracer, discovered

    def hardware_calls(self) -> list[TracedCall]:
        """For set-up: those of a claim, and of one with each valid configuration."""
        with set_up():
            held = self._claims.held()
            calls = [
                call
                for configs in ([], *([config] for config in self._configuration.valid))
                for call in self._traced(self._claims.with_configs(held, configs), may_refuse=bool(configs))
            ]
            self._claims.delete(held)
        return calls

    def assert_restored(self, earlier: list[TracedCall]) -> None:
        """On a node that has had no claim since it started. `earlier` tells where to look."""
        # A driver may write a value only if it reads another.
        watched = Footprint(footprint.settings_in(earlier, read_too=True))
        self._claims.expect_claim()
        before = self._state.snapshot(watched)
        written = footprint.settings_in(self.hardware_calls())

        def changes() -> Iterator[str]:
            now = self._state.snapshot(watched)
            yield from state_rules.changed_routing(before, now, of_links=True)
            yield from state_rules.changed_values(before, now, Footprint(written))

        wait_for(
            "the node's settings to be as before the claims",
            lambda: sorted(changes()),
            lambda changed: not changed,
            Deadline.DRIVER_REACTION,
            describe="; ".join,
        )

    def _traced(self, like: ClaimRef, *, may_refuse: bool) -> list[TracedCall]:
        in_pod = self._discovered.has(DriverFeature.NRI)
        with (
            self._tracer.attached(for_hardware=True),
            self._observer.prepared(like, in_pod=in_pod, may_refuse=may_refuse),
        ):
            pass
        return self._tracer.operations("hardware")
