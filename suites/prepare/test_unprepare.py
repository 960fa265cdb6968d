"""What happens to claims and devices when pods go."""

from dra_conformance import Drivers, FakeDriver, Workloads, check

KUBELET = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/manager.go"


@check("PREP-014", "Deleting a pod whose prepare fails unprepares and frees its claim", source=KUBELET)
def test_deleting_a_failing_pod(driver: FakeDriver, workloads: Workloads) -> None:
    driver.fail_prepare("firmware busy")
    claim = driver.claim()
    pod = workloads.pod(claim=claim)
    pod.wait_for_event("FailedPrepareDynamicResources", containing="firmware busy")
    assert claim.devices()

    pod.delete()

    pod.wait_until_gone()
    claim.wait_until_released()
    assert not any(call.ok for call in driver.prepare_calls(pod))
    assert [call.ok for call in driver.unprepare_calls(pod)] == [True]


@check("PREP-015", "A failing unprepare holds the pod and its device until it clears", source=KUBELET, takes=14)
def test_failing_unprepare(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(devices=1)
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    fault = driver.fail_unprepare("device still mapped")

    pod.delete()
    successor = workloads.pod(claim=driver.claim())

    pod.stays_present(until=driver.retries(pod, 3, "unprepare"))
    successor.wait_until_unschedulable()
    assert not any(call.ok for call in driver.unprepare_calls(pod))
    assert claim.reserved_for() == [pod.name]

    driver.lift(fault)

    pod.wait_until_gone()
    successor.wait_until_running()
    assert driver.unprepare_calls(pod)[-1].ok


@check("PREP-016", "A shared claim is prepared once, and unprepared only after its last pod", source=KUBELET, takes=9)
def test_shared_claim(driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    first = workloads.running_pod(claim=claim)
    second = workloads.running_pod(claim=claim)
    assert first.env()["FAKE_DEVICE"] == second.env()["FAKE_DEVICE"]
    assert [call.ok for call in driver.prepare_calls(second)] == [True]

    first.delete()

    # The kubelet lets a pod go only after it has unprepared whatever it was going to.
    first.wait_until_gone()
    assert driver.unprepare_calls(first) == []
    assert driver.prepared_claims() == [claim.name]

    second.delete()

    second.wait_until_gone()
    claim.wait_until_released()
    assert [call.ok for call in driver.unprepare_calls(second)] == [True]
