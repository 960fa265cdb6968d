"""One demo in a namespace of its own: its pods under both oracles and through a restart, then calls for its claims."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.claims import Claims, is_plain
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.calls.scheduling import Scheduling
from dra_conformance.driver.calls.wire import Answer, Wire
from dra_conformance.driver.demos import confining
from dra_conformance.driver.demos.creating import DemoObjects, NotServed
from dra_conformance.driver.demos.delivery import DemoDelivery, named_by, one_by_one
from dra_conformance.driver.demos.images import Images
from dra_conformance.driver.demos.reading import Demo
from dra_conformance.driver.devices.baseline import Delivery
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.container import ContainerView
from dra_conformance.driver.devices.container_edits import Edits, listed
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.discovered import DeviceKind, Discovered
from dra_conformance.driver.faults.disruptions import Disruptions
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.oracles import state_rules
from dra_conformance.driver.oracles.state import StateOracle
from dra_conformance.errors import DriverFault, MetKnownGap
from dra_conformance.failures import Cause, after_restart, as_failure, hinting
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.exec_errors import CommandDidNotEnd, ContainerNotRunning
from dra_conformance.kube.kinds import Object
from dra_conformance.text import one_line
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, harness_duty, wait_for
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.pod_templates import containers_of

_AFTER_RESTART = "Checkpoint all of a claim: each request, device and configuration. Answer a repeated call from that."


class Trial:
    def __init__(
        self,
        client: NodeClient,
        workloads: Workloads,
        scheduling: Scheduling,
        inventory: Inventory,
        wire: Wire,
        disruptions: Disruptions,
        discovered: Discovered,
        device_kinds: Sequence[DeviceKind],
    ) -> None:
        """`workloads` is the demo's namespace."""
        self._client, self._workloads, self._scheduling, self._wire = client, workloads, scheduling, wire
        self._inventory, self._disruptions, self._discovered = inventory, disruptions, discovered
        self._claims = Claims(client, workloads, scheduling, discovered)
        self._pods = Pods(client, workloads, self._claims, scheduling, inventory, discovered)
        self._delivery = DemoDelivery(client, self._claims, self._pods, wire, inventory, discovered)
        self._delivery.kinds = [kind for kind in device_kinds if kind.driver == client.name and not kind.left_out]
        self._state = StateOracle(client, self._claims, wire, inventory, self._delivery, discovered)
        self._controls: Mapping[str, ContainerView] = {}
        # Each pod that the scheduler placed, with its spec.
        self._placed: dict[Pod, Object] = {}
        self._are_pods_wanted = True
        self._twins: list[ClaimRef] = []
        # Why a part of the demo was not judged.
        self._gaps: list[str] = []

    def run(self, demo: Demo, images: Images) -> None:
        """Raises NotServed unless all of it was judged. What can be judged of it is, and may fail."""
        made = DemoObjects(self._client, self._workloads, demo)
        usable = images.usable(one.get("image", "") for one in demo.containers)
        self._controls = {image: control for image, control in usable.items() if image != images.stand_in}
        pods = made.all_but_pods(images.stand_in, usable)
        self._gaps += made.gaps
        self._state.remember()
        if refusals := [refusal for body in pods if (refusal := self._place(made, body))]:
            which = f"{len(refusals)} of its {len(pods)} pods" if self._placed else "it"
            self._gaps.append(f"the scheduler cannot place {which}: {refusals[0]}")
        if self._placed:
            with self._unless_evicted():
                self._judge_pods()
            self._pods.release(*self._placed)
            self._assert_node_as_before()
            self._judge_calls()
        if gaps := [*self._gaps, *filter(None, [self._delivery.unverifiable])]:
            raise NotServed(gaps[0])

    def clear(self) -> None:
        """Whatever came of it. Raises if the driver does not let its pods go."""
        for claim in self._wire.outstanding_claims():
            self._wire.unprepare(claim)
        self._claims.drop_placeholders()
        self._workloads.clear()

    def delete_pods(self, *, force: bool = False) -> None:
        """The driver gets a moment to undo what it did for them."""
        self._are_pods_wanted = False
        for pod in self._placed:
            pod.delete(force=force)
        with suppress(WaitTimeout):
            for pod in self._placed:
                pod.wait_until_gone(Deadline.SET_UP)

    # The scheduler

    def _place(self, made: DemoObjects, body: Object) -> str | None:
        """Returns the scheduler's refusal, if any. One pod at a time, so that the same ones fit in every run."""
        pod = Pod(self._client.cluster, made.create(kinds.POD, body))
        if self._refusal_of(pod):
            with suppress(WaitTimeout):
                wait_for(f"room for {pod}", lambda: self._is_placed(pod), deadline=Deadline.SETTLE)
        if not self._is_placed(pod):
            # The scheduler may have been behind, and is slow to try again. A new pod gets its present answer.
            self._withdraw(pod)
            pod = Pod(self._client.cluster, made.create(kinds.POD, body))
            if refusal := self._refusal_of(pod):
                self._withdraw(pod)
                return refusal
        self._placed[pod] = body["spec"]
        return None

    def _refusal_of(self, pod: Pod) -> str | None:
        with harness_duty():
            wait_for(
                f"the scheduler to decide on {pod}",
                lambda: self._is_placed(pod) or pod.condition("PodScheduled"),
                describe=lambda _: pod.describe(pod.object()),
            )
        if self._is_placed(pod):
            return None
        message = pod.condition("PodScheduled").get("message", "no reason")
        return one_line(message.partition(" still not schedulable")[0].partition(" preemption:")[0]).rstrip(".,")

    def _is_placed(self, pod: Pod) -> bool:
        """Also while it waits for binding conditions. A pod that is gone was evicted, so it had been placed."""
        if (seen := pod.object()) is None or seen["spec"].get("nodeName"):
            return True
        claims = [claim.object() or {} for claim in pod.claims()]
        users = (user["uid"] for claim in claims for user in claim.get("status", {}).get("reservedFor", []))
        waits = any(result.get("bindingConditions") for one in claims for result in objects.allocation_results(one))
        return waits and pod.uid in users

    def _withdraw(self, pod: Pod) -> None:
        pod.delete()
        pod.wait_until_gone(Deadline.UNPREPARE)

    # The pods

    def _judge_pods(self) -> None:
        before: dict[tuple[Pod, str], Delivery] = {}
        for pod, spec in self._placed.items():
            with self._unless_pod_is_at_fault(pod, spec):
                before |= self._start(pod, spec)
        self._delivery.assert_apart({_in_words(*key): delivery for key, delivery in before.items()})
        with after_restart(), hinting(_AFTER_RESTART):
            self._restart()
            for (pod, name), earlier in before.items():
                container = next(one for one in containers_of(self._placed[pod]) if one["name"] == name)
                self._pods.wait_until_started(pod, name)
                if now := self._look_into(pod, container):
                    self._delivery.assert_unchanged(earlier, now, _in_words(pod, name).capitalize())
        for pod, spec in self._placed.items():
            for container in filter(_stays, _staged(spec)):
                self._note_exit_code(pod, container)

    @contextmanager
    def _unless_evicted(self) -> Iterator[None]:
        """A demo may be meant to show just that, with a toleration that runs out."""
        try:
            yield
        except (AssertionError, ContainerNotRunning):
            if self._are_pods_wanted and (gone := [pod for pod in self._placed if pod.is_being_deleted()]):
                raise NotServed(f"Kubernetes evicted {gone[0]}") from None
            raise

    def _start(self, pod: Pod, spec: Object) -> dict[tuple[Pod, str], Delivery]:
        """What each container that stays has."""
        try:
            self._claims.all_of(pod)
        except MetKnownGap as gap:
            raise NotServed(f"a known gap of Kubernetes, {gap.gap}") from None
        found = {}
        for container in _staged(spec):
            self._wait_until_started(pod, container)
            delivery = self._look_into(pod, container)
            if not _stays(container):
                self._end(pod, container)
            elif delivery:
                found[pod, container["name"]] = delivery
        return found

    def _wait_until_started(self, pod: Pod, container: Object) -> None:
        claims = {claim.name: claim for claim in self._claims.all_of(pod)}
        needs_free_core = self._discovered.has(DriverFeature.CPU_PINNING) and not named_by(
            container, pod.object() or {}, claims
        )
        if needs_free_core:
            self._pods.wait_until_prepared(pod)
            if refusal := self._pods.refusal_of(pod, container["name"]):
                raise NotServed(f"no core is left for its container without a claim: {one_line(refusal)}")
        self._pods.wait_until_started(pod, container["name"])

    def _look_into(self, pod: Pod, container: Object) -> Delivery | None:
        control = self._controls.get(container["image"])
        return self._delivery.assert_delivered(pod, container, self._claims.all_of(pod), control)

    def _end(self, pod: Pod, container: Object) -> None:
        """Of an init container, which makes way for the next."""
        if confining.runs_own_command(container):
            try:
                wait_for("its command to end", lambda: self._exit_code(pod, container), bool, Deadline.POD_START)
            except WaitTimeout:
                raise NotServed(f"the command of {_in_words(pod, container['name'])} does not end") from None
            self._note_exit_code(pod, container)
        with suppress(ContainerNotRunning, CommandDidNotEnd):
            self._client.api.exec(pod.namespace, pod.name, container["name"], ["sh", "-c", "kill 1"])

    def _exit_code(self, pod: Pod, container: Object) -> str:
        return pod.exec("cat", confining.EXIT_CODE_FILE, container=container["name"]).strip()

    def _note_exit_code(self, pod: Pod, container: Object) -> None:
        """A command may fail for want of a peer, a Service or a privilege, so that is not put on the driver."""
        if confining.runs_own_command(container) and (code := self._exit_code(pod, container)) not in ("", "0"):
            self._gaps.append(f"the command of {_in_words(pod, container['name'])} exited with {one_line(code)[:20]}")

    @contextmanager
    def _unless_pod_is_at_fault(self, pod: Pod, spec: Object) -> Iterator[None]:
        """Blame by control: a pod that does not start must be seen to start without its devices."""
        try:
            yield
        except AssertionError as error:
            if as_failure(error).cause not in (None, Cause.RUNTIME_FAILED) or pod.is_being_deleted():
                raise
            self.delete_pods()
            bare = confining.without_devices(spec)
            control = self._workloads.pod_from(bare)
            try:
                for container in _staged(bare):
                    if self._pods.refusal_of(control, container["name"]):
                        # Only a runtime that works passes on the driver's refusal.
                        break
                    if not _stays(container):
                        self._end(control, container)
            except AssertionError as second:
                raise NotServed(f"{pod} does not start without its claims either: {one_line(str(second))}") from None
            raise

    # The socket

    def _judge_calls(self) -> None:
        """On new claims, since the kubelet does not repeat a prepare for a link that is in a running pod."""
        specs = [claim.spec for claim in self._claims.allocated.values()]
        distinct = [spec for number, spec in enumerate(specs) if spec not in specs[:number]]
        held = [claim for spec in distinct if (claim := self._claims.hold_if_it_fits(self._workloads.claim(spec)))]
        first = {}
        for claim in held:
            self._claims.wait_for_binding_conditions(claim)
            answer = self._wire.prepare_with_retries(claim)
            self._delivery.assert_prepared(answer, claim)
            first[claim] = answer, self._delivery.lasting_edits(answer)
        for claim in held:
            self._assert_repeats(claim, *first[claim])
        requests = {claim: self._delivery.by_request(first[claim][0], claim) for claim in held}
        with after_restart(), hinting(_AFTER_RESTART):
            self._restart()
            for claim in held:
                self._assert_repeats(claim, *first[claim])
            for claim in held:
                self._wire.unprepare_with_retries(claim)
        for claim in held:
            for request, delivery in requests[claim].items():
                self._assert_each_device_counts(claim, request, delivery)
        # All at once, since the scheduler takes a device for free once any of its claims is deleted.
        self._claims.delete(*self._twins, *held)
        self._assert_node_as_before()
        for claim in [claim for claim in self._claims.allocated.values() if not is_plain(claim)]:
            self._state.forget(claim)
        self._state.assert_used_devices_free()

    def _assert_repeats(self, claim: ClaimRef, first: Answer, edits: Edits) -> None:
        repeat = self._wire.prepare_with_retries(claim)
        self._delivery.assert_prepared(repeat, claim)
        if (repeat.device_names, set(repeat.cdi_ids)) != (first.device_names, set(first.cdi_ids)):
            what = f"A repeated prepare gave other devices or CDI ids.\n{repeat}\nFirst reply: {first.reply}"
            raise DriverFault(what, Cause.EDITS_CHANGED)
        if (now := self._delivery.lasting_edits(repeat)) != edits:
            what = f"A repeated prepare changed the CDI edits. Gone: {listed(edits - now)}. New: {listed(now - edits)}"
            raise DriverFault(what, Cause.EDITS_CHANGED)

    def _assert_each_device_counts(self, claim: ClaimRef, request: str, together: Delivery) -> None:
        """Edits need not name their devices, so those of a request for several are held against each one's own."""
        singles = one_by_one(claim, request) if self._discovered.claim_devices == 1 and together.cdi_ids else []
        for single in singles[:1] + singles[1:][-1:]:
            twin = self._claims.quick_twin(single)
            # A configuration may need them all.
            if not (answer := self._wire.prepare_unless_refused(twin)).errors:
                self._delivery.assert_includes(together, self._delivery.by_request(answer, twin)[request])
            self._wire.unprepare_with_retries(twin)
            self._state.forget(twin)
            self._twins.append(twin)

    def _restart(self) -> None:
        self._disruptions.restart(kill=True)
        self._disruptions.wait_for_kubelet()

    def _assert_node_as_before(self) -> None:
        """What a plain claim leaves behind too is for the checks of the core to report."""
        self._state.assert_as_before(parts=set(state_rules.PARTS) - self._discovered.unrestored)


def _staged(spec: Object) -> list[Object]:
    """The containers in the order of their start. An init container that is no sidecar is marked as one that ends."""
    inits = [one | {"ends": one.get("restartPolicy") != "Always"} for one in spec["initContainers"]]
    return [*inits, *spec["containers"]]


def _stays(container: Object) -> bool:
    return not container.get("ends")


def _in_words(pod: Pod, container: str) -> str:
    return f"container {container} of {pod}"
