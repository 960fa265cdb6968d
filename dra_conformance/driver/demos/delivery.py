"""The delivery oracle for pods that the suite did not shape: any number of claims, each named in whole or in part."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.wire import PREPARE, Answer
from dra_conformance.driver.demos import forms
from dra_conformance.driver.demos.configurations import applies_to
from dra_conformance.driver.devices.baseline import CDI_SPEC, CONTAINER, Delivery
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container import ContainerView
from dra_conformance.driver.devices.container_edits import (
    CORES,
    LINK,
    MOUNT,
    VARIABLE,
    Edit,
    Edits,
    devices_named,
    is_numbered,
    listed,
)
from dra_conformance.driver.devices.kubelet_checkpoint import prepared_devices
from dra_conformance.driver.devices.slices import skipped_operations
from dra_conformance.driver.discovered import DeviceKind
from dra_conformance.driver.oracles import delivery_rules as rules
from dra_conformance.driver.oracles.delivery import NOTHING_TO_SEE, DeliveryOracle, given_to
from dra_conformance.driver.oracles.delivery_rules import Problem, Rule
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads.pod import Pod
from node_agent import protocol

# As `container_edits.anonymous` leaves it.
_HIDDEN_NAME = re.compile(r"<(claim|pod|share|namespace)")


def named_by(container: Object, pod: Object, claims: Mapping[str, ClaimRef]) -> list[ClaimRef]:
    """The container's part of each claim that it names. `claims` has the pod's, by name."""
    status, requests = pod.get("status", {}), dict[str, list[str]]()
    entries = [*pod["spec"].get("resourceClaims", []), *status.get("resourceClaimStatuses", [])]
    names = {entry["name"]: entry["resourceClaimName"] for entry in entries if entry.get("resourceClaimName")}
    for use in container.get("resources", {}).get("claims", []):
        claim = claims[names[use["name"]]]
        requests.setdefault(claim.name, []).extend([use["request"]] if use.get("request") else claim.requests)
    extended = status.get("extendedResourceClaimStatus", {})
    for mapping in extended.get("requestMappings", []):
        if mapping["containerName"] == container["name"]:
            requests.setdefault(extended["resourceClaimName"], []).append(mapping["requestName"])
    return [part for name, own in requests.items() if (part := claims[name].of_requests(own)).results]


def as_one(parts: Sequence[ClaimRef]) -> ClaimRef:
    """A container cannot tell several claims from one that has all their devices."""
    results = tuple(result for part in parts for result in part.results)
    name = " and ".join(part.name for part in parts)
    configs = tuple(config for part in parts for config in part.added_configs)
    spec = {"devices": {"requests": [request for part in parts for request in part.spec["devices"]["requests"]]}}
    allocated = tuple(entry for part in parts for entry in part.config)
    return replace(parts[0], name=name, results=results, spec=spec, config=allocated, added_configs=configs)


def one_by_one(claim: ClaimRef, request: str) -> list[ClaimRef]:
    """For twins: a claim for each device of a request that has several, with that request's configuration."""
    part, written = claim.of_requests([request]), claim.spec["devices"]
    exactly = next(one for one in written["requests"] if one["name"] == request).get("exactly")
    if not (exactly and part.is_exclusive and len(part.results) > 1):
        return []

    def scoped(entries: Sequence[Object]) -> list[Object]:
        return [entry | {"requests": [request]} for entry in entries if applies_to(entry, request)]

    single = {"name": request, "exactly": exactly | {"allocationMode": "ExactCount", "count": 1}}
    spec = {"devices": {"requests": [single], "config": scoped(written.get("config", []))}}
    return [replace(claim, spec=spec, results=(one,), config=tuple(scoped(claim.config))) for one in part.results]


def classes_of(claim: ClaimRef) -> set[str]:
    """Those by which its devices were allocated."""
    allocated, requests = {result["request"] for result in claim.results}, claim.spec["devices"]["requests"]
    return {part["deviceClassName"] for name, part in forms.named_requests(requests) if name in allocated}


def without_own(gained: Edits, container: Object, from_cdi: Edits) -> Edits:
    """What the pod's spec itself gives the container says nothing of the driver."""
    own = {Edit(VARIABLE, one["name"]).key for one in container.get("env", [])}
    own |= {Edit(MOUNT, one["mountPath"].rstrip("/")).key for one in container.get("volumeMounts", [])}
    own -= {edit.key for edit in from_cdi}
    return frozenset(edit for edit in gained if edit.key not in own)


def of_devices(edits: Edits, requests: Sequence[str]) -> Edits:
    """Without those that are named after a claim, a pod or a request, and links, which belong to a whole pod."""

    def is_named_otherwise(edit: Edit) -> bool:
        return bool(_HIDDEN_NAME.search(edit.name + edit.value) or devices_named([edit], requests))

    return frozenset(edit for edit in edits if edit.kind != LINK and is_numbered(edit) and not is_named_otherwise(edit))


def is_for_admin(claim: ClaimRef) -> bool:
    return any(result.get("adminAccess") for result in claim.results)


class DemoDelivery(DeliveryOracle):
    """For one demo."""

    # The driver's kinds of device.
    kinds: Sequence[DeviceKind] = ()

    def assert_delivered(
        self, pod: Pod, container: Object, claims: Sequence[ClaimRef], control: ContainerView | None
    ) -> Delivery | None:
        """Of a container that runs. `control` is for an image other than the checks' own. None if it has no claim."""
        parts = named_by(container, pod.object() or {}, {claim.name: claim for claim in claims})
        if not self._discovered.has(DriverFeature.PER_CONTAINER_DEVICES) and self._delivers_links():
            parts = list(claims)
        if not parts:
            return None
        name, checkpoint = container["name"], self._client.call(protocol.KubeletCheckpoint())
        parts, problems = list(map(self._with_own_configs, parts)), list[Problem]()
        replies = [
            given_to(part.requests, prepared_devices(checkpoint, self._client.name, [part.uid])) for part in parts
        ]
        for part, reply in zip(parts, replies, strict=True):
            edits, unresolved = self._edits_of(reply)
            problems += unresolved + self._on_its_own(self._delivery(part, reply, {CDI_SPEC: edits}, pod))
        whole, reply = as_one(parts), tuple(device for reply in replies for device in reply)
        edits = self._edits_of(reply)[0]
        view = self._pods.view(pod, name, edits)
        if lacking := view.lacks(edits):
            problems.append(Problem(Rule.DELIVERED, f"it lacks these of its CDI edits: {listed(lacking)}"))
        usual = control or self._discovered.baseline.control
        shown = without_own(view.beyond(usual), container, edits) if usual else frozenset(filter(view.shows, edits))
        # Each claim's names are hidden in turn.
        delivery = self._delivery(whole, reply, {CDI_SPEC: edits, CONTAINER: shown}, pod, view.cores)
        for part in parts[1:]:
            delivery = replace(delivery, edits=self._delivery(part, reply, delivery.edits, pod).edits)
        # The probe may need its own image.
        is_probed = control is None and self._suits_probe(delivery)
        if is_probed and (failure := self.probe_failure(pod, name)):
            problems.append(Problem(Rule.DELIVERED, failure))
        problems += self._on_its_own(delivery) + list(self._missing_links(delivery))
        self.raise_for(problems, f"Container {name} of {pod}")
        self._note_if_nothing_shows(delivery, is_probed=is_probed)
        self._wait_until_shown_running(pod, name, self.reply_for(pod))
        return delivery

    def assert_apart(self, running: Mapping[str, Delivery]) -> None:
        """Of containers that run at once, by a name for messages. Other devices mean other edits."""
        baseline = self._discovered.baseline
        for (one, first), (other, second) in combinations(running.items(), 2):
            if is_for_admin(first.claim) or is_for_admin(second.claim) or _overlap(first.claim, second.claim):
                continue
            problems = list(rules.against_earlier(second, first, baseline, lambda: True))
            are_plain = all(
                self._is_plain(it) and it.claim.is_exclusive and not it.is_partition for it in (first, second)
            )
            both = rules.edits_of_one_in_both(first, second, baseline) if are_plain else frozenset()
            if both := of_devices(both, [*first.claim.requests, *second.claim.requests]):
                devices = f"{first.claim.devices_in_words} and {second.claim.devices_in_words}"
                problems.append(
                    Problem(Rule.OWN_DEVICE, f"they were allocated {devices}, and both have {listed(both)}")
                )
            self.raise_for(problems, f"Beside {one}, {other}")

    def assert_unchanged(self, before: Delivery, now: Delivery, what: str) -> None:
        """Of one container."""
        self.raise_for(rules.against_earlier(now, before, self._discovered.baseline, lambda: False), what)

    def by_request(self, answer: Answer, claim: ClaimRef) -> dict[str, Delivery]:
        """While it is prepared."""
        found = {}
        for request in claim.requests:
            reply = given_to([request], answer.devices_for(claim))
            part = self._with_own_configs(claim.of_requests([request]))
            found[request] = self._delivery(part, reply, {CDI_SPEC: self._edits_of(reply)[0]})
        return found

    def assert_includes(self, several: Delivery, single: Delivery) -> None:
        """What a device gives by itself is missing nowhere."""
        problems = rules.against_earlier(several, single, self._discovered.baseline, lambda: False)
        self.raise_for(problems, f"The request {several.claim.requests[0]} of a claim like the demo's")

    def _judge(self, now: Delivery, is_held: Callable[[], bool]) -> list[Problem]:
        """For calls on the socket. A demo's claims differ too much to be held against all that came before."""
        return self._on_its_own(replace(now, claim=self._with_own_configs(now.claim)))

    def _on_its_own(self, now: Delivery) -> list[Problem]:
        # What an admin gets is the driver's choice.
        problems = [] if is_for_admin(now.claim) else list(self._against_baseline(now))
        # A request may be called gpu-1, and show in the edits, whichever device it has.
        words = [Edit("", request) for request in now.claim.requests]
        ambiguous = devices_named(words, (name for _, name in self._inventory.known))
        published = {
            device: listing
            for device, listing in self._inventory.known.items()
            if device[1] not in ambiguous or device in now.claim.device_names
        }
        return problems + list(rules.against_allocation(now, published))

    def _against_baseline(self, now: Delivery) -> Iterator[Problem]:
        """That of its own kind of device, if discovery has learnt one."""
        classes = classes_of(now.claim)
        for kind in self.kinds:
            if classes == {kind.device_class} and now.device_type == kind.discovered.baseline.device_type:
                claim = self._with_own_configs(now.claim, kind.device_class)
                return rules.against_baseline(replace(now, claim=claim), kind.discovered.baseline)
        return rules.against_baseline(now, self._discovered.baseline)

    def _with_own_configs(self, claim: ClaimRef, usual_class: str | None = None) -> ClaimRef:
        """With all that a plain claim of the usual class lacks, since that may change what is delivered."""
        other_classes = classes_of(claim) - {usual_class or self._client.profile.device_class}
        added = [
            entry["opaque"]["parameters"]
            for entry in claim.config
            if entry["opaque"]["driver"] == self._client.name
            and any(applies_to(entry, result["request"]) for result in claim.results)
            and (entry["source"] == "FromClaim" or other_classes)
        ]
        # A driver may go by the name of one of its own classes.
        added += [{"deviceClassName": name} for name in self._of_install(other_classes)]
        return replace(claim, added_configs=tuple(sorted(added, key=json.dumps)))

    def _of_install(self, classes: set[str]) -> set[str]:
        """The copies of a demo's own classes are named after its namespace."""
        return {name for name in classes if not name.startswith(self._claims.namespace)}

    def _delivers_links(self) -> bool:
        return LINK in self._discovered.baseline.kinds.get(CONTAINER, ())

    def _is_usual(self, delivery: Delivery) -> bool:
        classes = self._of_install(classes_of(delivery.claim)) - {self._client.profile.device_class}
        is_alike = delivery.device_type == self._discovered.baseline.device_type
        return is_alike and not classes and not is_for_admin(delivery.claim)

    def _is_plain(self, delivery: Delivery) -> bool:
        return self._is_usual(delivery) and not delivery.claim.added_configs

    def _suits_probe(self, delivery: Delivery) -> bool:
        """It was written for the checks' own kind of device, and a configuration may rename a link."""
        return self._is_plain(delivery) if self._delivers_links() else self._is_usual(delivery)

    def _missing_links(self, delivery: Delivery) -> Iterator[Problem]:
        links, devices = [one for one in delivery.edits[CONTAINER] if one.kind == LINK], delivery.claim.device_names
        if self._delivers_links() and self._is_plain(delivery) and 0 < len(links) < len(devices):
            yield Problem(Rule.EVERY_DEVICE, f"it got only {listed(links)} for {delivery.claim.devices_in_words}")

    def _note_if_nothing_shows(self, delivery: Delivery, *, is_probed: bool) -> None:
        baseline, claim = self._discovered.baseline, delivery.claim
        is_prepared = not all(PREPARE in skipped_operations(result) for result in claim.results)
        has_probe = is_probed and self._client.profile.probe and not baseline.control_passes_probe
        # To watch over cores or a link takes nothing that an ordinary container lacks.
        only_watches = is_for_admin(claim) and baseline.kinds.get(CONTAINER, frozenset()) & {CORES, LINK}
        if is_prepared and not (delivery.edits[CONTAINER] or has_probe or only_watches):
            self.unverifiable = NOTHING_TO_SEE


def _overlap(first: ClaimRef, second: ClaimRef) -> bool:
    """Whether both hold one device, or one share of it."""
    one, other = ({(it["pool"], it["device"], it.get("shareID")) for it in claim.results} for claim in (first, second))
    return bool(one & other)
