"""Device taints, the one signal of health that the scheduler acts on (KEP-5055)."""

from collections.abc import Callable

from dra_conformance import (
    Claim,
    Drivers,
    FakeDriver,
    Feature,
    KnownGap,
    Measure,
    Needs,
    Pod,
    Workloads,
    check,
    expected,
)

KEP = "https://github.com/kubernetes/enhancements/issues/5055"
TAINTS = Needs(features=(Feature.DEVICE_TAINTS,))
RULES = Needs(features=(Feature.DEVICE_TAINTS, Feature.TAINT_RULES))


@check(
    "HLTH-009",
    "A NoSchedule device taint keeps new pods off the device, and does not evict a running pod",
    source=KEP,
    needs=TAINTS,
    takes=8,
)
def test_no_schedule(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(devices=3)
    sitting = workloads.running_pod(claim=driver.claim(device="dev-0"))

    driver.taint("NoSchedule", "dev-0", "dev-1")

    allocated = workloads.running_pod(claim=driver.claim()).allocated_device().name
    assert allocated == "dev-2", expected("a new pod to be allocated dev-2", allocated)
    waiting = workloads.pod(claim=driver.claim())
    waiting.wait_until_unschedulable()

    driver.untaint("dev-1")

    sitting.stays_running(until=waiting.start())
    allocated = waiting.allocated_device().name
    assert allocated == "dev-1", expected(f"{waiting} to be allocated dev-1", allocated)


@check("HLTH-010", "A NoExecute device taint evicts the device's pod, and no other", source=KEP, needs=TAINTS, takes=7)
def test_no_execute(driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.claim(device="dev-0"))
    neighbour = workloads.running_pod(claim=driver.claim(device="dev-1"))
    pod.keep_visible()

    driver.taint("NoExecute", "dev-0")

    pod.wait_until_being_deleted()
    reason = pod.condition("DisruptionTarget").get("reason")
    assert reason == "DeletionByDeviceTaintManager", expected(
        "DisruptionTarget to have the reason DeletionByDeviceTaintManager", reason
    )
    driver.wait_for_call(pod, "unprepare")
    assert neighbour.is_running(), expected(f"{neighbour} to be running", neighbour.describe(neighbour.object()))


def flap_under(driver: FakeDriver, workloads: Workloads, tolerant_claim: Callable[..., Claim]) -> tuple[Pod, Pod]:
    """Taints two tolerant pods' devices. The first's taint is lifted once evictions have begun; the second's stays."""
    grace = round(8 * workloads.cluster.slowness)
    rider = workloads.pod(claim=tolerant_claim(device="dev-0", tolerate_for=grace))
    outlasted = workloads.pod(claim=tolerant_claim(device="dev-1", tolerate_for=grace + 1))
    intolerant = workloads.pod(claim=driver.claim(device="dev-2"))
    for pod in (rider, outlasted, intolerant):
        pod.wait_until_running()

    driver.taint("NoExecute", "dev-0", "dev-1", "dev-2")
    intolerant.wait_until_being_deleted()
    driver.untaint("dev-0")
    return rider, outlasted


@check(
    "HLTH-011",
    "A toleration in the allocation keeps the pod through a short NoExecute taint",
    source=KEP,
    needs=TAINTS,
    takes=20,
)
def test_toleration_rides_out_a_flap(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(devices=3)

    rider, outlasted = flap_under(driver, workloads, driver.allocated_claim)

    assert outlasted.is_running(), expected(f"{outlasted} to be running", outlasted.describe(outlasted.object()))
    # The pod whose taint stays tolerates it for longer, so when it goes the rider's own time is past.
    rider.stays_running(until=outlasted.disappearance())


@check(
    "HLTH-016",
    "A toleration in the claim's request keeps the pod through a short NoExecute taint",
    source=KEP,
    needs=TAINTS,
    wants="tolerations-not-allocated",
    takes=10,
)
def test_requested_toleration(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    driver = drivers.start(devices=3)

    rider, outlasted = flap_under(driver, workloads, driver.claim)

    with gap:
        rider.stays_running(until=outlasted.disappearance())


@check(
    "HLTH-012",
    "Deleting an admin's DeviceTaintRule leaves the driver's taint in effect",
    source=KEP,
    needs=RULES,
    takes=8,
)
def test_lifting_the_rule(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(devices=3)
    rules = [driver.admin_taint("NoSchedule", device) for device in ("dev-0", "dev-1")]
    driver.taint("NoSchedule", "dev-0")
    allocated = workloads.running_pod(claim=driver.claim()).allocated_device().name
    assert allocated == "dev-2", expected("a new pod to be allocated dev-2", allocated)
    control = workloads.pod(claim=driver.claim(device="dev-1"))
    control.wait_until_unschedulable()

    for rule in rules:
        rule.lift()

    control.wait_until_running()
    pod = workloads.pod(claim=driver.claim(device="dev-0"))
    pod.wait_until_unschedulable()

    driver.untaint("dev-0")

    pod.wait_until_running()


@check(
    "HLTH-013",
    "Removing the driver's taint leaves an admin's DeviceTaintRule in effect",
    source=KEP,
    needs=RULES,
    takes=8,
)
def test_lifting_the_taint(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(devices=3)
    rule = driver.admin_taint("NoSchedule", "dev-0")
    driver.taint("NoSchedule", "dev-0", "dev-1")
    allocated = workloads.running_pod(claim=driver.claim()).allocated_device().name
    assert allocated == "dev-2", expected("a new pod to be allocated dev-2", allocated)
    control = workloads.pod(claim=driver.claim(device="dev-1"))
    control.wait_until_unschedulable()

    driver.untaint("dev-0", "dev-1")

    control.wait_until_running()
    pod = workloads.pod(claim=driver.claim(device="dev-0"))
    pod.wait_until_unschedulable()

    rule.lift()

    pod.wait_until_running()


@check(
    "HLTH-025",
    "A NoExecute DeviceTaintRule evicts the pod, in each API version that is served",
    source=KEP,
    needs=RULES,
    takes=9,
)
def test_rule_in_each_api(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    apis = workloads.cluster.taint_rule_apis()
    driver = drivers.start(devices=len(apis) + 1)
    *pods, neighbour = (workloads.running_pod(claim=driver.claim(device=device)) for device in driver.devices)

    for api, device, pod in zip(apis, driver.devices, pods, strict=False):
        assert pod.is_running(), expected(f"{pod} to be running", pod.describe(pod.object()))

        driver.admin_taint("NoExecute", device, api)

        neighbour.stays_running(until=pod.deletion())
    measure("API versions", len(apis))
    assert pods, "Expected an API version that serves DeviceTaintRules, but there is none."


@check(
    "HLTH-030",
    "NoExecute evicts a pod that got its device as an extended resource",
    source="https://github.com/kubernetes/kubernetes/issues/141290",
    needs=Needs(features=(Feature.DEVICE_TAINTS, Feature.EXTENDED_RESOURCES)),
    wants="extended-resources-escape-eviction",
    takes=10,
)
def test_no_execute_on_extended_resource(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    control = workloads.running_pod(claim=driver.claim(device="dev-0"))
    pod = workloads.running_pod(limits=driver.as_extended_resource())
    allocated = pod.allocated_device().name
    assert allocated == "dev-1", expected(f"{pod} to be allocated dev-1", allocated)

    driver.taint("NoExecute", "dev-0", "dev-1")

    control.wait_until_being_deleted()
    with gap:
        pod.wait_until_being_deleted(before=control.disappearance())


EMPTY_SELECTOR = """
apiVersion: resource.k8s.io/v1
kind: DeviceTaintRule
metadata: {name: every-device}
spec: {deviceSelector: {}, taint: {key: example.com/maintenance, effect: NoExecute}}
"""
WHOLE_CLUSTER = Needs(features=RULES.features, cluster_wide=True)


@check(
    "HLTH-031",
    "A NoExecute DeviceTaintRule with an empty selector evicts the pods of every driver, and none without a claim",
    source="https://github.com/kubernetes/kubernetes/issues/141422",
    needs=WHOLE_CLUSTER,
    takes=8,
)
def test_empty_selector(drivers: Drivers, workloads: Workloads) -> None:
    # The API specifies this, and upstream answered the report with a warning.
    pods = [workloads.running_pod(claim=drivers.start().claim()) for _ in range(2)]
    without_claim = workloads.running_pod()

    workloads.apply(EMPTY_SELECTOR)

    for pod in pods:
        pod.wait_until_being_deleted()
    without_claim.stays_running(until=pods[-1].disappearance())


@check(
    "HLTH-032",
    "The API server warns of a DeviceTaintRule with an empty selector",
    source="https://github.com/kubernetes/kubernetes/pull/141831",
    needs=WHOLE_CLUSTER,
    wants="empty-selector-is-silent",
    takes=1,
)
def test_warning_of_empty_selector(workloads: Workloads, gap: KnownGap) -> None:
    narrow = EMPTY_SELECTOR.replace("{}", "{driver: none.example.com}").replace("every-device", "one-driver")
    # An API version that is deprecated has a warning of its own.
    usual = workloads.apply(narrow).get("DeviceTaintRule").warnings

    warnings = workloads.apply(EMPTY_SELECTOR).get("DeviceTaintRule").warnings

    with gap:
        assert any("deviceSelector" in one for one in warnings if one not in usual), expected(
            "a warning about spec.deviceSelector, which a rule for one driver does not get", warnings
        )
