"""What happens to claims and devices when pods go."""

from dra_conformance import Drivers, FakeDriver, KnownGap, Workloads, check, expected, wait_for

KUBELET = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/manager.go"
FAILED_PREPARE = "FailedPrepareDynamicResources"


@check("PREP-014", "Deleting a pod whose prepare fails unprepares and frees its claim", source=KUBELET)
def test_deleting_a_failing_pod(driver: FakeDriver, workloads: Workloads) -> None:
    driver.fail_prepare("firmware busy")
    claim = driver.claim()
    pod = workloads.pod(claim=claim)
    pod.wait_for_event(FAILED_PREPARE, containing="firmware busy")
    assert claim.devices(), f"Expected {claim} to be allocated, but it is not."

    pod.delete()

    pod.wait_until_gone()
    claim.wait_until_released()
    calls = driver.prepare_calls(pod)
    assert not any(call.ok for call in calls), expected(f"every NodePrepareResources for {pod} to fail", calls)
    calls = driver.unprepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(
        f"one NodeUnprepareResources for {pod}, which succeeds", calls
    )


@check(
    "PREP-015",
    "While NodeUnprepareResources fails, the pod is not removed and its device stays allocated",
    source=KUBELET,
    takes=14,
)
def test_failing_unprepare(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(devices=1)
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    fault = driver.fail_unprepare("device still mapped")

    pod.delete()
    successor = workloads.pod(claim=driver.claim())

    pod.stays_present(until=driver.retries(pod, 3, "unprepare"))
    successor.wait_until_unschedulable()
    calls = driver.unprepare_calls(pod)
    assert not any(call.ok for call in calls), expected(f"every NodeUnprepareResources for {pod} to fail", calls)
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)

    driver.lift(fault)

    pod.wait_until_gone()
    successor.wait_until_running()
    last = driver.unprepare_calls(pod)[-1]
    assert last.ok, expected(f"the last NodeUnprepareResources of {driver} to succeed", last)


@check("PREP-016", "A shared claim is prepared once, and unprepared only after its last pod", source=KUBELET, takes=9)
def test_shared_claim(driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    first = workloads.running_pod(claim=claim)
    second = workloads.running_pod(claim=claim)
    device = first.env()["FAKE_DEVICE"]
    other = second.env()["FAKE_DEVICE"]
    assert device == other, expected(f"FAKE_DEVICE to be {other} in {first}, as in {second}", device)
    calls = driver.prepare_calls(second)
    assert [call.ok for call in calls] == [True], expected(
        f"one NodePrepareResources for {second}, which succeeds", calls
    )

    first.delete()

    # The kubelet lets a pod go only after it has unprepared whatever it was going to.
    first.wait_until_gone()
    calls = driver.unprepare_calls(first)
    assert calls == [], expected(f"no NodeUnprepareResources for {first}", calls)
    prepared = driver.prepared_claims()
    assert prepared == [claim.name], expected(f"{claim} to be prepared, and no other", prepared)

    second.delete()

    second.wait_until_gone()
    claim.wait_until_released()
    calls = driver.unprepare_calls(second)
    assert [call.ok for call in calls] == [True], expected(
        f"one NodeUnprepareResources for {second}, which succeeds", calls
    )


@check(
    "PREP-024",
    "Deleting a pod that never reached NodePrepareResources leaves its shared claim prepared",
    source=KUBELET,
    wants="shared-claim-unprepared-early",
    takes=8,
)
def test_deleting_a_pod_that_never_joined(
    driver: FakeDriver, drivers: Drivers, workloads: Workloads, gap: KnownGap
) -> None:
    claim = driver.claim()
    user = workloads.running_pod(claim=claim)
    stranger = workloads.pod(claims=[claim, drivers.start(registered=False).claim()])
    stranger.wait_for_event(FAILED_PREPARE, containing="is not registered")

    stranger.delete()

    stranger.wait_until_gone()
    assert user.is_running(), expected(f"{user} to be running", user.describe(user.object()))
    with gap:
        prepared = driver.prepared_claims()
        assert prepared == [claim.name], expected(f"{claim} to be prepared, and no other", prepared)


@check(
    "PREP-025",
    "A claim that a new pod takes during NodeUnprepareResources is prepared again",
    source=KUBELET,
    wants="claim-joined-in-mid-unprepare",
    takes=9,
)
def test_joining_in_mid_unprepare(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    claim = driver.claim()
    leaver = workloads.running_pod(claim=claim)
    barrier = driver.inject("hang", "unprepare")
    leaver.delete()
    driver.wait_for_call(leaver, "unprepare")

    joiner = workloads.pod(claim=claim)

    def is_decided() -> bool:
        joiner.prompt_kubelet()
        return joiner.is_running() or any("being unprepared" in event.get("message", "") for event in joiner.events())

    wait_for(f"the kubelet to start {joiner} or to refuse it", is_decided)
    driver.lift(barrier)
    leaver.wait_until_gone()
    joiner.wait_until_running()
    with gap:
        prepared = driver.prepared_claims()
        assert prepared == [claim.name], expected(f"{claim} to be prepared, and no other", prepared)


@check(
    "PREP-026",
    "A pod is unprepared although another client has dropped its claims' names from its status",
    source="https://github.com/kubernetes/kubernetes/issues/139772",
    wants="unprepare-needs-pod-status",
    takes=9,
)
def test_status_lost_its_claims(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    pod = workloads.running_pod(claim=driver.template())
    # The fault keeps the pod terminating. Before that, the claim controller would put the names back.
    fault = driver.fail_unprepare("device still mapped")
    pod.delete()
    driver.wait_for_call(pod, "unprepare")

    with workloads.claim_names_dropped(pod):
        pod.force_sync()
        # By the time that it has started a later pod, the kubelet has the status without the names.
        pod.stays_present(until=workloads.pod().start())
        driver.lift(fault)
        pod.force_sync()

        with gap:
            wait_for(
                f"{pod} to be unprepared",
                driver.prepared_claims,
                lambda held: not held,
                before=workloads.kubelet_pass(),
            )
