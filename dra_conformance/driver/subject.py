"""The `subject` fixture: the driver under test, for one check."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from dra_conformance.catalogue.coverage import Coverage
from dra_conformance.catalogue.discovery_steps import DiscoveryStep
from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.aftermath import Aftermath
from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.every_device import EveryDevice
from dra_conformance.driver.calls.health import Health
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.calls.reuse import ClaimReuse
from dra_conformance.driver.calls.scheduling import Scheduling
from dra_conformance.driver.calls.wire import Answer, Wire
from dra_conformance.driver.control import ClusterControl
from dra_conformance.driver.devices.claim_ref import ClaimRef, DeviceId
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.devices.slices import Slices
from dra_conformance.driver.discovered import DeviceKind, Discovered
from dra_conformance.driver.discovery import configurations, device_kinds
from dra_conformance.driver.discovery.probing import Probes
from dra_conformance.driver.discovery.steps import DiscoveryRun
from dra_conformance.driver.faults.disruptions import Disruptions
from dra_conformance.driver.faults.tap import Tap
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.node_settings import NodeSettings
from dra_conformance.driver.oracles.configuration import Configuration
from dra_conformance.driver.oracles.delivery import DeliveryOracle
from dra_conformance.driver.oracles.expectations import Expectations
from dra_conformance.driver.oracles.observer import Observer
from dra_conformance.driver.oracles.state import StateOracle
from dra_conformance.driver.oracles.upstream_faults import UpstreamFaults
from dra_conformance.failures import set_up
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, Lacks, SkipKind, refused
from dra_conformance.workloads.claim import Claim, ClaimTemplate
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.pod_view import CONTAINER
from node_agent.protocol import CommandResult
from node_agent.protocol import Registration as Registration


class Subject:
    """The driver under test. It joins the parts, and gives the commonest steps short names.

    A step "for set-up" marks its failure as one that came before the thing that the check is about.
    """

    def __init__(self, client: NodeClient, workloads: Workloads, discovered: Discovered, coverage: Coverage) -> None:
        self.coverage = coverage
        self.name, self.profile, self.node, self.discovered = client.name, client.profile, client.node, discovered
        # Nobody else's workloads run on the node.
        self.has_node_to_itself, self._client = client.cluster.dedicated, client
        self.installation = Installation(client, lambda: discovered.has(DriverFeature.NRI))
        self.go_programs = self.installation.go_programs
        self.inventory = Inventory(client, self.installation.log_tail)
        self.scheduling = Scheduling(client, self.inventory)
        self.claims = Claims(client, workloads, self.scheduling, discovered)
        self.status = self.claims.status
        self.pods = Pods(client, workloads, self.claims, self.scheduling, self.inventory, discovered)
        self.devices = EveryDevice(client, self.claims, self.inventory, discovered, coverage)
        self.reuse = ClaimReuse(self.claims, self.pods, self.node.name, discovered)
        self.wire = Wire(client, self.installation)
        self.health = Health(client, self.installation, self.inventory)
        self.delivery = DeliveryOracle(client, self.claims, self.pods, self.wire, self.inventory, discovered)
        self.state = StateOracle(client, self.claims, self.wire, self.inventory, self.delivery, discovered)
        self.disruptions = Disruptions(
            client, self.installation, self.inventory, self.delivery, discovered, workloads.namespace
        )
        self.tracer, self.api_proxy = self.disruptions.tracer, self.disruptions.api_proxy
        expectations = Expectations(client)
        observer = self.observer = Observer(
            client, self.claims, self.pods, self.wire, self.inventory, self.delivery, expectations, discovered
        )
        self.configuration = Configuration(client, self.claims, observer, expectations, discovered, coverage)
        self.node_settings = NodeSettings(
            self.claims, observer, self.configuration, self.state, self.tracer, discovered
        )
        self.upstream_faults = UpstreamFaults(client, self.installation, self.inventory, self.claims)
        self.aftermath = Aftermath(self.installation, self.claims, self.wire, self.state, self.disruptions, discovered)
        self.control = ClusterControl(client, self.installation, self.inventory, self.pods, self.delivery, self.state)
        self._workloads = workloads
        self.claims.before_first = self.state.remember

    def discovery(self, report: Callable[[DiscoveryStep, Exception], None]) -> DiscoveryRun:
        """For the harness, which runs it once before any check, to fill `discovered`."""
        of_driver = (self._client, self.installation, self.inventory, self.claims)
        judges = (self.delivery, self.state, self.aftermath, self.discovered)
        probes = Probes(*of_driver, *judges, self.wire, self.health, self.tracer)
        clear = self._workloads.clear
        return DiscoveryRun(*of_driver, *judges, self.scheduling, self.pods, self.control, probes, clear, report)

    def kinds(self) -> list[DeviceKind]:
        """For the harness: those that the profile's class selects."""
        in_use = self.scheduling.held_by_others(self.claims.namespace)
        return device_kinds.of_class(self._client, self.inventory, self.claims, self.discovered, in_use)

    def learn_configurations(self) -> None:
        """For the harness, after `discovery`."""
        configurations.learn(self._client, self.claims, self.pods, self.discovered)

    def selector_of_kind(self) -> str:
        """For the harness: it narrows the class to the kind that `discovered` is about."""
        self.inventory.wait_until_published()
        return device_kinds.selector_of(self.discovered, self.name, self.inventory.devices())

    @property
    def client(self) -> NodeClient:
        """For the harness."""
        return self._client

    # What it is

    @property
    def may_be_called(self) -> bool:
        """Whether it has a socket, and the run may call that."""
        return self._client.may_call and self.has(DriverFeature.NODE_PLUGIN)

    def has(self, feature: DriverFeature) -> bool:
        """Whether discovery found the feature, or the profile states it."""
        return self.discovered.has(feature)

    def offers(self, offered: object, otherwise: str) -> None:
        """Skip the check, at no cost to the verdict, unless the driver has what it is about."""
        if not offered:
            raise CannotApply(SkipKind.NOT_OFFERED, otherwise)

    def accepts(self, what: str, refusal: str | None) -> None:
        """As `offers`, for something optional that only trying it can tell."""
        if refusal:
            raise refused(what, refusal)

    def profile_offers(self, offered: object, otherwise: str) -> None:
        """As `offers`, where a fuller profile would let the check run. Its feature is then not tested."""
        if not offered:
            raise CannotApply(SkipKind.NOT_OFFERED, otherwise, Lacks.PROFILE)

    def require(self, condition: object, otherwise: str) -> None:
        """Skip the check as unverifiable, which leaves a verdict partial, unless the condition holds."""
        if not condition:
            raise CannotApply(SkipKind.UNVERIFIABLE, otherwise)

    @property
    def registration(self) -> Registration:
        """How the serving process has registered: its `endpoint`, `pid` and `supported_versions`."""
        return self.installation.registration

    def slices(self) -> Slices:
        """The driver's ResourceSlices that can serve the node."""
        return self.inventory.slices()

    def device_names(self) -> set[DeviceId]:
        """The pool and the name of each device in them."""
        return set(self.inventory.devices())

    def published(self) -> set[DeviceId]:
        """For set-up: wait until the driver has published devices, and return them."""
        with set_up():
            return self.inventory.wait_until_published()

    def run_on_node(self, *command: str) -> CommandResult:
        """Run a program as root, in the profile's folder if the node has it. The result has `code` and `output`."""
        return self._client.call(self._client.command(command))

    @contextmanager
    def on_second_node(self) -> Iterator["Subject"]:
        """The same driver, running there within the block. All of the check's pods end with it."""
        other = Subject(self._client.for_second_node(), self._workloads, self.discovered, self.coverage)
        with other.installation.as_copy_of(self.installation):
            try:
                yield other
                other.assert_survived()
            finally:
                other.go_programs.keep()
                other.claims.drop_placeholders()
                with suppress(AssertionError):
                    self._workloads.clear()

    # Pods

    def pod(self, claim: Claim | ClaimTemplate | None = None) -> Pod:
        """Create a pod with this claim, or with a new one. It is not waited for."""
        return self.pods.new(claim)

    def running_pod(self, claim: Claim | None = None) -> Pod:
        """For set-up: a pod that runs, and has its device."""
        pod = self.pod(claim)
        with set_up():
            self.delivery.assert_has_device(pod)
        return pod

    def pod_without_claim(self) -> Pod:
        """For set-up: a pod that runs, and has no claim."""
        pod = self.pods.without_claim()
        with set_up():
            self.pods.wait_until_started(pod)
        return pod

    def assert_has_device(self, pod: Pod, container: str = CONTAINER) -> None:
        """Wait until the container runs, and assert that it has what its claim was allocated."""
        self.delivery.assert_has_device(pod, container)

    def release(self, *pods: Pod) -> None:
        """Delete the pods, and wait until their claims are unprepared."""
        self.pods.release(*pods)

    # The socket

    def held_claim(self, *, configs: Sequence[Object] = (), devices: int = 1) -> ClaimRef:
        """For set-up: a claim that is allocated and reserved, but not prepared."""
        with set_up():
            return self.claims.held(configs=configs, devices=devices)

    def held_claims(self, at_most: int) -> list[ClaimRef]:
        """For set-up: up to so many held claims, as far as they can be allocated at once."""
        return [self.held_claim() for _ in range(max(1, min(at_most, self.discovered.fit)))]

    def prepared(self, claim: ClaimRef) -> Answer:
        """For set-up: prepare the claim on the socket, with retries, and assert that the success is real."""
        with set_up():
            return self.assert_served(claim)

    def assert_served(self, claim: ClaimRef) -> Answer:
        """As `prepared`, where that is what the check is about."""
        self.claims.wait_for_binding_conditions(claim)
        answer = self.wire.prepare_with_retries(claim)
        self.delivery.assert_prepared(answer, claim)
        return answer

    def unprepared(self, claim: ClaimRef) -> None:
        """For set-up: unprepare the claim on the socket, with retries."""
        with set_up():
            self.wire.unprepare_with_retries(claim)

    def free(self, claim: ClaimRef) -> None:
        """Give the claim's device back, whatever came of preparing it."""
        self.aftermath.free(claim)

    # Disruptions

    def restart(self, *, kill: bool) -> None:
        """End the driver by SIGKILL or by SIGTERM, and wait until it is back."""
        self.disruptions.restart(kill=kill)

    def restart_kubelet(self) -> None:
        """Restart the kubelet, and wait until the driver is back."""
        self.disruptions.restart_kubelet()

    def reboot(self) -> None:
        """Reboot the node, and wait until the driver is back."""
        self.disruptions.reboot()

    def tap(self) -> Tap:
        """Put a gRPC proxy between the kubelet and the driver. After the driver's restart, ask for a new one."""
        return self.disruptions.tap()

    def conclude(self) -> None:
        """For the harness: a pass needs a driver that survived the check, and devices that could be seen."""
        self.assert_survived()
        if reason := self.delivery.unverifiable:
            raise CannotApply(SkipKind.UNVERIFIABLE, reason)

    def assert_survived(self) -> None:
        """Assert that the driver has not exited since it was last started."""
        self.installation.assert_survived()
