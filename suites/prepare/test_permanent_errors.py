"""Prepare can never succeed (KEP-5322)."""

from itertools import pairwise

from dra_conformance import Deadline, Drivers, FakeDriver, Feature, KnownGap, Measure, Needs, Workloads, check, expected

KEP = "https://github.com/kubernetes/enhancements/issues/5322"
TAINTS_KEP = "https://github.com/kubernetes/enhancements/issues/5055"
POD_WORKERS = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/pod_workers.go"
FAILED_PREPARE = "FailedPrepareDynamicResources"


@check(
    "PREP-003",
    "A permanent NodePrepareResources error is retried without end, with the pod Pending and its device allocated",
    source=KEP,
    describes="KEP-5322",
    takes=15,
)
def test_permanent_error_is_retried(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    driver = drivers.start(devices=1)
    driver.fail_prepare("device fell off the bus", permanent=True)
    claim = driver.claim()

    pod = workloads.pod(claim=claim)

    pod.wait_for_event(FAILED_PREPARE, containing="device fell off the bus")
    pod.stays_pending(until=driver.retries(pod, 5))
    workloads.pod(claim=driver.claim()).wait_until_unschedulable()
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)
    answered = [call for call in driver.prepare_calls(pod) if call.ended]
    assert all(result.permanent for call in answered for result in call.claims), expected(
        "each reply to mark its error as permanent", answered
    )
    measure("wasted prepare calls", len(answered) - 1)
    measure("over", answered[-1].started - answered[0].started, "s")


@check(
    "PREP-004",
    "A permanent NodePrepareResources error fails the pod and ends the retries",
    source=KEP,
    wants="KEP-5322",
    takes=10,
)
def test_permanent_error_fails_the_pod(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    driver.fail_prepare("device fell off the bus", permanent=True)

    pod = workloads.pod(claim=driver.claim())

    pod.wait_for_event(FAILED_PREPARE, containing="device fell off the bus")
    first = driver.prepare_calls(pod)[0]
    assert first.claims[0].permanent, expected("the first reply to mark its error as permanent", first)
    with gap:
        # The kubelet never prepares for a pod that has ended, so failing before the retries is also their end.
        pod.wait_until_failed(before=driver.retries(pod, 3))


@check(
    "PREP-005",
    "A NoExecute taint on the broken device moves a Deployment to another",
    source=TAINTS_KEP,
    needs=Needs(features=(Feature.DEVICE_TAINTS,)),
    takes=8,
)
def test_taint_is_the_remedy(driver: FakeDriver, workloads: Workloads) -> None:
    driver.fail_prepare("device fell off the bus", device="dev-0")
    driver.publish_only("dev-0")
    deployment = workloads.deployment(claim=driver.template())
    stuck = deployment.wait_for_pod()
    stuck.wait_for_event(FAILED_PREPARE, containing="device fell off the bus")
    driver.publish_only("dev-0", "dev-1")

    driver.taint("NoExecute", "dev-0")

    stuck.wait_until_gone()
    replacement = deployment.wait_for_running_pod(other_than=[stuck])
    device = replacement.env()["FAKE_DEVICE"]
    assert device == "dev-1", expected(f"FAKE_DEVICE to be dev-1 in {replacement}", device)


@check("PREP-006", "Without a taint, the next pod gets the broken device and fails too", source=KEP, takes=8)
def test_broken_device_is_given_out_again(driver: FakeDriver, workloads: Workloads) -> None:
    driver.fail_prepare("device fell off the bus", device="dev-0")
    workloads.running_pod(claim=driver.claim(device="dev-1"))
    first = workloads.pod(claim=driver.claim())
    first.wait_for_event(FAILED_PREPARE, containing="device fell off the bus")

    first.delete()
    first.claims()[0].wait_until_released()
    second = workloads.pod(claim=driver.claim())

    second.wait_for_event(FAILED_PREPARE, containing="device fell off the bus")
    allocated = second.allocated_device().name
    assert allocated == "dev-0", expected(f"{second} to be allocated dev-0", allocated)
    call = driver.prepare_calls(second)[0]
    assert not call.ok, expected(f"the first NodePrepareResources for {second} to fail", call)


@check(
    "PREP-019",
    "A stock kubelet retries a failed NodePrepareResources every 60 to 90 s",
    source=POD_WORKERS,
    needs=Needs(stock_sync=True),
    slow=True,
    takes=180,
)
def test_stock_retry_period(driver: FakeDriver, workloads: Workloads, measure: Measure) -> None:
    driver.fail_prepare("firmware busy")
    pod = workloads.pod(claim=driver.claim())
    pod.wait_for_event(FAILED_PREPARE, containing="firmware busy", deadline=Deadline.POD_START)

    pod.stays_pending(until=driver.retries(pod, 1))
    pod.stays_pending(until=driver.retries(pod, 1))

    periods = [later.started - earlier.started for earlier, later in pairwise(driver.prepare_calls(pod))]
    measure("retry period", periods[-1], "s")
    # The kubelet looks at its queue once a second, and a busy machine adds a little.
    assert 60 <= periods[-1] <= 95, expected("60 to 95 s before the last retry", f"{periods[-1]:.1f} s")
