"""A device that must be made ready before its pod is bound, and that may never be (KEP-5007)."""

from dra_conformance import Drivers, Feature, Needs, Workloads, check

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
    assert driver.prepare_calls(pod) == []

    driver.set_claim_condition(claim, READY, True, reason="Attached")

    pod.wait_until_running()
    assert pod.env()["FAKE_DEVICE"] == "dev-0"


@check("HLTH-027", "When a binding fails, the claim is allocated anew", source=KEP, needs=BINDING, takes=14)
def test_failed_binding(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_with_binding_conditions(ready=READY, failed=FAILED)
    driver.publish_only("dev-0")
    claim = driver.claim()
    pod = workloads.pod(claim=claim)
    assert [device.name for device in claim.wait_until_allocated()] == ["dev-0"]
    driver.publish_only("dev-1")

    driver.set_claim_condition(claim, FAILED, True, reason="FabricDown")

    pod.wait_for_event("FailedScheduling", containing="binding failed")
    pod.wait_until_running()
    assert [result.devices for call in driver.prepare_calls(pod) for result in call.claims] == [["dev-1"]]
    assert claim.device_conditions() == {}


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
    assert (pod.node_name(), driver.prepare_calls(pod)) == (None, [])

    driver.publish_only("dev-1")

    pod.wait_until_running()
    assert pod.env()["FAKE_DEVICE"] == "dev-1"
