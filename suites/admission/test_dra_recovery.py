"""The same disruptions with DRA, which prepares after admission and so rejects nothing."""

from dra_conformance import (
    Deadline,
    DevicePlugin,
    FakeDriver,
    Feature,
    KnownGap,
    Measure,
    Needs,
    Node,
    Workloads,
    check,
    expected,
    wait_for,
)

KEP = "https://github.com/kubernetes/enhancements/issues/4381"
CLAIM_CONTROLLER = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/controller/resourceclaim/controller.go"
PLUGIN_MANAGER = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/plugin/dra_plugin_manager.go"


@check(
    "ADM-009", "After a reboot with a late DRA driver, the pod recovers", source=KEP, needs=Needs(reboots=True), takes=9
)
def test_reboot_with_late_driver(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.claim())

    node.reboot()

    pod.wait_for_event("FailedPrepareDynamicResources", containing="is not registered")
    files = driver.holdings()["cdi_files"]
    assert files == [], expected("no CDI spec after the reboot", files)

    driver.start()

    pod.wait_until_container_answers()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [True, True], expected(
        "NodePrepareResources to succeed once before the reboot, and once after", calls
    )
    device = pod.env()["FAKE_DEVICE"]
    allocated = pod.allocated_device().name
    assert device == allocated, expected(f"FAKE_DEVICE to be {allocated}, as allocated", device)


@check("ADM-010", "A finished pod's claims are released, though the pod stays", source=CLAIM_CONTROLLER, takes=6)
def test_finished_pod_releases_claims(driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.pod(claims=[driver.claim(), driver.template()], script='test -n "$FAKE_DEVICE"')

    pod.wait_until_succeeded()

    named, generated = pod.claims()
    named.wait_until_released()
    generated.wait_until_gone()
    assert named.object() is not None, f"Expected {named} to stay, but it is deleted."
    calls = driver.unprepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(
        f"one NodeUnprepareResources for {pod}, which succeeds", calls
    )
    assert not pod.is_being_deleted(), f"Expected {pod} to stay, but it is deleted."


@check(
    "ADM-011",
    "A rejected pod's claim is released for another pod",
    source=CLAIM_CONTROLLER,
    needs=Needs(reboots=True),
    takes=9,
)
def test_rejected_pod_releases_claim(
    node: Node, driver: FakeDriver, device_plugin: DevicePlugin, workloads: Workloads
) -> None:
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim, limits=device_plugin.one_device)
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)

    node.reboot()
    pod.wait_for_event("UnexpectedAdmissionError")
    # The kubelet publishes the failure only once it has unprepared the claim, which takes the driver.
    driver.start()
    # A rejected pod is not resynced. Left alone, the kubelet turns to it a minute after its own start.
    pod.force_sync()

    pod.wait_until_failed("UnexpectedAdmissionError")
    claim.wait_until_released()
    prepared = driver.prepared_claims()
    assert prepared == [], expected("no claim to be prepared", prepared)


@check(
    "ADM-012",
    "A stopped driver's ResourceSlices are wiped after 30 s, and return when it starts again",
    source=PLUGIN_MANAGER,
    takes=36,
)
def test_slices_of_a_lost_driver(driver: FakeDriver, workloads: Workloads, measure: Measure) -> None:
    driver.stop()

    driver.wait_until_slices_wiped(Deadline.KUBELET_GRACE)
    absence = driver.seconds_since(driver.calls("NotifyRegistrationStatus")[-1])
    measure("wiped after", absence, "s")
    assert absence >= 29, expected("the ResourceSlices to be wiped only after 30 s", f"{absence:.1f} s")
    pod = workloads.pod(claim=driver.claim())
    pod.wait_until_unschedulable()

    driver.start()

    pod.wait_until_running()


@check(
    "ADM-013",
    "A starting kubelet wipes the ResourceSlices, and a running driver publishes them again",
    source=PLUGIN_MANAGER,
    needs=Needs(restarts_kubelet=True),
    takes=7,
)
def test_slices_after_kubelet_restart(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    before = driver.slice_uids()

    node.restart_kubelet()

    driver.wait_until_slices_replaced(before)
    pod = workloads.running_pod(claim=driver.claim())
    device = pod.env()["FAKE_DEVICE"]
    allocated = pod.allocated_device().name
    assert device == allocated, expected(f"FAKE_DEVICE to be {allocated}, as allocated", device)


@check(
    "ADM-014",
    "Pod status shows the new container, after a reboot has its claim prepared again",
    source=KEP,
    needs=Needs(features=(Feature.DEVICE_HEALTH,), reboots=True),
    wants="devices-doubled-by-retry",
    takes=12,
)
def test_status_after_reboot(node: Node, driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    pod = workloads.running_pod(claim=driver.watched_claim())
    container = pod.container_id()

    node.reboot()
    driver.start()

    pod.wait_until_container_answers()
    with gap:
        pod.wait_until_restarted(container, before=workloads.kubelet_pass())


@check(
    "ADM-016",
    "A finished pod stays out of the reservedFor of a claim that another pod still uses",
    source="https://github.com/kubernetes/kubernetes/issues/141274",
    wants="finished-pod-reserved-again",
    takes=10,
)
def test_finished_pod_is_not_reserved_again(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    claim = driver.claim()
    user = workloads.running_pod(claim=claim)
    finished = workloads.pod(claim=claim, script="true")
    finished.wait_until_succeeded()
    revision = claim.wait_until_reserved_for([user.name])

    # Any change to the pod has the controller look at it again. A later pod's claim shows that it has done so.
    for _ in range(3):
        finished.force_sync()
        wait_for("a claim for a later pod", workloads.gated_pod(claim=driver.template()).claims)

    reservations = claim.reservations_since(revision)
    with gap:
        assert not any(finished.name in users for users in reservations), expected(
            f"{finished} to be in none of the later versions of reservedFor", reservations[:6]
        )
