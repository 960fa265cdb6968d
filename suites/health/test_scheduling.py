"""What the scheduler and the eviction controller make of a device's state, taints aside."""

from dra_conformance import Drivers, FakeDriver, Feature, Needs, Workloads, check, expected

HEALTH_KEP = "https://github.com/kubernetes/enhancements/issues/4680"
DRA_KEP = "https://github.com/kubernetes/enhancements/issues/4381"
STATUS_KEP = "https://github.com/kubernetes/enhancements/issues/4817"


@check(
    "HLTH-007",
    "Unhealthy alone does not evict a pod",
    source=HEALTH_KEP,
    needs=Needs(features=(Feature.DEVICE_HEALTH, Feature.DEVICE_TAINTS)),
    takes=7,
)
def test_unhealthy_does_not_evict(driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.watched_claim(device="dev-0"))
    canary = workloads.running_pod(claim=driver.claim(device="dev-1"))

    driver.set_health("Unhealthy", "dev-0")
    pod.wait_for_health("dev-0", "Unhealthy")

    # A later cause for eviction that is acted on shows that the earlier one has had its chance.
    driver.taint("NoExecute", "dev-1")
    pod.stays_running(until=canary.disappearance())


@check(
    "HLTH-008",
    "Unhealthy alone does not keep a device from being allocated",
    source=HEALTH_KEP,
    needs=Needs(features=(Feature.DEVICE_HEALTH,)),
    takes=8,
)
def test_unhealthy_is_still_allocated(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(devices=1)
    first = workloads.running_pod(claim=driver.watched_claim())
    driver.set_health("Unhealthy", "dev-0")
    first.wait_for_health("dev-0", "Unhealthy")

    first.delete()
    second = workloads.pod(claim=driver.watched_claim())

    second.wait_until_running()
    second.wait_for_health("dev-0", "Unhealthy")


@check(
    "HLTH-014",
    "A device that is removed from its ResourceSlice is not allocated until it is listed again",
    source=DRA_KEP,
    takes=7,
)
def test_withdrawn_device(driver: FakeDriver, workloads: Workloads) -> None:
    driver.publish_only("dev-1")
    # Both devices would do for this pod, and the allocator prefers the first.
    allocated = workloads.running_pod(claim=driver.claim()).allocated_device().name
    assert allocated == "dev-1", expected("a new pod to be allocated dev-1", allocated)

    pod = workloads.pod(claim=driver.claim())

    pod.wait_until_unschedulable()

    driver.publish_only("dev-0", "dev-1")

    pod.wait_until_running()
    allocated = pod.allocated_device().name
    assert allocated == "dev-0", expected(f"{pod} to be allocated dev-0", allocated)


@check(
    "HLTH-015",
    "A vendor's condition in claim status is visible, and does not steer the scheduler",
    source=STATUS_KEP,
    needs=Needs(features=(Feature.CLAIM_DEVICE_STATUS,)),
    takes=6,
)
def test_vendor_condition(driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    first = workloads.running_pod(claim=claim)

    driver.set_claim_condition(claim, "Ready", False, reason="LinkDown")

    conditions = claim.device_conditions()
    assert conditions == {"Ready": "False"}, expected("only Ready=False in the claim's status.devices", conditions)
    second = workloads.pod(claim=claim)
    first.stays_running(until=second.start())
    device = second.env()["FAKE_DEVICE"]
    other = first.env()["FAKE_DEVICE"]
    assert device == other, expected(f"FAKE_DEVICE to be {other} in {second}, as in {first}", device)
    conditions = claim.device_conditions()
    assert conditions == {"Ready": "False"}, expected("only Ready=False in the claim's status.devices", conditions)


@check(
    "HLTH-029",
    "Writing a device's status takes a permission for its driver and its node",
    source="https://github.com/kubernetes/kubernetes/blob/v1.36.3/pkg/registry/resource/utils.go",
    needs=Needs(features=(Feature.CLAIM_STATUS_PERMISSION,)),
)
def test_claim_status_permission(driver: FakeDriver, workloads: Workloads) -> None:
    claim, node = driver.allocated_claim(device="dev-0"), driver.node.name
    account = workloads.driver_account()
    account.allow_own_node("another.dra-conformance.test")

    refusal = account.write_device_status(claim, from_node=node)
    assert "resourceclaims/driver" in str(refusal), expected(
        "a refusal that names resourceclaims/driver, with a permission for another driver", refusal
    )

    account.allow_own_node(driver.name)

    refusal = account.write_device_status(claim, from_node="another-node")
    assert "resourceclaims/driver" in str(refusal), expected(
        "a refusal that names resourceclaims/driver, for a write from another node", refusal
    )
    conditions = claim.device_conditions()
    assert conditions == {}, expected("no condition in the claim's status.devices", conditions)
    refusal = account.write_device_status(claim, from_node=node)
    assert refusal is None, expected("the write from the claim's own node to be allowed", refusal)
    conditions = claim.device_conditions()
    assert conditions == {"Ready": "True"}, expected("only Ready=True in the claim's status.devices", conditions)
