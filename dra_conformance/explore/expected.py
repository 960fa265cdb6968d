"""Which claims a sweep has prepared on the socket, and so what the two oracles must find."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.wire import Answer
from dra_conformance.driver.devices.baseline import CDI_SPEC, Delivery
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.claim_specs import ClaimSize
from dra_conformance.driver.devices.container_edits import listed
from dra_conformance.driver.oracles.state_rules import SLICES, Snapshot
from dra_conformance.driver.subject import Subject
from dra_conformance.failures import Cause, Failure, recommended, set_up
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads.pod import Pod

_BEFORE_THE_CASES = "before the cases"


class Expected:
    """An origin is a claim that the scheduler allocated. Each case gets new claims for the devices of one."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        # Those of the claims a and b.
        self.origins: dict[str, ClaimRef] = {}
        # What a clean run has: the ResourceSlices, and the form of a running pod's status.devices.
        self.slices: list[Object] = []
        self.status: list[str] = []
        self.neighbour: ClaimRef | None = None
        self._prepared: dict[ClaimRef, tuple[Answer, Delivery]] = {}
        # By origin: the claim that proves its devices free, or held.
        self._probes: dict[ClaimRef, ClaimRef] = {}
        # By origin, for shares: whether a clean run refused one more, or served it apart.
        self.asks_only_musts = False
        self._refuses_one_more: dict[ClaimRef, bool] = {}
        self._made: list[ClaimRef] = []
        self.makes_pods = False
        # The class whose claim has the devices before each disturbed prepare.
        self.earlier_class: str | None = None
        # The first container may change for good what no call does, such as the state that a link's attribute shows.
        self.containers_have_run = False
        self._empty = self.at_rest = Snapshot()

    # Claims

    def adopt(self, origin: ClaimRef) -> bool:
        """Whether the driver serves such claims."""
        subject = self._subject
        probe = self._probes[origin] = subject.claims.twin(origin)
        subject.claims.wait_for_binding_conditions(probe)
        if not self._is_served(probe):
            return False
        # A driver may look for the claim in the spec of its pod.
        self.makes_pods = self.makes_pods or not self._is_served(self.new_claim(origin))
        return True

    def held_origins(self, at_most: int = 1, size: ClaimSize | None = None) -> list[ClaimRef]:
        """For set-up: claims of a size that the driver is known to serve, by default the smallest."""
        count = at_most if self._subject.has(DriverFeature.SEVERAL_CLAIMS) else 1
        with set_up():
            # All before any twin, whose share counts against the capacity too.
            origins = [self._subject.claims.held(size=size) for _ in range(count)]
            for origin in origins:
                if not self.adopt(origin):
                    self.assert_free(origin)
        return origins

    def configs(self, number: int) -> list[Object]:
        """That one of the profile's valid configurations, from 1. With 0, none."""
        return [self._subject.configuration.valid[number - 1]] if number else []

    def new_claim(self, origin: ClaimRef, configs: Sequence[Object] = ()) -> ClaimRef:
        claims = self._subject.claims
        claim = claims.configured_twin(origin, configs) if self.makes_pods else claims.quick_twin(origin, configs)
        self._made.append(claim)
        claims.wait_for_binding_conditions(claim)
        return claim

    def use_as_earlier_class(self, name: str = "a") -> None:
        """A driver may set a device up only when it changes class, as one that binds it to VFIO does."""
        if self.earlier_class:
            origin = self.origins[name]
            requests = [
                one | {"exactly": one["exactly"] | {"deviceClassName": self.earlier_class}}
                for one in origin.spec["devices"]["requests"]
            ]
            claim = self.new_claim(replace(origin, spec={"devices": {"requests": requests}}, config=()))
            with set_up():
                self._subject.wire.prepare_with_retries(claim)
                self._subject.wire.unprepare_with_retries(claim)
            # It is no model for the claims by which the oracles prove a device free.
            self._subject.state.forget(claim)

    def new_pod(self, config: int) -> Pod:
        """On the devices of claim a."""
        subject = self._subject
        return subject.pods.on_freed_devices(subject.claims.successor(self.origins["a"], self.configs(config)))

    def end_pod(self, pod: Pod) -> None:
        subject, claims = self._subject, pod.claims() if pod.object() else []
        subject.disruptions.wait_for_kubelet()
        subject.release(pod)
        subject.claims.delete(*(ClaimRef(claim.namespace, claim.name) for claim in claims))

    def delete(self, claim: ClaimRef) -> None:
        self._made.remove(claim)
        self._subject.claims.delete(claim)

    def delete_claims(self) -> None:
        """Those of the cases so far."""
        self._subject.claims.delete(*self._made)
        self._made = []

    def renew_probes(self) -> None:
        """A NoExecute taint may have evicted their pods."""
        self._subject.claims.delete(*self._probes.values())
        self._probes = {origin: self._subject.claims.twin(origin) for origin in self._probes}
        for probe in self._probes.values():
            self._subject.claims.wait_for_binding_conditions(probe)

    # The clean run

    def begin(self, neighbour: ClaimRef | None = None) -> None:
        """With nothing prepared. The neighbour, an origin, then stays prepared through all cases."""
        self._subject.disruptions.save_files(_BEFORE_THE_CASES)
        self.neighbour, self._empty = neighbour, self._subject.state.snapshot()
        if neighbour:
            self.prepare(neighbour)
        self.at_rest = self._subject.state.snapshot() if neighbour else self._empty

    def look_again(self) -> None:
        """After a clean run, which may have shown more to look at, or have made a change that is made only once."""
        now = self._subject.state.snapshot()
        followed = {part: getattr(now, part) for part in ("routing", "link_settings", "traced", "footprint")}
        self.at_rest = replace(self.at_rest, **followed)

    def learn_what_holding_means(self, origin: ClaimRef) -> None:
        """While a claim of that origin is prepared. For an exclusive device, discovery has found it out."""
        if origin.is_exclusive:
            return
        subject, probe = self._subject, self._probes[origin]
        answer = subject.wire.prepare(probe)
        if answer.refuses(probe):
            self._refuses_one_more[origin] = True
        else:
            # A driver may trust the scheduler, and give a share twice when it is asked for too many.
            with suppress(AssertionError):
                subject.delivery.assert_prepared(answer, probe)
                self._refuses_one_more[origin] = False
        subject.wire.unprepare_with_retries(probe)

    def restore(self) -> None:
        """After a finding, so that the next case does not fail for it too. Raises if the driver is past that."""
        subject = self._subject
        if subject.has_node_to_itself:
            subject.disruptions.restart_on_saved_files(_BEFORE_THE_CASES)
        else:
            # Its files hold others' claims too, so only the driver itself can undo ours.
            subject.installation.ensure()
            for claim in subject.wire.outstanding_claims():
                subject.wire.unprepare_with_retries(claim)
        subject.wire.outstanding = {}
        subject.delivery.forget()
        self._prepared = {}

    def begin_again(self) -> None:
        for origin in self._probes:
            self.assert_free(origin)
        self.begin(self.neighbour)

    def end(self) -> None:
        """Give all devices back."""
        for claim in list(self._prepared):
            self.unprepare(claim)
        self.delete_claims()
        self._subject.claims.delete_held()
        self.neighbour, self._probes, self.origins = None, {}, {}

    # Calls

    def prepare(self, claim: ClaimRef) -> None:
        self.add(claim, self._subject.wire.prepare_with_retries(claim))

    def add(self, claim: ClaimRef, answer: Answer) -> None:
        """The driver has said that the claim is prepared."""
        self._prepared[claim] = (answer, self._subject.delivery.assert_prepared(answer, claim))

    def discard(self, claim: ClaimRef) -> None:
        """Nothing is expected of it until it is prepared or unprepared."""
        self._prepared.pop(claim, None)

    def unprepare(self, claim: ClaimRef) -> None:
        self.discard(claim)
        self._subject.wire.unprepare_with_retries(claim)

    def unprepare_probes(self) -> None:
        for probe in self._probes.values():
            self._subject.wire.unprepare_with_retries(probe)

    def is_prepared(self, claim: ClaimRef) -> bool:
        return claim in self._prepared

    # The oracles

    def assert_whole(self) -> None:
        """Each prepared claim still has what it was given. No call is made, since one might mend it."""
        for claim, (answer, first) in self._prepared.items():
            was, has = first.edits[CDI_SPEC], self._subject.delivery.assert_prepared(answer, claim).edits[CDI_SPEC]
            if was != has:
                raise Failure(
                    f"The CDI edits of {claim.name}, which is still prepared, have changed. "
                    f"Gone: {listed(was - has)}. New: {listed(has - was)}",
                    Cause.EDITS_CHANGED,
                )

    def assert_free(self, origin: ClaimRef) -> None:
        self._subject.state.assert_serves([self._probes[origin]])

    def assert_refuses_one_more(self, claim: ClaimRef, origin: ClaimRef) -> None:
        """While `claim` is prepared, if the driver did so in a clean run."""
        did = self._refuses_one_more.get(origin, claim.is_exclusive and self._subject.discovered.refuses_overlap)
        if did and not self.asks_only_musts:
            with recommended():
                self._subject.state.assert_refuses(self._probes[origin], claim)

    def assert_serves_one_more(self, origin: ClaimRef) -> None:
        """While a share of that origin is prepared, if the driver did so in a clean run."""
        if self._refuses_one_more.get(origin) is False:
            otherwise = "The driver served one more share before, and now it does not."
            self._subject.state.assert_serves([self._probes[origin]], otherwise)

    def assert_at_rest(self, *, demands_refusal: bool = True) -> None:
        """Only the neighbour is prepared."""
        subject, beside = self._subject, [self.neighbour] if self.neighbour else []
        self.assert_whole()
        self._use_as_own_class()
        subject.state.assert_as_before(self.at_rest, repeated=not self.containers_have_run, beside=beside)
        for origin in self._probes:
            if origin != self.neighbour:
                self.assert_free(origin)
        if demands_refusal and self.neighbour and self.neighbour.is_exclusive:
            self.assert_refuses_one_more(self.neighbour, self.neighbour)

    def assert_at_rest_after_pod(self) -> None:
        """An attribute may tell of the pod, as a link's state does."""
        self._subject.state.assert_node_as_before(self.at_rest, repeated=True)
        self._subject.state.assert_as_before(self.at_rest, parts=[SLICES])
        self.assert_free(self.origins["a"])

    def assert_neighbour_is_known(self) -> None:
        """The driver can still undo it."""
        if neighbour := self.neighbour:
            self.unprepare(neighbour)
            self._subject.state.assert_as_before(self._empty, repeated=True)
            self.prepare(neighbour)
            self.at_rest = replace(self._subject.state.snapshot(), devices=self.at_rest.devices)

    def _use_as_own_class(self) -> None:
        """After a prepare that was given up, a device may rightly be set up for either class."""
        if self.earlier_class:
            self.assert_free(self.origins["a"])

    def _is_served(self, claim: ClaimRef) -> bool:
        wire = self._subject.wire
        try:
            wait_for("a prepare", lambda: wire.prepare(claim), lambda answer: not answer.errors, Deadline.SETTLE)
        except WaitTimeout:
            return False
        finally:
            wire.unprepare_with_retries(claim)
        return True
