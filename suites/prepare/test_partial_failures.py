"""One part of what a pod or a cluster needs cannot be prepared."""

from dra_conformance import Drivers, FakeDriver, Feature, KnownGap, Needs, Pod, Workloads, check, expected

KUBELET = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/manager.go"
FAILED_PREPARE = "FailedPrepareDynamicResources"


def started_at_the_second_try(driver: FakeDriver, workloads: Workloads) -> Pod:
    """A pod with two claims, of which the first reply had only one."""
    # Not an error: the kubelet stops reading a reply at the first one, and may then never see the good claim.
    driver.inject("omit-claim", device="dev-1", times=1)
    pod = workloads.pod(claims=[driver.watched_claim(device=device) for device in driver.devices])
    pod.wait_until_container_answers()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [False, True], expected(
        "NodePrepareResources to fail once, and then to succeed", calls
    )
    return pod


@check(
    "PREP-012",
    "When one of two claims fails, the pod stays Pending and NodePrepareResources is retried for both",
    source=KUBELET,
    takes=11,
)
def test_one_of_two_claims_fails(driver: FakeDriver, workloads: Workloads) -> None:
    good, bad = driver.claim(), driver.claim()
    fault = driver.fail_prepare("bad configuration", claim=bad)

    pod = workloads.pod(claims=[good, bad])

    pod.wait_for_event(FAILED_PREPARE, containing=f"{bad.name}: bad configuration")
    pod.stays_pending(until=driver.retries(pod, 2))
    for call in driver.prepare_calls(pod)[:3]:
        errors = {result.name: result.error for result in call.claims}
        assert errors == {good.name: None, bad.name: "bad configuration"}, expected(
            f"each call to have both claims, and an error for {bad} alone", errors
        )

    driver.lift(fault)

    pod.wait_until_container_answers()
    devices = driver.devices_seen_by(pod)
    assert devices == ["dev-0", "dev-1"], expected(f"the container of {pod} to have dev-0 and dev-1", devices)


@check(
    "PREP-013",
    "When one of two drivers fails, the pod stays Pending, and deleting it unprepares the claims of both",
    source=KUBELET,
    takes=12,
)
def test_one_of_two_drivers_fails(drivers: Drivers, workloads: Workloads) -> None:
    good, bad = drivers.start(devices=1), drivers.start(devices=1)
    fault = bad.fail_prepare("link down")

    pod = workloads.pod(claims=[good.claim(), bad.claim()])

    pod.wait_for_event(FAILED_PREPARE, containing="link down")
    pod.stays_pending(until=bad.retries(pod, 2))

    bad.lift(fault)

    pod.wait_until_container_answers()
    devices = good.devices_seen_by(pod)
    assert devices == ["dev-0"], expected(f"the container of {pod} to have dev-0 of {good}", devices)
    devices = bad.devices_seen_by(pod)
    assert devices == ["dev-0"], expected(f"the container of {pod} to have dev-0 of {bad}", devices)

    pod.delete()

    pod.wait_until_gone()
    prepared = good.prepared_claims()
    assert prepared == [], expected(f"no claim to be prepared by {good}", prepared)
    prepared = bad.prepared_claims()
    assert prepared == [], expected(f"no claim to be prepared by {bad}", prepared)


@check(
    "PREP-020",
    "Pod status shows that the pod runs, after a prepare that partly failed",
    source=KUBELET,
    needs=Needs(features=(Feature.DEVICE_HEALTH,)),
    wants="devices-doubled-by-retry",
    takes=10,
)
def test_status_after_partial_failure(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    pod = started_at_the_second_try(driver, workloads)

    with gap:
        pod.wait_until_running(before=workloads.kubelet_pass())


@check(
    "PREP-022",
    "The kubelet holds each CDI id once, after a prepare that partly failed",
    source=KUBELET,
    wants="cdi-ids-doubled-by-retry",
    takes=7,
)
def test_cdi_ids_after_partial_failure(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    pod = started_at_the_second_try(driver, workloads)

    held = driver.cdi_ids_held_by_kubelet(pod)

    assert len(set(held)) == 2, expected("the kubelet to hold two different CDI ids", held)
    with gap:
        assert len(held) == 2, expected("the kubelet to hold each CDI id once", held)


@check("PREP-023", "A pod whose one claim failed in one of its two drivers can be deleted", source=KUBELET, takes=7)
def test_deleting_after_one_driver_failed(drivers: Drivers, workloads: Workloads) -> None:
    good, bad = drivers.start(devices=1), drivers.start(devices=1)
    bad.fail_prepare("link down")
    pod = workloads.pod(claim=good.template_shared_with(bad))
    pod.wait_for_event(FAILED_PREPARE, containing="link down")

    pod.delete()

    pod.wait_until_gone()
    for driver in (good, bad):
        calls = driver.unprepare_calls(pod)
        assert [call.ok for call in calls] == [True], expected(
            f"one NodeUnprepareResources to {driver}, which succeeds", calls
        )
    prepared = good.prepared_claims()
    assert prepared == [], expected(f"no claim to be prepared by {good}", prepared)
