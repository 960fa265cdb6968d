"""Discovery: learns from a few clean runs how the driver delivers, what it serves, and what a good prepare is like.

Its steps are those of the first checks. One that fails is reported as that check's failure, and is never taken to
mean that the driver lacks something.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dra_conformance.catalogue.discovery_steps import DiscoveryStep as Step
from dra_conformance.catalogue.driver_features import DriverFeature as Has
from dra_conformance.driver.aftermath import Aftermath
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.calls.scheduling import Scheduling
from dra_conformance.driver.control import ClusterControl
from dra_conformance.driver.devices import claim_specs, metadata
from dra_conformance.driver.devices.baseline import CONTAINER, Baseline, Delivery
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.claim_specs import ALL_DEVICES, AS_IN_PROFILE, ONE_DEVICE, ClaimSize
from dra_conformance.driver.devices.container_edits import CORES, LINK
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.discovered import Discovered, stated_features
from dra_conformance.driver.discovery.probing import Probes
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.launch.second_instance import has_socket_of_its_own
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.oracles import state_rules
from dra_conformance.driver.oracles.delivery import DeliveryOracle, fault
from dra_conformance.driver.oracles.delivery_rules import Rule
from dra_conformance.driver.oracles.state import StateOracle
from dra_conformance.errors import DriverFault, MetKnownGap
from dra_conformance.failures import Cause, as_failure
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for
from dra_conformance.workloads.pod import Pod

# Counting stops here. On a cluster that people use, it takes no more devices than any check does.
_MOST_COUNTED, _MOST_COUNTED_IF_SHARED = 8, 2
_STEP_OF_RULE = {
    Rule.EVERY_DEVICE: Step.DELIVER_EVERY_DEVICE,
    Rule.OWN_DEVICE: Step.RUN_TWO_CLAIMS,
    Rule.GIVEN_ONCE: Step.RUN_TWO_CLAIMS,
}
_TEMPLATE_HINT = (
    "The pod's FailedPrepareDynamicResources event holds the driver's error. If the driver serves only claims of a "
    "certain form, give the profile a `claim.template`."
)


def _failed_prepare(size: ClaimSize, error: AssertionError) -> DriverFault:
    """Another form of claim can help only a driver that has answered."""
    cause = as_failure(error).cause
    hint = _TEMPLATE_HINT if cause in (None, Cause.PREPARE_FAILED) else None
    return DriverFault(f"With a claim for {size.description}: {error}", cause, hint=hint)


class _Stopped(Exception):
    """A step failed on which all later ones rest."""


class DiscoveryRun:
    def __init__(
        self,
        client: NodeClient,
        installation: Installation,
        inventory: Inventory,
        claims: Claims,
        delivery: DeliveryOracle,
        state: StateOracle,
        aftermath: Aftermath,
        discovered: Discovered,
        scheduling: Scheduling,
        pods: Pods,
        control: ClusterControl,
        probes: Probes,
        delete_workloads: Callable[[], None],
        report: Callable[[Step, Exception], None],
    ) -> None:
        """`report` gets a step that did not pass, while its objects are still there."""
        self._client, self._installation = client, installation
        self._inventory, self._scheduling = inventory, scheduling
        self._claims, self._pods, self._delivery, self._state = claims, pods, delivery, state
        self._aftermath, self._control, self._probes, self._found = aftermath, control, probes, discovered
        self._delete_workloads, self._report, self._stated = delete_workloads, report, stated_features(client.profile)
        self._failed: set[Step] = set()
        # The node is as it was, and can serve checks.
        self.left_clean = False

    def run(self, forget: Callable[[Step], object]) -> None:
        """`forget` takes back the report of a step that is taken again."""
        with suppress(_Stopped):
            with self._step(Step.REGISTER):
                self._learn_plugin()
            may_call = self._client.may_call and self._found.has(Has.NODE_PLUGIN)
            if may_call:
                self._probe(Step.WATCH_HEALTH, self._probes.health)
            with self._step(Step.PUBLISH):
                self._inventory.wait_until_published(Deadline.DRIVER_START)
                was_connected = self._installation.facts().connected_to_nri
            self._use_plainly()
            if self._learn_nri(was_connected) and not was_connected:
                # The pods may have started before it could give them anything.
                self._clean_up()
                self._start_afresh(forget)
                self._use_plainly()
            if may_call and not self._failed & {Step.ALLOCATE, Step.PREPARE, Step.RELEASE, Step.REUSE}:
                self._clean_up()
                self._probe(Step.TIME_PREPARE, self._probes.largest_claim)
                if Step.TIME_PREPARE not in self._failed:
                    self._probe(Step.TIME_PREPARE, self._probes.footprint)
                self._probe(Step.FAIL_PREPARE, self._probes.refused_config)
                self._probe(Step.PREPARE_ALL_THAT_FIT, self._probes.all_that_fit)
        self._found.notes += filter(None, [self._control.dropped_fields()])

    @contextmanager
    def _step(self, step: Step, *, fatal: bool = True) -> Iterator[None]:
        try:
            yield
            self._installation.assert_survived()
        except (AssertionError, CannotApply, MetKnownGap) as error:
            self._fail(step, error)
            if fatal and getattr(error, "blocks", True):
                raise _Stopped from None

    def _fail(self, step: Step, error: Exception) -> None:
        if step not in self._failed:
            self._failed.add(step)
            self._report(step, error)
        self.left_clean = False

    def _clean_up(self) -> None:
        with self._step(Step.RELEASE):
            self._aftermath.restore()
            self._delete_workloads()

    def _start_afresh(self, forget: Callable[[Step], object]) -> None:
        for step in self._failed - {Step.WATCH_HEALTH}:
            self._failed.remove(step)
            forget(step)
        self._found.baseline = Baseline()
        self._delivery.forget()

    def _note(self, features: dict[Has, bool]) -> None:
        self._found.features |= features | self._stated

    def _learn_plugin(self) -> None:
        installation = self._installation
        self._note({Has.NODE_PLUGIN: not installation.needs_no_plugin()})
        if self._found.has(Has.NODE_PLUGIN):
            installation.assert_registered()
        if installation.is_running():
            self._note({Has.SOCKET_PER_INSTANCE: has_socket_of_its_own(installation.registration, self._client.name)})

    def _learn_nri(self, was_connected: bool) -> bool:
        installation = self._installation
        if Has.NRI in self._stated or not (was_connected or installation.is_running()):
            return False
        delivers = (
            self._found.has(Has.CDI) or self._found.baseline.kinds.get(CONTAINER) or self._failed - {Step.DELIVER}
        )
        enough = Deadline.DRIVER_REACTION.seconds * (0.5 if delivers else 1.5)
        with self._step(Step.RUN):
            facts = wait_for(
                "the driver to connect to NRI, if it is going to",
                installation.facts,
                lambda facts: facts.connected_to_nri or facts.age_seconds > enough,
                Deadline.REPUBLISH,
            )
        self._note({Has.NRI: facts.connected_to_nri})
        return facts.connected_to_nri

    def _use_plainly(self) -> None:
        with suppress(_Stopped):
            self._run_control()
            self._run_claims()
        seen, hidden = self._probes.slice_features(), self._probes.hidden_by_cluster()
        self._note({feature: has for feature, has in seen.items() if has or feature not in hidden})
        self._found.untestable |= {feature: why for feature, why in hidden.items() if not seen[feature]}

    def _run_claims(self) -> None:
        """A first pod, a second beside it, and a third on the devices of the second."""
        found = self._found
        pods = [self._first_prepared_pod()]
        with self._step(Step.RUN):
            self._delivery.assert_shown_running(pods[0])
        first, second = self._examine(pods[0], Step.DELIVER), None
        found.baseline.learn_from_first(first)
        found.claim_devices = len(first.claim.results)
        shown = found.baseline.kinds[CONTAINER]
        self._note({Has.PER_CONTAINER_DEVICES: shown != {LINK} if shown else found.has(Has.CDI)})
        self._note({Has.DEVICE_METADATA: any(metadata.FOLDER in edit.name for edit in first.edits[CONTAINER])})
        # Some write it only as the pod starts.
        self._note({Has.CLAIM_STATUS: bool(self._claims.status.own_entries(first.claim))})
        self._learn_pinning(first)
        self._count_claims(first)
        if found.fit > 1:
            pods.append(self._pods.new())
            second = self._second_delivery(first, pods[1])
        last = second or first
        successor = self._claims.successor(last.claim)
        with self._step(Step.RELEASE):
            self._pods.release(*pods)
        between = self._state.snapshot()
        pod = self._pods.on_freed_devices(successor)
        again = self._examine(pod, Step.REUSE)
        found.baseline.learn_from_repeat(last, again, first if second else None)
        with self._step(Step.RELEASE):
            self._pods.release(pod)
        found.changing_attributes = state_rules.changing_attributes(between, self._state.snapshot())
        found.unrestored = frozenset(self._state.differences())
        self.left_clean = not (found.unrestored or self._failed)

    def _run_control(self) -> None:
        baseline = self._found.baseline
        pod, idle = self._pods.without_claim(), self._state.snapshot()
        with self._step(Step.RUN):
            refusal = self._pods.refusal_of(pod)
            assert not refusal, f"With no claim prepared, the driver refuses a pod that has none: {refusal}"
        baseline.control = self._pods.view(pod)
        baseline.control_passes_probe = bool(self._client.profile.probe) and not self._delivery.probe_failure(pod)
        with harness_duty():
            self._pods.release(pod)
        self._found.changing_inspect_lines = state_rules.changing_lines(idle.inspect, self._state.snapshot().inspect)

    def _first_prepared_pod(self) -> Pod:
        """Tries each size of claim, smallest first. If the driver serves none, the first refusal is the failure."""
        refusals = []
        with self._step(Step.ALLOCATE):
            sizes = self._sizes()
        for size in sizes:
            pod = self._pods.new(self._claims.new(size=size))
            if size not in (ONE_DEVICE, AS_IN_PROFILE) and not self._scheduling.fits(pod, Deadline.SETTLE):
                pod.delete(force=True)
                continue
            with self._step(Step.ALLOCATE):
                self._claims.of(pod)
            try:
                self._pods.wait_until_prepared(pod)
            except AssertionError as error:
                refusals.append(_failed_prepare(size, error))
                if size is sizes[-1] or not self._gave_back(pod):
                    break
            else:
                self._found.smallest = size
                self._note(self._probes.prepared_features(pod))
                return pod
        self._fail(Step.PREPARE, refusals[0])
        raise _Stopped

    def _gave_back(self, pod: Pod) -> bool:
        """A driver that hangs or has crashed would only do the same for a claim of another size."""
        with suppress(AssertionError):
            self._installation.assert_survived()
            if self._pods.was_refused(pod):
                self._pods.release(pod)
                return True
        return False

    def _sizes(self) -> list[ClaimSize]:
        devices = self._inventory.devices()
        if self._client.profile.claim.template:
            return [AS_IN_PROFILE]
        sizes = [ONE_DEVICE] + ([ALL_DEVICES] if 1 < len(devices) <= claim_specs.MOST_DEVICES else [])
        if any(map(claim_specs.is_shareable, devices.values())):
            # The scheduler says which device the class and the profile's selector stand for.
            claim = self._claims.held(size=ONE_DEVICE)
            self._claims.delete(claim)
            if claim_specs.is_shareable(device := self._inventory.known[min(claim.device_names)]):
                sizes.insert(0, claim_specs.smallest_share(device))
        return sizes

    def _examine(self, pod: Pod, step: Step) -> Delivery:
        """A rule that is broken already is reported once, by its own check, and later checks let it be."""
        with self._step(step):
            delivery, problems = self._delivery.examine_container(pod)
            for rule, own_step in _STEP_OF_RULE.items():
                if broken := [problem for problem in problems if problem.rule == rule]:
                    self._fail(own_step, fault(broken, f"The container of {pod}"))
                    self._found.baseline.broken_rules |= {rule}
            self._delivery.raise_for(problems, f"The container of {pod}")
        return delivery

    def _second_delivery(self, first: Delivery, pod: Pod) -> Delivery | None:
        found = self._found
        takes_last_core = found.has(Has.CPU_PINNING) and found.fit == 2 and not found.more_fit
        with suppress(_Stopped):
            with self._step(Step.RUN_TWO_CLAIMS):
                refusal = self._pods.refusal_of(pod) if takes_last_core else None
            if not refusal:
                second = self._examine(pod, Step.RUN_TWO_CLAIMS)
                found.baseline.learn_from_pair(first, second)
                return second
            found.fit = 1
            found.notes.append(f"It keeps the last of its cores: {refusal}")
            self._note({Has.SEVERAL_CLAIMS: False, Has.SEVERAL_DEVICES: False})
        return None

    def _learn_pinning(self, first: Delivery) -> None:
        plain = self._found.baseline.control
        assert plain is not None
        takes_cpus = any(
            name.endswith("cpu") for one in first.claim.results for name in one.get("consumedCapacity", ())
        )
        if pins := CORES in self._found.baseline.kinds[CONTAINER]:
            self._note({Has.CPU_PINNING: pins})
        elif len(plain.cores) < 2 and self._client.profile.pins_cpus is not False:
            self._found.untestable[Has.CPU_PINNING] = (
                SkipKind.NO_ROOM,
                "the node has one core, so pinning cannot be seen",
            )
        elif takes_cpus and self._found.smallest in (ONE_DEVICE, AS_IN_PROFILE) and Has.CPU_PINNING not in self._stated:
            reason = "the claim may take every core; have `claim.template` ask for one CPU, or say `pinsCpus: false`"
            self._found.untestable[Has.CPU_PINNING] = (SkipKind.UNVERIFIABLE, reason)
        else:
            self._note({Has.CPU_PINNING: False})

    def _count_claims(self, first: Delivery) -> None:
        """While the first pod runs."""
        found = self._found
        most = _MOST_COUNTED if self._client.cluster.dedicated else _MOST_COUNTED_IF_SHARED
        room = len(self._inventory.known) // len(first.claim.results) if first.claim.is_exclusive else most + 1
        held: list[ClaimRef] = []
        with self._step(Step.ALLOCATE):
            while 1 + len(held) < min(most, room) and (claim := self._claims.held_if_it_fits()):
                held.append(claim)
        self._claims.delete(*held)
        found.fit = 1 + len(held)
        found.more_fit = found.fit == most < room
        several = (Has.SEVERAL_CLAIMS, Has.SEVERAL_DEVICES)
        if found.fit == 1 and self._scheduling.others_hold_devices(first.claim.namespace):
            found.untestable |= dict.fromkeys(several, (SkipKind.NO_ROOM, "others' claims hold the other devices"))
            return
        # Copies of a template's requests would escape its constraints, or outgrow an allocation.
        template = self._client.profile.claim.template or {}
        can_double = 2 * len(first.claim.results) <= claim_specs.MOST_DEVICES and not template.get("devices", {}).get(
            "constraints"
        )
        self._note({Has.SEVERAL_CLAIMS: found.fit > 1, Has.SEVERAL_DEVICES: found.fit > 1 and can_double})

    def _probe(self, step: Step, look: Callable[[], dict[Has, bool]]) -> None:
        with self._step(step, fatal=False):
            self._note(look())
        if step in self._failed:
            with self._step(step):
                self._installation.ensure()
