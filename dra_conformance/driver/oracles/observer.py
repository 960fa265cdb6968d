"""Prepares a claim, gathers all that can be seen of it, and unprepares it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.claims import FOREIGN_REQUEST, ClaimDenied, Claims
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.calls.wire import Answer, Wire
from dra_conformance.driver.devices import container_details
from dra_conformance.driver.devices.baseline import CONTAINER
from dra_conformance.driver.devices.claim_ref import ClaimRef, main_request
from dra_conformance.driver.devices.container import ContainerView
from dra_conformance.driver.devices.container_edits import LINK, MOUNT, Edit
from dra_conformance.driver.devices.facts import FILE, INSPECT, PROBE, REPLY, STATUS, Facts, facts_in
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.node_client import NodeClient, hook_output
from dra_conformance.driver.oracles.delivery import DeliveryOracle
from dra_conformance.driver.oracles.expectations import Expectations
from dra_conformance.driver.oracles.samples import Look, Samples
from dra_conformance.errors import DriverFault
from dra_conformance.failures import Cause
from dra_conformance.kube.kinds import Object
from dra_conformance.text import as_json
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.pod_view import CONTAINER as MAIN
from node_agent import protocol

# Looks at the claim as it is at that moment.
Watch = Callable[[], Look]
# By request. What is under "" is of the whole claim or of the node.
_Seen = dict[str, list[Edit]]


class Observer:
    """Each `like` is a held claim, perhaps with configurations added. A new claim is made for the same devices."""

    def __init__(
        self,
        client: NodeClient,
        claims: Claims,
        pods: Pods,
        wire: Wire,
        inventory: Inventory,
        delivery: DeliveryOracle,
        expectations: Expectations,
        discovered: Discovered,
    ) -> None:
        self._client, self._claims, self._pods, self._wire = client, claims, pods, wire
        self._inventory, self._delivery, self._expectations = inventory, delivery, expectations
        self._discovered = discovered
        # For direct calls and for pods: whether the driver writes the claim's status, once that has been seen.
        self._writes_status: dict[bool, bool] = {}

    @property
    def ways(self) -> tuple[bool, ...]:
        """The values of `in_pod` that are worth trying, the cheapest first. Only a pod shows a link or NRI's work."""
        baseline = self._discovered.baseline
        return (False, True) if baseline.has_cdi_ids and LINK not in baseline.kinds.get(CONTAINER, ()) else (True,)

    def samples(self, like: ClaimRef, *, in_pod: bool, may_refuse: bool = True) -> Samples:
        first = self.look(like, in_pod=in_pod, may_refuse=may_refuse)
        return Samples(first, lambda: self.look(like, in_pod=in_pod).facts)

    def look(self, like: ClaimRef, *, in_pod: bool, may_refuse: bool = False) -> Look:
        with self.prepared(like, in_pod=in_pod, may_refuse=may_refuse) as watch:
            return watch()

    def given_by(self, answer: Answer, claim: ClaimRef) -> Facts:
        """Of a claim that the caller has prepared, less its status."""
        return self._facts(claim, self._on_node(claim, answer), with_status=False)

    def given_to(self, pod: Pod) -> Facts:
        """The same, of a running pod whose container names the whole claim."""
        return self._facts(self._claims.of(pod), self._inside(pod, {MAIN: ""}), pod, with_status=False)

    def refusal_of(self, like: ClaimRef) -> Look:
        """By a direct call, and without facts."""
        try:
            with self._on_socket(like, may_refuse=True) as (claim, answer):
                return Look(refusal=answer.error_for(claim))
        except ClaimDenied as denial:
            return Look(refusal=str(denial), is_denied=True)

    @contextmanager
    def prepared(self, like: ClaimRef, *, in_pod: bool, may_refuse: bool = False) -> Iterator[Watch]:
        # A direct call gets a refusal much sooner than a pod does.
        if may_refuse and in_pod and (refused := self.refusal_of(like)).refusal:
            yield lambda: refused
            return
        way: AbstractContextManager[Watch] = (self._in_pod if in_pod else self._directly)(like, may_refuse)
        with ExitStack() as stack:
            try:
                watch = stack.enter_context(way)
            except ClaimDenied as denial:
                if not may_refuse:
                    raise
                watch = partial(Look, refusal=str(denial), is_denied=True)
            yield watch

    @contextmanager
    def _on_socket(self, like: ClaimRef, may_refuse: bool) -> Iterator[tuple[ClaimRef, Answer]]:
        claim = self._claims.quick_twin(like, requests=[FOREIGN_REQUEST] * _lists_foreign_request(like))
        self._claims.wait_for_binding_conditions(claim)
        yield claim, (self._wire.prepare_unless_refused if may_refuse else self._wire.prepare_with_retries)(claim)
        self._wire.unprepare_with_retries(claim)
        self._claims.delete(claim)

    @contextmanager
    def _directly(self, like: ClaimRef, may_refuse: bool) -> Iterator[Watch]:
        with self._on_socket(like, may_refuse) as (claim, answer):
            refusal = answer.error_for(claim)
            yield lambda: Look(refusal=refusal) if refusal else Look(self._facts(claim, self._on_node(claim, answer)))

    @contextmanager
    def _in_pod(self, like: ClaimRef, may_refuse: bool) -> Iterator[Watch]:
        containers = {f"request-{index}": request for index, request in enumerate(like.requests)}
        pod = self._pods.by_request(self._claims.successor(like), {name: [one] for name, one in containers.items()})
        claim, refusal = self._claims.of(pod), None
        for container in containers:
            if may_refuse:
                refusal = refusal or self._pods.refusal_of(pod, container)
            else:
                self._pods.wait_until_started(pod, container)
        yield lambda: Look(refusal=refusal) if refusal else Look(self._facts(claim, self._inside(pod, containers), pod))
        self._pods.release(pod)
        self._claims.delete(claim)
        # A driver may take a moment to have a device back, and the scheduler would have waited for that.
        with suppress(WaitTimeout):
            self._inventory.wait_for_devices(like.device_names, Deadline.DRIVER_REACTION)

    def _on_node(self, claim: ClaimRef, answer: Answer) -> _Seen:
        specs, reply = self._delivery.specs(), answer.devices_for(claim)
        seen: _Seen = {"": [Edit(REPLY, f"{one.pool}/{one.name}", " ".join(sorted(one.requests))) for one in reply]}
        mounts = {}
        for request in claim.requests:
            ids = [one for device in reply if request in (device.requests or [request]) for one in device.cdi_ids]
            if problem := next(filter(None, map(specs.problem_with, ids)), None):
                raise DriverFault(f"A CDI id of {claim.name} does not resolve: {problem}", Cause.UNRESOLVED_CDI_ID)
            seen[request] = [*specs.edits(ids), *specs.options(ids)]
            mounts[request] = [edit for edit in specs.edits(ids) if edit.kind == MOUNT and edit.value.startswith("/")]
        sources = sorted({mount.value for own in mounts.values() for mount in own})
        contents = self._client.call(protocol.MountedFiles(sources)) if sources else {}
        for request, mount in _by_owner(mounts):
            seen[request] += [Edit(FILE, mount.name + path, text) for path, text in contents[mount.value].items()]
        return seen

    def _inside(self, pod: Pod, containers: Mapping[str, str]) -> _Seen:
        control, probe = self._discovered.baseline.control or ContainerView(), self._client.profile.probe
        seen: _Seen = {"": []}
        mounts, files = {}, {}
        for container, request in containers.items():
            gained = self._pods.view(pod, container).beyond(control)
            # A pod's containers share its links.
            links = [edit for edit in gained if edit.kind == LINK]
            seen[request] = [edit for edit in gained if edit.kind != LINK]
            mounts[request] = [edit for edit in gained if edit.kind == MOUNT]
            details = []
            if links or mounts[request]:
                details = container_details.parse(pod.exec(*container_details.command(gained), container=container))
            files[request] = [edit for edit in details if edit.kind == FILE]
            seen[""] += [*links, *(edit for edit in details if edit.kind != FILE)]
            if probe:
                command = ["sh", "-c", '"$@"', "sh", *probe.command]
                code, output = self._client.api.exec(pod.namespace, pod.name, container, command)
                seen[""] += [Edit(PROBE, "", output), Edit(PROBE, "exit code", str(code))]
            seen[""] += self._expectations.met_in(pod, container)
        for request in mounts:
            private = tuple(f"{mount.name}/" for owner, mount in _by_owner(mounts) if owner == request)
            for file in files[request]:
                seen[request if f"{file.name}/".startswith(private) else ""].append(file)
        return seen

    def _facts(self, claim: ClaimRef, seen: _Seen, pod: Pod | None = None, *, with_status: bool = True) -> Facts:
        requests = {result["device"]: main_request(result) for result in claim.results}
        for entry in self._statuses(claim, in_pod=bool(pod)) if with_status else ():
            owner = requests.get(entry["device"], "") if len(requests) == len(claim.results) else ""
            seen[owner].append(Edit(STATUS, entry["device"], as_json(entry)))
        if inspect := self._client.profile.hooks.inspect:
            # It need only succeed on an idle node: one that ends in `grep` fails once claims have taken all.
            done = self._client.call(self._client.hook_command(inspect))
            seen[""].append(Edit(INSPECT, "", hook_output("inspect", done) if done.code is None else done.output))
        seen[""] += self._expectations.met_on_node(claim)
        names = {claim.uid: "claim uid", claim.name: "claim", claim.namespace: "namespace"}
        names |= dict.fromkeys(claim.share_ids, "share uid")
        for user in self._claims.consumers(claim):
            names |= {user["name"]: "pod", user["uid"]: "pod uid"}
        return frozenset(fact for request, edits in seen.items() for fact in facts_in(edits, claim, names, request))

    def _statuses(self, claim: ClaimRef, *, in_pod: bool) -> list[Object]:
        """A driver may write them after its reply, or only once a pod starts."""
        if not self._writes_status.get(in_pod, self._discovered.has(DriverFeature.CLAIM_STATUS)):
            return []
        is_due = in_pod or in_pod in self._writes_status
        try:
            wait_for(
                f"the status of {claim.name}",
                lambda: not self._claims.status.incomplete(claim),
                deadline=Deadline.DRIVER_REACTION if is_due else Deadline.SETTLE,
            )
        except WaitTimeout:
            self._writes_status.setdefault(in_pod, False)
        return self._claims.status.own_entries(claim) if self._writes_status.setdefault(in_pod, True) else []


def _by_owner(mounts: Mapping[str, list[Edit]]) -> list[tuple[str, Edit]]:
    """What is mounted for several requests may rightly tell of them all, and so is no one request's."""
    users = Counter(source for own in mounts.values() for source in {mount.value for mount in own})
    return [(request if users[mount.value] == 1 else "", mount) for request, own in mounts.items() for mount in own]


def _lists_foreign_request(claim: ClaimRef) -> bool:
    return any(FOREIGN_REQUEST in (entry.get("requests") or ()) for entry in claim.config)
