"""Steps with real pods, through the scheduler and the kubelet."""

import time

from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, Signal, wait_for
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.under_test.access import Signs
from dra_conformance.under_test.core import Core, set_up
from dra_conformance.workloads.claim import AllocatedDevice, Claim
from dra_conformance.workloads.pod import CONTAINER, Pod
from node_agent import protocol

_MOST_TRIES_FOR_A_DEVICE = 16
_AFTER_PREPARE = ("FailedCreatePodSandBox", "Pulling", "Pulled", "Created", "Started", "ErrImageNeverPull")
_GIVE_A_PROBE = "no CDI edit of the driver's can be seen from inside a container; give the profile a probe that passes"


class PodSteps(Core):
    def pod(self, claim: Claim | None = None) -> Pod:
        """A pod with this claim, or with a new one."""
        return self._workloads.pod_from(self.claims.pod_spec(claim or self.claims.new()))

    def pod_without_claim(self) -> Pod:
        pod = self._workloads.pod_from(self.claims.pod_spec(None))
        with set_up():
            pod.wait_until_running()
        return pod

    def running_pod(self, claim: Claim | None = None, *, spare: bool = False) -> Pod:
        """For set-up. With `spare`, the check needs a second device, and is skipped if there is none."""
        pod = self.pod(claim)
        with set_up():
            if spare:
                self.claims.wait_for_spare_device(pod.claims()[0], pod)
            self.wait_until_started(pod)
        return pod

    def running_pod_with_two_devices(self) -> Pod:
        self.published()
        return self.running_pod(self.claims.new(devices=2), spare=True)

    def running_pod_with_sibling(self, name: str) -> Pod:
        """Its second container does not name the claim."""
        spec = self.claims.pod_spec(self.claims.new())
        spec["containers"].append(spec["containers"][0] | {"name": name, "resources": {}})
        pod = self._workloads.pod_from(spec)
        with set_up():
            for container in (CONTAINER, name):
                self.wait_until_started(pod, container)
        return pod

    def pod_with_init_container(self, name: str) -> Pod:
        """Only the init container names the claim. It does not end, so that it can be looked into."""
        spec = self.claims.pod_spec(self.claims.new())
        main = spec["containers"][0]
        return self._workloads.pod_from(
            spec | {"initContainers": [main | {"name": name}], "containers": [main | {"resources": {}}]}
        )

    def pod_on(self, devices: list[AllocatedDevice], *, requests: int = 1) -> Pod:
        """A pod that got these very devices. A claim cannot ask by name, so pods that get others stay and hold them."""
        for _ in range(_MOST_TRIES_FOR_A_DEVICE):
            pod = self.pod(self.claims.new(devices=requests))
            self.claims.wait_until_allocated(pod.claims()[0], pod)
            if set(pod.claims()[0].devices()) & set(devices):
                return pod
        raise CannotApply(SkipKind.UNVERIFIABLE, "the scheduler keeps choosing other devices; narrow claim.selector")

    def pinned_pod(self) -> Pod:
        """For set-up: a running pod that its claim confines to some of the cores."""
        self.offers(self.profile.pins_cpus is not False, "the profile says that it pins no CPUs")
        pod = self.running_pod()
        cores, on_node = pod.allowed_cores(), set(self.node.agent.call(protocol.Cores()))
        if len(on_node) < 2:
            raise CannotApply(SkipKind.NO_ROOM, "the node has one core, so pinning cannot be seen")
        with set_up(), self.optional_unless(self.profile.pins_cpus, "its claims do not pin containers to cores"):
            assert cores < on_node, f"The container may run on every core: {sorted(cores)}"
        return pod

    def wait_until_prepared(self, pod: Pod) -> None:
        """The kubelet turns to the sandbox, the image and the containers only after prepare has succeeded."""
        with set_up():
            self.claims.wait_until_allocated(pod.claims()[0], pod)

        def is_past_prepare() -> bool:
            pod.prompt_kubelet()
            return any(event.get("reason") in _AFTER_PREPARE for event in pod.events())

        wait_for(
            f"the kubelet to get past prepare for {pod}",
            is_past_prepare,
            describe=lambda _: pod.describe(pod.object()),
            before=self.lasting_trouble(pod),
        )

    def wait_until_started(self, pod: Pod, container: str = CONTAINER) -> None:
        """Until a command runs in the container. Errors that do not clear end the wait early."""
        self.claims.wait_until_allocated(pod.claims()[0], pod)
        pod.wait_until_container_answers(container, before=self.lasting_trouble(pod))

    def lasting_trouble(self, pod: Pod) -> Signal:
        first_seen: list[float] = []

        def fired() -> bool:
            if not first_seen and any(_is_node_trouble(event) for event in pod.events()):
                first_seen.append(time.monotonic())
            return bool(first_seen) and time.monotonic() - first_seen[0] > Deadline.DRIVER_REACTION.seconds

        return Signal(f"its errors had lasted {Deadline.DRIVER_REACTION}", fired, Deadline.CALL_TIMEOUT)

    def signs(self, pod: Pod, container: str = CONTAINER, *, of: Pod | None = None) -> Signs:
        """The signs of the pod's device in the container. With `of`, those of that other pod's device."""
        return self.access.signs(self.access.edits(of or pod), pod, container)

    def assert_has_device(self, pod: Pod, container: str = CONTAINER) -> None:
        """Wait for the container, and assert every sign of the device that can be looked for."""
        self.wait_until_started(pod, container)
        specs = self.access.specs()
        problems = [problem for cdi_id in self.access.cdi_ids(pod) if (problem := specs.problem_with(cdi_id))]
        assert not problems, f"The CDI ids of {pod} do not resolve: {'; '.join(problems)}"
        missing = self.signs(pod, container).missing
        assert not missing, f"Container {container} of {pod} lacks: {'; '.join(missing)}"

    def require_device_to_be_visible(self, pod: Pod, container: str = CONTAINER) -> None:
        """Skip the check if `assert_has_device` had nothing to look for."""
        if not self.signs(pod, container).present:
            raise CannotApply(SkipKind.UNVERIFIABLE, _GIVE_A_PROBE)

    def require_signs_of_device(self, pod: Pod) -> None:
        """Skip the check unless the pod shows a sign whose absence elsewhere would mean something."""
        if not self.signs(pod).telling:
            raise CannotApply(SkipKind.UNVERIFIABLE, _GIVE_A_PROBE)

    def require_proof_of_device(self, pod: Pod) -> None:
        """Skip the check unless the pod shows a sign of the device that a pod without the claim lacks."""
        own = set(self.signs(pod).present)
        if not own:
            raise CannotApply(SkipKind.UNVERIFIABLE, _GIVE_A_PROBE)
        if own <= set(self.signs(self.pod_without_claim(), of=pod).present):
            raise CannotApply(SkipKind.UNVERIFIABLE, f"a pod without the claim shows all the same: {', '.join(own)}")

    def release(self, pod: Pod) -> None:
        """Delete the pod, and assert that it goes. The kubelet lets it go only once unprepare has succeeded."""
        claims = pod.claims()
        pod.delete()
        pod.wait_until_gone(Deadline.UNPREPARE)
        for claim in claims:
            claim.wait_until_released()


def _is_node_trouble(event: Object) -> bool:
    return event.get("type") == "Warning" and event.get("reason") != "FailedScheduling"
