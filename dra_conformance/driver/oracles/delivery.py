"""The delivery oracle: a container has the devices that it was allocated."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import msgspec

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster import versions
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.calls.wire import PREPARE, Answer, Wire
from dra_conformance.driver.devices import container_edits, metadata, status_rules
from dra_conformance.driver.devices.baseline import CDI_SPEC, CONTAINER, Delivery, Place
from dra_conformance.driver.devices.cdi import Specs
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container_edits import CORES, LINK, ORDINARY_VARIABLES, Edit, Edits, listed, masked
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.devices.kubelet_checkpoint import PreparedDevice, prepared_devices
from dra_conformance.driver.devices.slices import skipped_operations
from dra_conformance.driver.devices.traits import Detail, traits_of
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.oracles import delivery_rules as rules
from dra_conformance.driver.oracles.delivery_rules import Problem, Rule
from dra_conformance.errors import DriverFault, HarnessError
from dra_conformance.failures import Cause, Failure
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, passing_of, wait_for
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.pod_view import CONTAINER as MAIN
from node_agent import protocol

NOTHING_TO_SEE = "a container with the claim looks the same as one without; give the profile a `probe`"
_NOT_FOUND = ("executable file not found", "no such file or directory")
_HELD_BY_ONE = {CORES, LINK}
_DOUBLING_GAP = "devices-doubled-by-retry"


class DeliveryOracle:
    def __init__(
        self, client: NodeClient, claims: Claims, pods: Pods, wire: Wire, inventory: Inventory, discovered: Discovered
    ) -> None:
        self._client, self._claims, self._pods, self._wire = client, claims, pods, wire
        self._inventory, self._discovered = inventory, discovered
        # Each with a test of whether its claim still holds the devices.
        self._earlier: list[tuple[Delivery, Callable[[], bool]]] = []
        self._of_another_version: set[str] = set()
        self._renewed_keys: frozenset[str] = frozenset()
        # While it is set, new claims are another version's, which owes nothing to this one's baseline.
        self.another_version_runs = False
        # Why a check that passes has shown nothing.
        self.unverifiable: str | None = None

    def assert_has_device(self, pod: Pod, container: str = MAIN, requests: Sequence[str] = ()) -> Delivery:
        """`requests` has those that the container names, if it does not name the whole claim."""
        delivery, problems = self.examine_container(pod, container, requests)
        self.raise_for(problems, f"Container {container} of {pod}")
        self._wait_until_shown_running(pod, container, self.reply_for(pod) if requests else delivery.reply)
        return delivery

    def assert_has_admin_access(self, pod: Pod) -> None:
        """What such a pod gets is the driver's choice, so it is compared with no other."""
        claim, reply, baseline = self._claims.of(pod), self.reply_for(pod), self._discovered.baseline
        edits, problems = self._edits_of(reply)
        view = self._pods.view(pod, MAIN, edits)
        shown = view.beyond(baseline.control) if baseline.control else edits
        if lacking := view.lacks(edits):
            problems.append(Problem(Rule.DELIVERED, f"it lacks these of its CDI edits: {listed(lacking)}"))
        # To watch over cores or a link takes nothing that an ordinary container lacks.
        if not shown and (usual := baseline.kinds.get(CONTAINER, frozenset())) and not usual & _HELD_BY_ONE:
            problems.append(Problem(Rule.DELIVERED, "it looks the same as a container without a claim"))
        delivery = self._delivery(claim, reply, {CDI_SPEC: edits, CONTAINER: shown}, pod)
        problems += rules.against_allocation(delivery, self._inventory.known)
        self.raise_for(problems, f"The container of {pod}, with admin access,")

    def assert_kept_apart(self, first: Delivery, second: Delivery) -> None:
        """Of two containers that name different requests of one claim."""
        if both := rules.edits_of_one_in_both(first, second, self._discovered.baseline):
            raise DriverFault(
                f"The containers of the requests {first.claim.requests[0]} ({first.claim.devices_in_words}) and "
                f"{second.claim.requests[0]} ({second.claim.devices_in_words}) both have {listed(both)}"
            )

    def edits_by_request(self, answer: Answer, claim: ClaimRef) -> dict[str, Edits]:
        """Without what changes from claim to claim."""
        edits = {}
        for request in claim.requests:
            found, problems = self._edits_of(given_to([request], answer.devices_for(claim)))
            self.raise_for(problems, f"Prepared claim {claim.name}", answer)
            unnamed = self._delivery(claim, (), {CDI_SPEC: found}).edits[CDI_SPEC]
            edits[request] = masked(unnamed, self._discovered.baseline.changing or ())
        return edits

    def lasting_edits(self, answer: Answer) -> Edits:
        """The CDI edits of a reply, without what changes from one prepare to the next."""
        return masked(self.specs().edits(answer.cdi_ids), self._discovered.baseline.changing or ())

    def edits_tell_shares_apart(self) -> bool:
        """Whether two claims for shares of one device got different CDI edits in discovery."""
        return CDI_SPEC in self._discovered.baseline.tells_shares_apart

    def metadata_paths(self, pod: Pod) -> dict[str, str]:
        """Where the pod's containers should have the device metadata of each request."""
        claim, (entry,) = self._claims.of(pod), (pod.object() or {})["spec"]["resourceClaims"]
        return {request: metadata.path_of(self._client.name, entry, request) for request in claim.requests}

    def wrong_metadata(self, pod: Pod, request: str) -> list[str]:
        """What is wrong with the content of the request's device metadata."""
        text = pod.exec("cat", self.metadata_paths(pod)[request])
        return metadata.problems_with(text, self._claims.of(pod).of_requests([request]))

    def untrue_network_data(self, pod: Pod, claim: ClaimRef) -> list[str]:
        """Where the networkData in the claim's status.devices differs from the pod's links."""
        entries, usual = self._claims.status.own_entries(claim), self._discovered.baseline.kinds[CONTAINER]
        return status_rules.untrue_network_data(entries, self._pods.view(pod).links, delivers_links=LINK in usual)

    def listed_by_kubelet(self, pod: Pod, method: Literal["List", "Get"]) -> list[protocol.ListedDevice]:
        """The driver's devices in the pod, as the PodResources API has them."""
        listed = self._client.call(protocol.PodResources(method, pod.namespace, pod.name))
        return [device for device in listed if device.driver == self._client.name]

    def assert_prepared(self, answer: Answer, claim: ClaimRef) -> Delivery:
        """A success on the socket must be a real one."""
        if answer.error_for(claim):
            what = f"NodePrepareResources failed for {claim.name}: {answer.failure_for(claim)}"
            raise Failure(what, Cause.PREPARE_FAILED)
        reply = answer.devices_for(claim)
        edits, problems = self._edits_of(reply)
        delivery = self._delivery(claim, reply, {CDI_SPEC: edits})
        problems += self._judge(delivery, self._wire.stays_prepared(claim))
        self.raise_for(problems, f"Prepared claim {claim.name}", answer)
        return delivery

    def examine_container(
        self, pod: Pod, container: str = MAIN, requests: Sequence[str] = ()
    ) -> tuple[Delivery, list[Problem]]:
        self._pods.wait_until_started(pod, container)
        claim, reply, baseline = self._claims.of(pod), self.reply_for(pod), self._discovered.baseline
        if requests:
            claim, reply = claim.of_requests(requests), given_to(requests, reply)
        edits, problems = self._edits_of(reply)
        view = self._pods.view(pod, container, edits)
        if lacking := view.lacks(edits):
            problems.append(Problem(Rule.DELIVERED, f"it lacks these of its CDI edits: {listed(lacking)}"))
        if failure := self.probe_failure(pod, container):
            problems.append(Problem(Rule.DELIVERED, failure))
        shown = view.beyond(baseline.control) if baseline.control else frozenset(filter(view.shows, edits))
        is_prepared = not all(PREPARE in skipped_operations(result) for result in claim.results)
        if is_prepared and not shown and (not self._client.profile.probe or baseline.control_passes_probe):
            self.unverifiable = NOTHING_TO_SEE
        delivery = self._delivery(claim, reply, {CDI_SPEC: edits, CONTAINER: shown}, pod, view.cores)
        return delivery, problems + self._judge(delivery, lambda: not pod.is_being_deleted())

    def forget(self) -> None:
        self._earlier, self.unverifiable = [], None

    def allow_new_addresses(self) -> None:
        """A virtual link that is made anew, as after a reboot, gets a random address."""
        shown = (edit for earlier, _ in self._earlier for edit in earlier.edits.get(CONTAINER, ()))
        self._renewed_keys = frozenset(edit.key for edit in shown if edit.kind == LINK)

    def raise_for(self, problems: Iterable[Problem], what: str, answer: Answer | None = None) -> None:
        if new := [problem for problem in problems if problem.rule not in self._discovered.baseline.broken_rules]:
            raise fault(new, what, answer)

    def assert_told_apart(self, first: Delivery, second: Delivery) -> None:
        """Of two claims on different devices. Elsewhere the oracle demands this only if discovery saw it hold."""
        same = rules.look_the_same(first, second, self._discovered.baseline)
        if same is None or first.claim.device_names == second.claim.device_names:
            return
        names = [name for _, name in self._inventory.known]
        # Tokens for one device node, such as /dev/fuse, have nothing to tell them apart. A number is one device's.
        if not (container_edits.devices_named(same, names) or any(map(container_edits.is_numbered, same))):
            self.unverifiable = "the containers of different devices look the same, and name no device"
            return
        claims = " and ".join(f"{one.claim.name} ({one.claim.devices_in_words})" for one in (first, second))
        raise fault([Problem(Rule.OWN_DEVICE, f"each has {listed(same)}")], f"The containers of {claims}")

    def assert_shown_running(self, pod: Pod, container: str = MAIN) -> None:
        """The pod's status in the API says so, and not only the container itself."""
        self._pods.wait_until_started(pod, container)
        clash = self._clashing_resource_ids(self.reply_for(pod))
        try:
            self._wait_for_status(pod, container, Deadline.DRIVER_REACTION if clash else Deadline.REACTION)
        except WaitTimeout:
            if not clash:
                raise
            raise DriverFault(
                f"The container of {pod} runs, and the pod stays {pod.phase()} in the API. Several of its devices "
                f"list {clash[0]} first, and the kubelet takes the first CDI id as a device's resourceID.",
                Cause.SAME_RESOURCE_ID,
                blocks=False,
            ) from None

    def end_one_user(self, pod: Pod) -> None:
        """Delete a pod of a shared claim, and wait until the kubelet is done with it."""
        clash = self._clashing_resource_ids(self.reply_for(pod))
        pod.delete()
        if not clash:
            pod.wait_until_gone()
            return
        # Its last status cannot be written while the claim is prepared, so it stays in the API. LIFE-003 says why.
        pod.wait_until_container_ends()
        wait_for(f"the kubelet to be done with {pod}", passing_of(Deadline.SETTLE.seconds).fired)
        # The kubelet may never make a status for it that the API server takes.
        pod.delete(force=True)

    def leaked(self, of: Pod, into: Pod, container: str = MAIN) -> list[str]:
        """What a container without the claim has of the pod's device."""
        self._pods.wait_until_started(into, container)
        own, other, control = self._pods.view(of), self._pods.view(into, container), self._discovered.baseline.control
        edits = self._edits_of(self.reply_for(of))[0]
        candidates = edits | (own.beyond(control) if control else frozenset())
        telling = [edit for edit in candidates if own.shows(edit) and edit.name not in ORDINARY_VARIABLES]
        has_probe = bool(self._client.profile.probe) and not self.probe_failure(of, MAIN)
        if into == of and any(edit.kind == LINK for edit in telling):
            # A pod's containers share its links, and the probe may be looking for one.
            telling, has_probe = [edit for edit in telling if edit.kind != LINK], False
        if not (telling or has_probe):
            self.unverifiable = "the device has no env var, device node or link to look for; give the profile a `probe`"
        leaked = sorted(str(edit) for edit in telling if other.shows(edit))
        return leaked + (["the probe passes"] if has_probe and not self.probe_failure(into, container) else [])

    def gained_by(self, pod: Pod) -> Edits:
        """What a container lacked before the driver's first claim, but for cores and what names the namespace."""
        control = self._discovered.baseline.control
        gained = self._pods.view(pod).beyond(control) if control else ()
        return frozenset(edit for edit in gained if edit.kind != CORES and pod.namespace not in edit.name + edit.value)

    def reply_for(self, pod: Pod) -> tuple[PreparedDevice, ...]:
        """What the driver answered the kubelet, with any device that the kubelet holds twice."""
        uids = {found["metadata"]["uid"] for claim in pod.claims() if (found := claim.object())}
        return tuple(prepared_devices(self._client.call(protocol.KubeletCheckpoint()), self._client.name, uids))

    def kubelet_has_record_of(self, claim_uid: str) -> bool:
        return claim_uid in self._client.call(protocol.KubeletCheckpoint())

    def specs(self) -> Specs:
        return Specs(self._client.call(protocol.CdiSpecs()))

    def probe_failure(self, pod: Pod, container: str = MAIN) -> str | None:
        if not (probe := self._client.profile.probe):
            return None
        try:
            code, output = self._client.api.exec(pod.namespace, pod.name, container, probe.command)
        except HarnessError as error:
            if not any(words in str(error) for words in _NOT_FOUND):
                raise
            # The driver's edits may be what brings the program.
            code, output = 127, str(error)
        return f"the probe exited with {code}: {output[-300:].strip()}" if code else None

    def _edits_of(self, reply: Iterable[PreparedDevice]) -> tuple[Edits, list[Problem]]:
        ids = list(dict.fromkeys(cdi_id for device in reply for cdi_id in device.cdi_ids))
        specs = self.specs() if ids else Specs({})
        problems = [
            Problem(Rule.DELIVERED, f"a CDI id does not resolve: {text}", Cause.UNRESOLVED_CDI_ID)
            for text in filter(None, map(specs.problem_with, ids))
        ]
        if not ids and self._discovered.has(DriverFeature.CDI) and not self._discovered.baseline.has_cdi_ids:
            problems.append(
                Problem(Rule.DELIVERED, "the reply has no CDI id, and the profile's `delivery` says that it has")
            )
        return specs.edits(ids), problems

    def _delivery(
        self,
        claim: ClaimRef,
        reply: tuple[PreparedDevice, ...],
        found: dict[Place, frozenset[Edit]],
        pod: Pod | None = None,
        cores: frozenset[int] = frozenset(),
    ) -> Delivery:
        names = {claim.uid: "claim uid", claim.name: "claim", claim.namespace: "namespace"}
        names |= dict.fromkeys(claim.share_ids, "share uid")
        for user in self._claims.consumers(claim) + ([{"name": pod.name, "uid": pod.uid}] if pod else []):
            names |= {user["name"]: "pod", user["uid"]: "pod uid"}
        devices: list[Object] = [self._inventory.known.get(device, {}) for device in claim.device_names]
        return Delivery(
            claim,
            reply,
            {place: container_edits.anonymous(there, names) for place, there in found.items()},
            frozenset(trait for one in devices for trait in traits_of(one, Detail.TYPES)),
            any(device.get("consumesCounters") for device in devices),
            cores,
        )

    def _judge(self, now: Delivery, is_held: Callable[[], bool]) -> list[Problem]:
        problems, baseline = list(rules.against_allocation(now, self._inventory.known)), self._discovered.baseline
        if self.another_version_runs and all(earlier.claim.uid != now.claim.uid for earlier, _ in self._earlier):
            self._of_another_version.add(now.claim.uid)
        if now.claim.uid in self._of_another_version:
            return problems
        if baseline.changing is not None:
            baseline = msgspec.structs.replace(baseline, changing=baseline.changing | self._renewed_keys)
        problems = [*rules.against_baseline(now, baseline), *problems]
        for earlier, is_still_held in self._earlier:
            problems += rules.against_earlier(now, earlier, baseline, is_still_held)
        self._earlier = [entry for entry in self._earlier if not _adds_nothing(*entry, now)] + [(now, is_held)]
        return problems

    def _wait_until_shown_running(self, pod: Pod, container: str, reply: tuple[PreparedDevice, ...]) -> None:
        """Not where a known cause keeps the status from being written. Checks of their own report each of those."""
        handle = self._client.cluster.handle
        doubled = len(set(reply)) < len(reply) and versions.gaps()[_DOUBLING_GAP].may_be_open_in(handle.kubernetes)
        if not (doubled or self._clashing_resource_ids(reply)):
            self._wait_for_status(pod, container, Deadline.REACTION)

    def _clashing_resource_ids(self, reply: tuple[PreparedDevice, ...]) -> list[str]:
        if Feature.DEVICE_HEALTH not in self._client.cluster.handle.features:
            return []
        ids = [device.resource_id for device in reply]
        return sorted({one for one in ids if ids.count(one) > 1})

    def _wait_for_status(self, pod: Pod, container: str, deadline: Deadline) -> None:
        def is_shown_running(seen: Object | None) -> bool:
            status = (seen or {}).get("status", {})
            containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
            return any(one["name"] == container and "running" in one["state"] for one in containers)

        wait_for(
            f"the status of {pod} to show that it runs", pod.object, is_shown_running, deadline, describe=pod.describe
        )


def given_to(requests: Sequence[str], reply: Sequence[PreparedDevice]) -> tuple[PreparedDevice, ...]:
    """As the kubelet has it: a device that names no request goes to all."""
    return tuple(device for device in reply if not device.requests or set(device.requests) & set(requests))


def _adds_nothing(earlier: Delivery, is_still_held: Callable[[], bool], now: Delivery) -> bool:
    """A sweep prepares hundreds of claims that are all alike."""
    one, other = ((it.claim.device_names, it.claim.spec, it.edits, it.cores) for it in (earlier, now))
    return earlier == now or (one == other and CONTAINER not in now.edits and not is_still_held())


def fault(problems: list[Problem], what: str, answer: Answer | None = None) -> DriverFault:
    texts = "\n".join(f"  {text}" for text in dict.fromkeys(problem.text for problem in problems))
    message = f"{what} does not have what was allocated:\n{texts}" + (f"\n{answer}" if answer else "")
    claims = [claim.uid for claim in answer.asked] if answer else []
    return DriverFault(message, rules.CAUSES.get(problems[0].rule, problems[0].cause), claims=claims)
