"""A device that must be made ready before its pod is bound, and that may never be (KEP-5007)."""

from dra_conformance import Drivers, Feature, Needs, Workloads, check, expected

KEP = "https://github.com/kubernetes/enhancements/issues/5007"
BINDING = Needs(features=(Feature.BINDING_CONDITIONS,))
READY, FAILED = "Attached", "AttachFailed"


@check(
    "HLTH-026", "A pod is bound only once its device's binding condition is true", source=KEP, needs=BINDING, takes=12
)
def test_condition_holds_the_pod_back(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_with_binding_conditions(ready=READY, failed=FAILED)
    claim = driver.claim(device="dev-0")
    pod = workloads.pod(claim=claim)
    claim.wait_until_allocated()

    driver.set_claim_condition(claim, READY, False, reason="Attaching")

    pod.stays_unbound(until=workloads.pod(claim=driver.claim(device="dev-1")).start())
    calls = driver.prepare_calls(pod)
    assert calls == [], expected(f"no NodePrepareResources for {pod}", calls)

    driver.set_claim_condition(claim, READY, True, reason="Attached")

    pod.wait_until_running()
    device = pod.env()["FAKE_DEVICE"]
    assert device == "dev-0", expected(f"FAKE_DEVICE to be dev-0 in {pod}", device)


@check("HLTH-027", "When a binding fails, the claim is allocated anew", source=KEP, needs=BINDING, takes=14)
def test_failed_binding(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_with_binding_conditions(ready=READY, failed=FAILED)
    driver.publish_only("dev-0")
    claim = driver.claim()
    pod = workloads.pod(claim=claim)
    names = [device.name for device in claim.wait_until_allocated()]
    assert names == ["dev-0"], expected(f"{claim} to be allocated dev-0", names)
    driver.publish_only("dev-1")

    driver.set_claim_condition(claim, FAILED, True, reason="FabricDown")

    pod.wait_for_event("FailedScheduling", containing="binding failed")
    pod.wait_until_running()
    devices = [result.devices for call in driver.prepare_calls(pod) for result in call.claims]
    assert devices == [["dev-1"]], expected("one NodePrepareResources, for dev-1", devices)
    conditions = claim.device_conditions()
    assert conditions == {}, expected("no condition in the claim's status.devices", conditions)


@check(
    "HLTH-028",
    "When a binding times out, the claim is allocated anew",
    source=KEP,
    needs=Needs(features=(Feature.BINDING_TIMEOUT,), binding_timeout=6),
    takes=18,
)
def test_binding_times_out(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_with_binding_conditions(ready=READY, failed=FAILED)
    driver.publish_only("dev-0")
    claim = driver.claim()

    pod = workloads.pod(claim=claim)

    pod.wait_for_event("FailedScheduling", containing="binding timeout")
    bound_to = pod.node_name()
    assert bound_to is None, expected(f"{pod} to be bound to no node", bound_to)
    calls = driver.prepare_calls(pod)
    assert calls == [], expected(f"no NodePrepareResources for {pod}", calls)

    driver.publish_only("dev-1")

    pod.wait_until_running()
    device = pod.env()["FAKE_DEVICE"]
    assert device == "dev-1", expected(f"FAKE_DEVICE to be dev-1 in {pod}", device)
