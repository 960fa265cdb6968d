"""Controls the fake DRA driver: its claims, its faults, and what it was asked."""

import copy
import itertools
from collections.abc import Sequence
from typing import TypedDict, Unpack

import msgspec

from dra_conformance.arguments import checks_arguments
from dra_conformance.audit.inventory import wrong_slice_counts
from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster.node import Node
from dra_conformance.driver.devices.kubelet_checkpoint import prepared_devices
from dra_conformance.errors import HarnessError
from dra_conformance.fakes.process import ScriptedProcess
from dra_conformance.fakes.taint_rule import TaintRule
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import Signal, wait_for
from dra_conformance.workloads.claim import Claim, ClaimTemplate
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod import Pod
from dra_conformance.workloads.specs import Amounts, quantities
from fake_driver.state.cdi import DEVICE_VARIABLE
from node_agent.protocol import KubeletCheckpoint
from node_common import script as scripts
from node_common.calls import Call
from node_common.script import GRPC_METHODS, Effect, FaultKind, Health, Method, Script, ScriptedFault

DRIVER_TAINT = "dra-conformance.test/broken"


class Scope(TypedDict, total=False):
    """Which calls a fault hits. With none of these: every call, for good."""

    times: int
    claim: Claim
    device: str


class DeviceRequest(TypedDict, total=False):
    # Left out, any device will do.
    device: str
    count: int
    # `allocationMode: All`, in place of a count.
    every_device: bool
    capacity: Amounts
    # Seconds for which the driver's own NoExecute taint is tolerated.
    tolerate_for: int


@checks_arguments
class FakeDriver(ScriptedProcess):
    def __init__(self, node: Node, script: Script, workloads: Workloads) -> None:
        super().__init__(node, script)
        self._workloads, self._api = workloads, workloads.cluster.api
        self._ids = itertools.count(1)

    # Claims

    def claim(self, *, name: str | None = None, **request: Unpack[DeviceRequest]) -> Claim:
        return self._workloads.claim(self._claim_spec(request), name)

    def allocated_claim(self, *, device: str, tolerate_for: int | None = None) -> Claim:
        """A claim for the named device that is allocated here and now, without the scheduler."""
        request: DeviceRequest = {"device": device}
        if tolerate_for is not None:
            request["tolerate_for"] = tolerate_for
        spec = self._claim_spec(request)
        asked = spec["devices"]["requests"][0]
        result = {"request": asked["name"], "driver": self.name, "pool": self.node.name, "device": device}
        claim = self._workloads.claim(spec)
        claim.allocate([result | {"tolerations": asked["exactly"].get("tolerations")}], self.node.name)
        return claim

    def template(self, **request: Unpack[DeviceRequest]) -> ClaimTemplate:
        return self._workloads.claim_template(self._claim_spec(request))

    def watched_claim(self, **request: Unpack[DeviceRequest]) -> Claim | ClaimTemplate:
        """One whose health shows in pod status. No kind of claim does so on every version."""
        named = self._workloads.cluster.names(Feature.DEVICE_HEALTH)["claim"] == "named"
        return self.claim(**request) if named else self.template(**request)

    def template_shared_with(self, other: "FakeDriver") -> ClaimTemplate:
        """For claims that each ask for a device of both drivers."""
        spec = self._claim_spec({})
        spec["devices"]["requests"].append(other._claim_spec({})["devices"]["requests"][0] | {"name": "other"})
        return self._workloads.claim_template(spec)

    def as_extended_resource(self) -> Amounts:
        """Make a class that offers its devices as an extended resource. Returns a container's limits for one."""
        resource = f"{self.name}/device"
        self._workloads.device_class(self.name, extended_resource=resource)
        return {resource: 1}

    # Faults in prepare and unprepare

    def fail_prepare(self, message: str, *, permanent: bool = False, **scope: Unpack[Scope]) -> ScriptedFault:
        """A per-claim error. `permanent` also sets the field that KEP-5322 proposes."""
        return self.inject("permanent-error" if permanent else "error", message=message, **scope)

    def fail_unprepare(self, message: str, **scope: Unpack[Scope]) -> ScriptedFault:
        return self.inject("error", "unprepare", message=message, **scope)

    def inject(
        self,
        kind: FaultKind,
        method: Method = "prepare",
        *,
        message: str = "injected fault",
        code: str = "UNAVAILABLE",
        seconds: float = 0,
        **scope: Unpack[Scope],
    ) -> ScriptedFault:
        claim = scope["claim"].name if "claim" in scope else None
        device = self._script.device(scope["device"]).name if "device" in scope else None
        fault = ScriptedFault(next(self._ids), kind, method, message, code, seconds, claim, device, scope.get("times"))
        limits = [f"{name} {value}" for name, value in (("claim", claim), ("device", device)) if value]
        limits += [f"{fault.times} time{'s' * (fault.times > 1)}"] if fault.times else []
        journal.note("faults", ", ".join([f"Inject {kind} into {GRPC_METHODS[method]}: {message}", *limits]))
        self._script.faults.append(fault)
        self._send_script()
        return fault

    def lift(self, fault: ScriptedFault) -> None:
        """Also lets a call that hangs on this fault go on."""
        journal.note("faults", f"Lift {fault.kind} from {GRPC_METHODS[fault.method]}")
        self._script.faults.remove(fault)
        self._send_script()

    def register(self) -> None:
        """For a driver started with `registered=False`."""
        self._script.registered = True
        self._send_script()
        self._wait_until_known()

    def mend_registration(self) -> None:
        """For a driver started with `info_error` or `service`."""
        journal.note("faults", "Answer the kubelet from now on")
        self._script.info_error, self._script.service = "", "served"
        self._send_script()

    def double_book_cpus(self) -> None:
        """From now on, give every claim the first cores, whoever holds them."""
        journal.note("faults", "Hand cores out twice")
        self._script.double_book_cpus = True
        self._send_script()

    # Health

    def set_health(self, health: Health, *devices: str, message: str = "") -> None:
        """The devices change in one report."""
        journal.note("faults", f"Make {', '.join(devices)} {health}")
        for device in devices:
            self._script.device(device).health = health
            self._script.device(device).health_message = message
        self._send_script()

    def flap(self, device: str, cycle: Sequence[Health], *, times: int, ending: Health, interval: float = 0.02) -> None:
        """Report the states of the cycle over and over, then stay on `ending`. Returns once all were sent."""
        states = tuple(cycle) * times
        earlier = len(self.health_reports(device))

        def played() -> bool:
            reports = self.health_reports(device)[earlier:]
            return len(reports) > len(states) and reports[-1] == ending

        self._script.flap = scripts.Flap(next(self._ids), device, states, interval)
        self.set_health(ending, device)
        self._await_own_step("to play the flap", played)

    def silence_health(self, silent: bool = True) -> None:
        """Keep the stream open, and send nothing."""
        journal.note("faults", "Silence health" if silent else "Report health again")
        self._script.health_silent = silent
        self._send_script()

    def drop_health_stream(self) -> None:
        journal.note("faults", "Drop the health stream")
        self._script.health_stream_epoch += 1
        self._send_script()

    def health_reports(self, device: str) -> list[str]:
        return [report.detail[device] for report in self.calls("HealthReport") if device in report.detail]

    def next_health_report(self) -> Signal:
        """Fires at the driver's next periodic repeat of its report."""
        earlier = len(self.calls("HealthReport"))
        return Signal("the driver repeats its report", lambda: len(self.calls("HealthReport")) > earlier)

    def set_claim_condition(self, claim: Claim, condition: str, status: bool, reason: str) -> None:
        written = len(self.calls("WriteClaimStatus"))
        self._script.claim_conditions.append(
            scripts.ClaimCondition(claim.namespace, claim.name, condition, "True" if status else "False", reason)
        )
        self._send_script()
        self._await_own_step("to write the claim's status", lambda: len(self.calls("WriteClaimStatus")) > written)

    # Inventory. Each change is in the API server when the call returns.

    def taint(self, effect: Effect, *devices: str) -> None:
        journal.note("faults", f"Taint {', '.join(devices)} {effect}")
        for device in devices:
            self._script.device(device).taints = [scripts.Taint(DRIVER_TAINT, effect)]
        self._publish()

    def untaint(self, *devices: str) -> None:
        journal.note("faults", f"Untaint {', '.join(devices)}")
        for device in devices:
            self._script.device(device).taints = []
        self._publish()

    def publish_only(self, *devices: str) -> None:
        """List these devices in the slice, and withdraw the others."""
        journal.note("faults", f"Publish only {', '.join(devices)}")
        listed = [self._script.device(name) for name in devices]
        for device in self._script.devices:
            device.published = device in listed
        self._publish()

    def admin_taint(self, effect: Effect, device: str, api_version: str | None = None) -> TaintRule:
        """Taint a device as an administrator would, with a rule that the driver knows nothing of."""
        journal.note("faults", f"Taint {device} {effect} by an admin's rule")
        selector = {"driver": self.name, "pool": self.node.name, "device": device}
        return TaintRule(self._workloads, selector, effect, api_version)

    def slices(self) -> list[Object]:
        return self._api.all(kinds.SLICE, fields=f"spec.driver={self.name},spec.nodeName={self.node.name}")

    def wait_until_slices_wiped(self, deadline: Deadline = Deadline.REACTION) -> None:
        wait_for(
            f"the slices of {self} to be wiped",
            self.slices,
            lambda found: not found,
            deadline,
            describe=_describe_slices,
        )

    def slice_uids(self) -> set[str]:
        return {found["metadata"]["uid"] for found in self.slices()}

    def wait_until_slices_replaced(self, old_uids: set[str], deadline: Deadline = Deadline.REACTION) -> None:
        wait_for(
            f"the slices of {self} to be wiped and made anew",
            self.slices,
            lambda found: found and not any(one["metadata"]["uid"] in old_uids for one in found),
            deadline,
            describe=_describe_slices,
        )

    # What the kubelet asked, and what came of it

    def devices_seen_by(self, pod: Pod) -> list[str]:
        """The devices of this driver whose CDI edits reached the container."""
        values = (value for name, value in pod.env().items() if name.startswith(f"{DEVICE_VARIABLE}_"))
        return sorted(value.removeprefix(f"{self.name}/") for value in values if value.startswith(f"{self.name}/"))

    def prepare_calls(self, pod: Pod) -> list[Call]:
        return self._calls_for("prepare", pod)

    def unprepare_calls(self, pod: Pod) -> list[Call]:
        return self._calls_for("unprepare", pod)

    def cdi_ids_held_by_kubelet(self, pod: Pod) -> list[str]:
        """What it hands to the runtime, by its checkpoint."""
        uids = {claim.uid for call in self.prepare_calls(pod) for claim in call.claims}
        checkpoint = self.node.agent.call(KubeletCheckpoint())
        return sorted(one for device in prepared_devices(checkpoint, self.name, uids) for one in device.cdi_ids)

    def prepared_claims(self) -> list[str]:
        return self.holdings()["claims"]

    def wait_until_nothing_is_prepared(self, deadline: Deadline = Deadline.REACTION) -> None:
        wait_for(
            f"{self} to have unprepared every claim",
            self.prepared_claims,
            lambda held: not held,
            deadline,
            describe=lambda held: f"still prepared: {shown(held)}",
        )

    def wait_for_call(self, pod: Pod, method: Method = "prepare", *, hurried: bool = False) -> None:
        """Until a call for the pod has begun. If `hurried`, a pod sync is forced at each look."""

        def look() -> list[Call]:
            if hurried:
                pod.force_sync()
            pod.prompt_kubelet()
            return self._calls_for(method, pod)

        wait_for(
            f"the kubelet to {method} for {pod}",
            look,
            describe=lambda _: f"no {GRPC_METHODS[method]} for its claims\n  {pod.describe(pod.object())}",
        )

    def retries(self, pod: Pod, count: int = 3, method: Method = "prepare") -> Signal:
        """Fires once `count` more calls for the pod have been answered."""
        earlier = len(self._calls_for(method, pod))

        def fired() -> bool:
            # Whatever its syncFrequency, the kubelet waits 10 to 15 s after a failed unprepare.
            pod.prompt_kubelet(always=method == "unprepare")
            return sum(call.ended is not None for call in self._calls_for(method, pod)) >= earlier + count

        deadline = Deadline.STOCK_RESYNC if self._workloads.cluster.needs.stock_sync else Deadline.CALL_TIMEOUT
        return Signal(f"the kubelet has tried to {method} {count} more times", fired, deadline)

    def script_of_successor(self) -> Script:
        script = copy.deepcopy(self._script)
        return msgspec.structs.replace(script, instance=str(int(script.instance or 1) + 1), health_silent=False)

    # Clean-up

    def heal(self) -> None:
        self._script = self._script.healed()
        if self.is_running():
            self._send_script()
        elif self.prepared_claims() or self.calls(GRPC_METHODS["prepare"]):
            self.start()

    def remove(self) -> None:
        super().remove()
        for found in self.slices():
            self._api.delete(kinds.SLICE, found["metadata"]["name"])

    def _calls_for(self, method: Method, pod: Pod) -> list[Call]:
        names = {(claim.namespace, claim.name) for claim in pod.claims()}
        calls = self.calls(GRPC_METHODS[method])
        return [call for call in calls if any((claim.namespace, claim.name) in names for claim in call.claims)]

    def _claim_spec(self, request: DeviceRequest) -> Object:
        exactly: Object = {"deviceClassName": self.name, "count": request.get("count", 1)}
        if request.get("every_device"):
            if "count" in request:
                raise TypeError("A claim takes count or every_device, and got both.")
            exactly = {"deviceClassName": self.name, "allocationMode": "All"}
        if "device" in request:
            device = self._script.device(request["device"]).name
            exactly["selectors"] = [{"cel": {"expression": f'device.attributes["{self.name}"].name == "{device}"'}}]
        if "capacity" in request:
            exactly["capacity"] = {"requests": quantities(request["capacity"])}
        if "tolerate_for" in request:
            toleration = {"key": DRIVER_TAINT, "operator": "Exists", "effect": "NoExecute"}
            exactly["tolerations"] = [toleration | {"tolerationSeconds": request["tolerate_for"]}]
        return {"devices": {"requests": [{"name": "device", "exactly": exactly}]}}

    def _publish(self) -> None:
        self._send_script()
        self._await_own_step("to publish its slice", self._is_published)

    def _confirm_fields_were_kept(self) -> None:
        """The API server drops a field that it does not know, and says nothing."""
        wanted = {device.name: device.fields for device in self._script.devices if device.fields}
        for listed in (
            listed for found in (self.slices() if wanted else []) for listed in found["spec"].get("devices") or []
        ):
            if dropped := [name for name, value in wanted.get(listed["name"], {}).items() if listed.get(name) != value]:
                raise HarnessError(f"The API server did not keep {', '.join(dropped)} as {self} published it: {listed}")

    def _is_published(self) -> bool:
        slices = self.slices()
        digests = {found["metadata"]["annotations"][scripts.INVENTORY_ANNOTATION] for found in slices}
        return digests == {self._script.inventory_digest()} and not wrong_slice_counts(slices)

    def _wait_until_known(self) -> None:
        if self._script.registered and not self._script.info_error:
            self._await_own_step("to be registered", lambda: self._called_since_start("NotifyRegistrationStatus"))
        self._await_own_step("to publish its slice", self._is_published)
        self._confirm_fields_were_kept()


def _describe_slices(slices: list[Object]) -> str:
    made = [f"{one['metadata']['name']} (made at {one['metadata']['creationTimestamp']})" for one in slices]
    return f"ResourceSlices: {shown(made)}"
