"""What an opaque configuration does to a claim, seen from the socket: a refusal, or other CDI edits."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from dra_conformance.driver.calls.claims import FOREIGN_REQUEST, ClaimDenied, Claims
from dra_conformance.driver.calls.wire import Wire
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container_edits import Edits, listed
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.oracles.delivery import DeliveryOracle
from dra_conformance.driver.profile.model import Configs
from dra_conformance.kube.kinds import Object
from dra_conformance.text import as_json

Source = Literal["FromClaim", "FromClass"]


class Effect(NamedTuple):
    refusal: str | None
    # By main request.
    edits: dict[str, Edits]
    # The refusal is that of an admission webhook, which shows nothing of what the plugin reads.
    is_denied: bool = False


class Configuration:
    def __init__(
        self, configs: Configs, claims: Claims, wire: Wire, delivery: DeliveryOracle, discovered: Discovered
    ) -> None:
        self._configs, self._claims, self._wire = configs, claims, wire
        self._delivery, self._discovered = delivery, discovered
        self.valid = configs.valid

    def compare(
        self, claim: ClaimRef, requests: Sequence[str] = (), source: Source = "FromClaim"
    ) -> Iterator[str | None]:
        """Asserts that each configuration does, in this form, what it does in a claim's entry for all requests.

        For each that has an effect, it yields the driver's refusal of the form, if any.
        """
        plain = self._effect(claim, None)
        assert not plain.refusal, f"Without a configuration, {claim.name} is refused: {plain.refusal}"
        edits_are_steady = self._effect(claim, None) == plain
        place = f"for the requests {as_json(list(requests))}" if requests else "in the DeviceClass"
        for config in self._candidates():
            usual = self._effect(claim, config)
            if usual.is_denied or (not usual.refusal and (usual == plain or not edits_are_steady)):
                continue
            seen = self._effect(claim, config, requests, source)
            assert seen.refusal or not usual.refusal, (
                f"The configuration {as_json(config)} is refused in a claim's entry for all requests, "
                f"and {place} it is ignored. The refusal: {usual.refusal}"
            )
            for request, edits in seen.edits.items():
                applies = not requests or request in {name.partition("/")[0] for name in requests}
                wanted = (usual if applies else plain).edits[request]
                assert edits == wanted, (
                    f"The configuration {as_json(config)} {place} "
                    f"{'does not reach' if applies else 'also changes'} the devices of the request {as_json(request)}. "
                    f"They lack {listed(wanted - edits)}, and have {listed(edits - wanted)}"
                )
            if not usual.refusal:
                yield seen.refusal
            # The control: a driver that decodes every entry first refuses it whichever requests it lists.
            elif not (requests and self._effect(claim, config, [FOREIGN_REQUEST]).refusal):
                yield None

    def _candidates(self) -> list[Object]:
        return [*(self._configs.invalid or filter(None, [self._discovered.refused_config])), *self._configs.valid]

    def _effect(
        self, of: ClaimRef, config: Object | None, requests: Sequence[str] = (), source: Source = "FromClaim"
    ) -> Effect:
        try:
            claim = self._claims.quick_twin(of, [config] if config else [], requests, source)
        except ClaimDenied as denial:
            if config is None:
                raise
            return Effect(str(denial), {}, is_denied=True)
        self._claims.wait_for_binding_conditions(claim)
        answer = self._wire.prepare_unless_refused(claim)
        effect = Effect(
            answer.error_for(claim), {} if answer.errors else self._delivery.edits_by_request(answer, claim)
        )
        self._wire.unprepare_with_retries(claim)
        self._claims.delete(claim)
        return effect
