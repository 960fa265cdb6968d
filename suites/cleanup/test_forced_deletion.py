"""A pod is deleted with no grace period, so the API server forgets it before the kubelet has unprepared it."""

from dra_conformance import Deadline, Drivers, FakeDriver, Workloads, check, expected, wait_for

KUBELET = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/manager.go"
FAILED_PREPARE = "FailedPrepareDynamicResources"


@check(
    "CLEAN-012", "A force-deleted pod's claim is unprepared, though it is gone from the API", source=KUBELET, takes=7
)
def test_forced_deletion(driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.template())
    barrier = driver.inject("hang", "unprepare")

    pod.delete(force=True)

    pod.claims()[0].wait_until_gone()
    driver.wait_for_call(pod, "unprepare")
    driver.lift(barrier)
    driver.wait_until_nothing_is_prepared()


@check("CLEAN-013", "A pod that is force-deleted during NodePrepareResources is unprepared", source=KUBELET, takes=8)
def test_forced_deletion_in_mid_prepare(driver: FakeDriver, workloads: Workloads) -> None:
    barrier = driver.inject("hang")
    claim = driver.claim()
    pod = workloads.pod(claim=claim)
    driver.wait_for_call(pod)

    pod.delete(force=True)

    claim.wait_until_released()
    driver.lift(barrier)
    wait_for(
        f"the kubelet to unprepare for {pod}",
        lambda: driver.unprepare_calls(pod),
        lambda calls: any(call.ok for call in calls),
        Deadline.RECONCILE,
    )
    prepared = driver.prepared_claims()
    assert prepared == [], expected("no claim to be prepared", prepared)


@check(
    "CLEAN-014",
    "A new pod and claim with the names of force-deleted ones wait until the old claim is unprepared",
    source=KUBELET,
    takes=12,
)
def test_same_names(driver: FakeDriver, workloads: Workloads) -> None:
    old_claim = driver.claim(name="same", device="dev-0")
    old = workloads.pod_from(workloads.pod_spec(claim=old_claim), name="same")
    old.wait_until_running()
    barrier = driver.inject("hang", "unprepare")
    old.delete(force=True)
    old_claim.delete()
    old_claim.wait_until_gone()
    driver.wait_for_call(old, "unprepare")

    new = workloads.pod_from(workloads.pod_spec(claim=driver.claim(name="same", device="dev-1")), name="same")

    new.wait_for_event(FAILED_PREPARE)
    calls = driver.prepare_calls(new)
    assert len(calls) == 1, expected("no NodePrepareResources for the new claim while the old one is prepared", calls)

    driver.lift(barrier)

    new.wait_until_running()
    devices = driver.devices_seen_by(new)
    assert devices == ["dev-1"], expected(f"the container of {new} to have dev-1", devices)
    prepared = driver.prepared_claims()
    assert prepared == ["same"], expected("one prepared claim, named same", prepared)
    files = driver.holdings()["cdi_files"]
    assert len(files) == 1, expected("one CDI spec", files)


@check(
    "CLEAN-015",
    "A force-deleted pod's failing unprepare is retried, while the scheduler gives its device to the next pod",
    source=KUBELET,
    takes=50,
)
def test_failing_unprepare(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(devices=1)
    old = workloads.running_pod(claim=driver.template())
    fault = driver.fail_unprepare("device still mapped")
    old.delete(force=True)
    driver.wait_for_call(old, "unprepare")

    new = workloads.pod(claim=driver.template())

    # Only the driver stands between the two claims.
    new.wait_for_event(FAILED_PREPARE, containing="already prepared for another claim")
    calls = driver.unprepare_calls(old)
    assert not any(call.ok for call in calls), expected(f"every NodeUnprepareResources for {old} to fail", calls)

    driver.lift(fault)

    wait_for(
        f"the kubelet to unprepare for {old} again",
        lambda: driver.unprepare_calls(old),
        lambda calls: calls[-1].ok,
        Deadline.RECONCILE,
    )
    new.wait_until_running()
