"""The state oracle: the node is as it was, and its devices are free again."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.claims import Claims, is_plain, without_added_configs
from dra_conformance.driver.calls.wire import Answer, Wire
from dra_conformance.driver.devices import footprint
from dra_conformance.driver.devices.claim_ref import ClaimRef, DeviceId
from dra_conformance.driver.devices.footprint import Footprint
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.devices.slices import devices_in
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.oracles import state_rules
from dra_conformance.driver.oracles.delivery import DeliveryOracle
from dra_conformance.driver.oracles.state_rules import SLICES, Comparison, Snapshot
from dra_conformance.failures import Cause, Failure, recommended
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, passing_of, wait_for
from node_agent import protocol
from node_agent.inspect.node_files import is_log
from node_agent.protocol.traced import TracedCall

# Of a driver with more, only so many claims are tried at once, and so many of those that the check used.
_SAMPLE = 4
_STILL_HELD = "A device that is no longer prepared is still held."


class CapacityNotServed(Failure):
    def __init__(self, message: str, served: int, *, is_last: bool) -> None:
        super().__init__(message, Cause.PREPARE_FAILED, blocks=False)
        self.served, self.is_last = served, is_last


class StateOracle:
    def __init__(
        self,
        client: NodeClient,
        claims: Claims,
        wire: Wire,
        inventory: Inventory,
        delivery: DeliveryOracle,
        discovered: Discovered,
    ) -> None:
        self._client, self._claims, self._wire = client, claims, wire
        self._inventory, self._delivery, self._discovered = inventory, delivery, discovered
        # The node just before the check's first claim.
        self.at_first: Snapshot | None = None
        self._proven_free: set[str] = set()
        self.litter: set[str] | None = None
        self._followed = Footprint()

    def remember(self) -> None:
        self._inventory.wait_until_published()
        self.at_first = self.snapshot()

    @property
    def footprint(self) -> Footprint:
        return self._discovered.footprint | self._followed

    @contextmanager
    def following(self, preparing: Sequence[TracedCall], unpreparing: Sequence[TracedCall]) -> Iterator[bool]:
        """From now on, look also at what this trace of a claim shows that the driver changes.

        The block repeats that claim, at least if it is given True, which tells what changes by itself.
        """
        self._followed |= footprint.of_claim(preparing, unpreparing, self._claims.namespace, self._client.state_paths)
        first = self.snapshot() if self.footprint.undone else None
        yield first is not None
        if first:
            self._followed |= Footprint(changing=state_rules.changing_files(first, self.snapshot()))

    def snapshot(self, watched: Footprint | None = None) -> Snapshot:
        client, watched = self._client, watched or self.footprint
        running = client.registration() if watched.patterns else None
        node = client.call(protocol.GetNodeState(client.state_paths, watched.patterns, running.pid if running else 0))
        inspect = client.profile.hooks.inspect
        return Snapshot(
            specs=client.call(protocol.CdiSpecs()),
            files=frozenset(node.files),
            mounts=frozenset(node.mounts),
            links=frozenset(node.links),
            inspect=client.hook("inspect", inspect) if inspect else "",
            devices=self._inventory.devices(),
            routing=frozenset(node.routing),
            link_settings=node.link_settings,
            traced=node.traced,
            footprint=watched,
        )

    def differences(
        self,
        before: Snapshot | None = None,
        *,
        repeated: bool = False,
        hopeless: Collection[str] = (),
        beside: Collection[ClaimRef] = (),
    ) -> dict[str, list[str]]:
        """What has not returned after a fair wait, by part of the node. The `hopeless` parts are not waited for.

        `beside` has the claims that are prepared, and were so in `before`.
        """
        if (then := before or self.at_first) is None:
            return {}
        claims, found = self._claims, self._discovered
        marks = {claims.namespace, *claims.uids}.union(*(claim.share_ids for claim in claims.allocated.values()))
        marks -= {mark for claim in beside for mark in (claim.namespace, claim.uid, *claim.share_ids)}
        changing = (found.changing_attributes, found.changing_inspect_lines)
        cluster = self._client.cluster
        comparison = Comparison(marks, cluster.dedicated, repeated, *changing, self.litter, cluster.handle.kubelet_root)
        seen: list[dict[str, list[str]]] = [{}]

        def look() -> set[str]:
            seen[0] = comparison.differences(then, self.snapshot(then.footprint))
            return set(seen[0]) - set(hopeless)

        try:
            wait_for("the node to be as it was", look, lambda parts: parts <= {SLICES}, self._wire.retry_deadline)
            if SLICES in seen[0]:
                wait_for("the devices to be as they were", look, lambda parts: not parts, Deadline.DRIVER_START)
        except WaitTimeout:
            pass
        return seen[0]

    def assert_as_before(
        self,
        before: Snapshot | None = None,
        *,
        repeated: bool = False,
        parts: Collection[str] | None = None,
        beside: Collection[ClaimRef] = (),
    ) -> None:
        """With `repeated`, all that has grown counts, and not only what is named after one of the check's claims."""
        ignored = set(state_rules.PARTS) - set(parts or state_rules.PARTS)
        hopeless = ignored | self._discovered.unrestored
        found = self.differences(before, repeated=repeated, hopeless=hopeless, beside=beside)
        found = {part: lines for part, lines in found.items() if part not in ignored}
        prepared = f"only {', '.join(claim.name for claim in beside)}" if beside else "nothing"
        if found:
            what = f"With {prepared} prepared, the node is not as it was:{state_rules.in_words(found)}"
            raise Failure(what, state_rules.cause_of(found))

    def assert_node_as_before(self, before: Snapshot | None = None, *, repeated: bool = False) -> None:
        """As `assert_as_before`, for all but the ResourceSlices."""
        self.assert_as_before(before, repeated=repeated, parts=set(state_rules.PARTS) - {SLICES})

    def assert_slices_as_before(self) -> None:
        """The ResourceSlices have the devices that they had before the check's first claim, and no others."""
        self.assert_as_before(repeated=True, parts=[SLICES])

    def assert_same_inventory(self, before: list[Object], deadline: Deadline) -> None:
        """The slices come to offer what they offered."""
        changing = self._discovered.changing_attributes
        try:
            wait_for(
                "the ResourceSlices to be as in a clean run",
                lambda: state_rules.inventory_difference(before, self._inventory.slices(), changing),
                lambda difference: not difference,
                deadline,
                describe=str,
            )
        except WaitTimeout as timeout:
            is_missing = devices_in(before).keys() - self._inventory.devices().keys()
            timeout.cause = Cause.SLICES_MISSING if is_missing else Cause.SLICES_CHANGED
            raise

    def files(self) -> set[str]:
        """In the driver's folders, and among the CDI specs."""
        found = self._client.call(protocol.GetNodeState([*self._client.state_paths, *self._discovered.cdi_folders]))
        return {path for path in found.files if not is_log(path)}

    def usage(self, pid: int) -> protocol.Usage | None:
        return self._client.call(protocol.GetUsage(pid, [*self._client.state_paths, *self._discovered.cdi_folders]))

    def assert_same_listing(self, before: list[Object]) -> None:
        """The slices say what they said, in the same order. A driver may take a moment to finish them."""
        changing = self._discovered.changing_attributes
        was = state_rules.listing(before, changing)
        wait_for(
            "the ResourceSlices to be as before the restart",
            lambda: state_rules.listing_difference(was, state_rules.listing(self._inventory.slices(), changing)),
            lambda difference: not difference,
            Deadline.DRIVER_REACTION,
            describe=str,
        )

    def assert_used_devices_free(self) -> None:
        """The driver must serve a new claim for each device that the check used."""
        if not self._client.cluster.dedicated:
            # A written allocation could collide with that of somebody else's claim.
            return
        if self._discovered.features.get(DriverFeature.NODE_PLUGIN) is False:
            return
        used = [claim for uid, claim in self._claims.allocated.items() if uid not in self._proven_free]
        used = [claim for claim in used if is_plain(claim) or self._client.profile.claim.template]
        for claim in list({frozenset(claim.device_names): claim for claim in used}.values())[-_SAMPLE:]:
            twin = self._claims.twin(self._for_whole_devices(without_added_configs(claim)))
            self._claims.wait_for_binding_conditions(twin)
            self.assert_serves([twin])
            self._claims.delete(twin)
        self._proven_free = set(self._claims.allocated)

    def assert_all_free(self) -> None:
        """As above, and it must serve as many claims at once as fit, up to a sample, with no overlap."""
        self._claims.delete_held()
        self.assert_used_devices_free()
        self.assert_serves_the_rest()
        self._proven_free = set(self._claims.allocated)

    def assert_serves_all_that_fit(self) -> None:
        """As many of the smallest claims as the scheduler allocates, all at once. They stay prepared."""
        claims = [self._claims.held() for _ in range(self._discovered.fit)]
        for served, claim in enumerate(claims):
            self._claims.wait_for_binding_conditions(claim)
            try:
                answer = self._wire.prepare_with_retries(claim)
            except WaitTimeout as timeout:
                is_last = claim is claims[-1] and not self._discovered.more_fit
                which = "the last free device" if is_last else f"a device while {served} other claims are prepared"
                self.forget(claim)
                raise CapacityNotServed(f"The driver refuses {which}. {timeout}", served, is_last=is_last) from None
            self._delivery.assert_prepared(answer, claim)

    def forget(self, claim: ClaimRef) -> None:
        """For a claim that the driver has never served, so that its refusal is not taken for a leak."""
        self._claims.allocated.pop(claim.uid, None)

    def forget_all_as_large_as(self, refused: ClaimRef) -> None:
        for claim in [claim for claim in self._claims.allocated.values() if claim.size == refused.size]:
            self.forget(claim)

    def assert_stays_as_before(self, seconds: float) -> None:
        """For work that may still land. It is looked at once the time has passed."""
        wait_for("late work to land", passing_of(seconds).fired, deadline=Deadline.REPUBLISH)
        self.assert_as_before()

    def assert_only_held(self, held: ClaimRef) -> None:
        """The driver serves the rest of its capacity, and gives out nothing that this claim holds."""
        self.assert_serves_the_rest(beside=1)
        # Last, since the scheduler takes a device for free once any of its claims is deleted.
        self.assert_still_held(held)

    def assert_serves_the_rest(self, *, beside: int = 0) -> None:
        count = min(self._discovered.fit, _SAMPLE) - beside
        claims = [self._claims.held() for _ in range(count)]
        self.assert_serves(claims, "The driver does not serve all of its capacity.")
        self._claims.delete(*claims)

    def assert_still_held(self, held: ClaimRef) -> None:
        """What is held should still be refused, if the driver refused it before. As a SHOULD, it ends a check."""
        if self._discovered.refuses_overlap and held.is_exclusive:
            twin = self._claims.twin(held)
            with recommended():
                self.assert_refuses(twin, held)
            self._claims.delete(twin)

    def assert_refuses(self, twin: ClaimRef, held: ClaimRef) -> None:
        answer = self._wire.prepare_for_refusal(twin)
        if not answer.refuses(twin):
            raise Failure(
                f"{held.name} still holds {held.devices_in_words}. The driver refused a second claim for a held device "
                f"before, and now it does not.\n{answer}",
                self._wire.unanswered or Cause.OVERLAP_ACCEPTED,
            )
        self._wire.unprepare(twin)

    def specs_written_for(self, answer: Answer) -> list[str]:
        """The files that define the reply's CDI ids, and that were not as they are before the check."""
        specs, before = self._delivery.specs(), self.at_first or Snapshot()
        files = {path for cdi_id in answer.cdi_ids for path in specs.files_defining(cdi_id)}
        return sorted(path for path in files if specs.texts[path] != before.specs.get(path))

    def assert_serves(self, claims: list[ClaimRef], otherwise: str = _STILL_HELD) -> None:
        """All at once. They are unprepared again."""
        for claim in claims:
            try:
                answer = self._wire.prepare_with_retries(claim)
            except WaitTimeout as timeout:
                raise WaitTimeout(f"{otherwise} {timeout}", Cause.STILL_HELD) from None
            self._delivery.assert_prepared(answer, claim)
        for claim in claims:
            self._wire.unprepare_with_retries(claim)

    def _for_whole_devices(self, claim: ClaimRef) -> ClaimRef:
        """A share that has leaked leaves room for other shares, and none for all of the device."""
        if not (whole := self._discovered.whole_device):
            return claim
        results: dict[DeviceId, Object] = {}
        for result in claim.results:
            capacity = self._inventory.known.get((result["pool"], result["device"]), {}).get("capacity", {})
            amounts = {name: entry["value"] for name, entry in capacity.items()}
            if amounts != whole.fields["capacity"]["requests"]:
                return claim
            results.setdefault((result["pool"], result["device"]), result | {"consumedCapacity": amounts})
        used = {result["request"] for result in results.values()}
        requests = [
            request | {"exactly": request["exactly"] | whole.fields}
            for request in claim.spec["devices"]["requests"]
            if request["name"] in used
        ]
        spec = {"devices": claim.spec["devices"] | {"requests": requests}}
        return replace(claim, spec=spec, results=tuple(results.values()))
