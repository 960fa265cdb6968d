"""Real pods, through the scheduler and the kubelet."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from dra_conformance.driver.calls.claims import Claims
from dra_conformance.driver.calls.scheduling import Scheduling
from dra_conformance.driver.devices.claim_specs import MOST_DEVICES, ONE_DEVICE, ClaimSize, is_shareable, whole_device
from dra_conformance.driver.devices.container import ContainerView, parse_view, view_command
from dra_conformance.driver.devices.container_edits import Edit
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.errors import HarnessError
from dra_conformance.failures import Cause, as_failure, failing_as
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import as_json
from dra_conformance.waiting.deadlines import Deadline, time_for_retries
from dra_conformance.waiting.waits import Signal, WaitTimeout, harness_duty, wait_for
from dra_conformance.workloads.claim import Claim, ClaimTemplate
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.pod_view import CONTAINER

_AFTER_PREPARE = ("FailedCreatePodSandBox", "Pulling", "Pulled", "Created", "Started", "ErrImageNeverPull")
# The kubelet has yet to reach the driver, or to be allowed to read the claim.
_NOT_YET = ("is not registered", "no relationship found between node")
_NO_ANSWER = ("DeadlineExceeded", "deadline exceeded", "code = Unavailable", "unresolvable CDI")
# As Go spells them.
_GRPC_CODES = {
    "DeadlineExceeded": Cause.TIMED_OUT,
    "Unavailable": Cause.UNAVAILABLE,
    "Unimplemented": Cause.UNIMPLEMENTED,
}
# One error may be a passing one.
_ERRORS_OF_A_REFUSAL = 3
_MOST_PODS = 64
# It appends nothing.
_TRY_ACCESS = (
    'if [ ! -e "$1" ]; then echo missing; elif (true >> "$1") 2>/dev/null; then echo writable; else echo read-only; fi'
)


class Pods:
    def __init__(
        self,
        client: NodeClient,
        workloads: Workloads,
        claims: Claims,
        scheduling: Scheduling,
        inventory: Inventory,
        discovered: Discovered,
    ) -> None:
        self._workloads, self._claims, self._scheduling = workloads, claims, scheduling
        self._client, self._inventory, self._discovered = client, inventory, discovered

    def new(self, claim: Claim | ClaimTemplate | None = None) -> Pod:
        """A pod with this claim, or with a new one."""
        return self._workloads.pod_from(self._claims.pod_spec(claim or self._claims.new()))

    def without_claim(self) -> Pod:
        return self._workloads.pod_from(self._claims.pod_spec(None))

    def with_sibling(self, name: str) -> Pod:
        """Its second container does not name the claim."""
        spec = self._claims.pod_spec(self._claims.new())
        spec["containers"].append(spec["containers"][0] | {"name": name, "resources": {}})
        return self._workloads.pod_from(spec)

    def by_request(self, claim: Claim, requests: Mapping[str, Sequence[str]]) -> Pod:
        """A container for each key, which names only those requests of the claim."""
        spec = self._claims.pod_spec(claim)
        spec["containers"] = [
            spec["containers"][0]
            | {"name": name, "resources": {"claims": [{"name": claim.name, "request": one} for one in own]}}
            for name, own in requests.items()
        ]
        return self._workloads.pod_from(spec)

    def with_extended_resource(self, count: int) -> Pod:
        """It has no claim, and asks for devices of a copy of the class. It is bound when this returns."""
        profile, name = self._client.profile, f"dra-conformance.test/{self._workloads.namespace}"
        like = (self._client.api.get(kinds.DEVICE_CLASS, profile.device_class) or {}).get("spec", {})
        narrowing = [{"cel": {"expression": profile.claim.selector}}] if profile.claim.selector else []
        selectors = [*like.get("selectors", []), *narrowing]
        self._workloads.create(kinds.DEVICE_CLASS, spec=like | {"selectors": selectors, "extendedResourceName": name})
        self._claims.expect_claim()
        spec = self._claims.pod_spec(None)
        spec["containers"][0]["resources"] = {"limits": {name: str(count)}}
        pod = self._workloads.pod_from(spec)
        self._scheduling.wait_until_bound_by_extended_resource(pod)
        return pod

    def with_init_container(self, name: str) -> Pod:
        """Only the init container names the claim. It does not end, so that it can be looked into."""
        spec = self._claims.pod_spec(self._claims.new())
        main = spec["containers"][0]
        return self._workloads.pod_from(
            spec | {"initContainers": [main | {"name": name}], "containers": [main | {"resources": {}}]}
        )

    def for_all_capacity(self) -> list[Pod]:
        """As few pods as take all that the driver has. Nothing may be allocated yet."""
        devices, smallest = list(self._inventory.devices().values()), self._discovered.smallest
        shares = [whole_device(device) for device in devices if is_shareable(device) and "capacity" in smallest.fields]
        # Never more than are there: the scheduler would try every order of them before it gave up.
        copies = [min(MOST_DEVICES, len(devices) - taken) for taken in range(0, len(devices), MOST_DEVICES)]
        is_plain = smallest == ONE_DEVICE and not self._claims.is_narrowed
        large = [(size, 1) for size in shares] or [(smallest, count) for count in copies if is_plain]
        pods = [pod for size, count in large if (pod := self._if_it_fits(size, count))]
        while pod := self._if_it_fits(smallest, 1):
            if len(pods := [*pods, pod]) > _MOST_PODS:
                raise CannotApply(SkipKind.NO_ROOM, f"it takes more than {_MOST_PODS} pods to claim all capacity")
        return pods

    def _if_it_fits(self, size: ClaimSize, copies: int) -> Pod | None:
        pod = self.new(self._claims.new(size=size, devices=copies))
        if self._scheduling.fits(pod, Deadline.SETTLE):
            return pod
        pod.delete(force=True)
        return None

    def on_freed_devices(self, successor: Claim) -> Pod:
        """A driver may take a moment to have a device back, and the scheduler would have waited for that."""
        with suppress(WaitTimeout):
            devices = [(device.pool, device.name) for device in successor.devices()]
            self._inventory.wait_for_devices(devices, Deadline.DRIVER_REACTION)
        return self.new(successor)

    def replacement_for(self, pod: Pod) -> Pod:
        """Release the pod, and make another with a new claim for the very same devices."""
        successor = self._claims.successor(self._claims.of(pod))
        self.release(pod)
        return self.on_freed_devices(successor)

    def wait_until_prepared(self, pod: Pod) -> None:
        """The kubelet turns to the sandbox, the image and the containers only after prepare has succeeded."""
        self._claims.of(pod)

        def is_past_prepare() -> bool:
            pod.prompt_kubelet()
            return any(event.get("reason") in _AFTER_PREPARE for event in pod.events())

        with _cause_from_events(pod):
            wait_for(
                f"NodePrepareResources to succeed for {pod}",
                is_past_prepare,
                describe=lambda _: pod.describe(pod.object()),
                before=self._lasting_errors(pod),
            )

    def wait_until_started(self, pod: Pod, container: str = CONTAINER) -> None:
        """Until a command runs in the container. Errors that do not clear end the wait early."""
        self._wait_until_bound(pod)
        with _cause_from_events(pod):
            pod.wait_until_container_answers(container, before=self._lasting_errors(pod))

    def refusal_of(self, pod: Pod, container: str = CONTAINER) -> str | None:
        """Wait until the pod starts, and return None; or until the driver has said no, and return its words."""
        self._wait_until_bound(pod)

        def look() -> tuple[bool, list[str]]:
            # A refusal counts only once it has been repeated.
            pod.prompt_kubelet(always=self._client.cluster.needs.stock_sync and self.was_refused(pod))
            refusals = (event for event in pod.events() if _is_refusal(event))
            return pod.container_answers(container), [
                one["message"] for one in refusals for _ in range(one.get("count") or 1)
            ]

        with _cause_from_events(pod):
            started, refusals = wait_for(
                f"{pod} to start, or to be refused",
                look,
                lambda seen: seen[0] or len(seen[1]) >= _ERRORS_OF_A_REFUSAL,
                describe=lambda _: pod.describe(pod.object()),
                before=self._lasting_errors(pod),
            )
        return None if started else refusals[-1]

    def refusal_of_second_user(self, pod: Pod) -> str | None:
        """As `refusal_of`. The scheduler too may refuse it, as it does for a claim on the node's own CPUs."""
        with harness_duty():
            verdict = wait_for(f"the scheduler to decide on {pod}", lambda: pod.condition("PodScheduled"))
        return verdict["message"] if "cannot be shared" in verdict.get("message", "") else self.refusal_of(pod)

    def was_refused(self, pod: Pod) -> bool:
        return any(map(_is_refusal, pod.events()))

    def view(self, pod: Pod, container: str = CONTAINER, edits: Iterable[Edit] = ()) -> ContainerView:
        output = pod.exec(*view_command(edits), container=container)
        try:
            return parse_view(output)
        except ValueError:
            raise HarnessError(f"Cannot look into {pod}: its shell printed {as_json(output[-300:])}") from None

    def access_to(self, path: str, pod: Pod, container: str = CONTAINER) -> str:
        """Whether the file is "missing", "writable" or "read-only" in the container."""
        return pod.exec("sh", "-c", _TRY_ACCESS, "sh", path, container=container).strip()

    def release(self, *pods: Pod) -> None:
        """Delete the pods, and assert that they go. The kubelet lets one go only once unprepare has succeeded."""
        claims = [claim for pod in pods for claim in pod.claims()]
        for pod in pods:
            pod.delete()
        for pod in pods:
            with failing_as(Cause.UNPREPARE_FAILED if claims else None):
                pod.wait_until_gone(Deadline.UNPREPARE)
        with harness_duty():
            for claim in claims:
                claim.wait_until_released()

    def _wait_until_bound(self, pod: Pod) -> None:
        if pod.claims() or pod.names_claims():
            self._claims.of(pod)
            return
        with harness_duty():
            wait_for(f"the scheduler to bind {pod}", pod.node_name, describe=lambda _: pod.describe(pod.object()))

    def _lasting_errors(self, pod: Pod) -> Signal:
        """Fires while errors keep coming. After an error that is not repeated, a slow retry is waited for."""
        moments: dict[int, float] = {}
        enough = Deadline.DRIVER_REACTION.seconds + self._discovered.prepare_seconds + time_for_retries()

        def fired() -> bool:
            if count := sum(event.get("count") or 1 for event in pod.events() if _is_node_error(event)):
                moments.setdefault(count, time.monotonic())
            first, last = min(moments.values(), default=0), max(moments.values(), default=0)
            return last - first > enough / 2 and time.monotonic() - first > enough

        lasted = f"its errors had lasted {enough:.0f} s (this suite's limit; --timeout-scale raises it)"
        return Signal(lasted, fired, Deadline.CALL_TIMEOUT)


def cause_in(events: list[Object]) -> Cause | None:
    """Why a pod does not start, by its last error. The earlier ones may have cleared."""
    errors = sorted(filter(_is_node_error, events), key=lambda event: event.get("lastTimestamp") or "")
    if not errors:
        return None
    reason, message = errors[-1].get("reason"), errors[-1].get("message", "")
    if "unresolvable CDI" in message:
        return Cause.UNRESOLVED_CDI_ID
    if reason != "FailedPrepareDynamicResources":
        return Cause.RUNTIME_FAILED if reason in ("Failed", "FailedCreatePodSandBox") else None
    return next((cause for code, cause in _GRPC_CODES.items() if f"code = {code}" in message), Cause.PREPARE_FAILED)


@contextmanager
def _cause_from_events(pod: Pod) -> Iterator[None]:
    try:
        yield
    except AssertionError as error:
        failure = as_failure(error)
        with suppress(HarnessError):
            failure.cause = cause_in(pod.events())
        raise failure from None


def _is_node_error(event: Object) -> bool:
    is_warning = event.get("type") == "Warning" and event.get("reason") != "FailedScheduling"
    return is_warning and not any(words in event.get("message", "") for words in _NOT_YET)


def _is_refusal(event: Object) -> bool:
    """The driver's own error: from NodePrepareResources, or from its NRI plugin or hook by way of the runtime."""
    reason, message = event.get("reason"), event.get("message", "")
    if not _is_node_error(event) or any(words in message for words in _NO_ANSWER):
        return False
    by_runtime = reason in ("Failed", "FailedCreatePodSandBox") and ("NRI" in message or " hook" in message)
    return reason == "FailedPrepareDynamicResources" or by_runtime
