"""One driver on two nodes, and prepare fails on one of them."""

from dra_conformance import Drivers, Needs, Workloads, check, expected

KEP = "https://github.com/kubernetes/enhancements/issues/4381"


@check("PREP-021", "One node's failing driver does not affect the other", source=KEP, needs=Needs(nodes=2), takes=14)
def test_failure_stays_on_its_node(drivers: Drivers, workloads: Workloads) -> None:
    failing, sound = drivers.start_on_every_node(devices=2)
    failing.fail_prepare("firmware busy")
    stuck = workloads.pod(claim=failing.claim(), node=failing.node)
    stuck.wait_for_event("FailedPrepareDynamicResources", containing="firmware busy")

    pod = workloads.running_pod(claim=sound.claim(), node=sound.node)

    pod.stays_running(until=failing.retries(stuck, 2))
    phase = stuck.phase()
    assert phase == "Pending", expected(f"{stuck} to be Pending", phase)
    calls = sound.prepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(f"one NodePrepareResources for {pod}, which succeeds", calls)
    calls = failing.prepare_calls(pod)
    assert calls == [], expected(f"no NodePrepareResources for {pod} to reach the failing driver", calls)
    calls = sound.prepare_calls(stuck)
    assert calls == [], expected(f"no NodePrepareResources for {stuck} to reach the sound driver", calls)

    failing.stop(kill=True)

    later = workloads.pod(claim=sound.claim(), node=sound.node)
    pod.stays_running(until=later.start())
    devices = sound.devices_seen_by(later)
    allocated = later.allocated_device().name
    assert devices == [allocated], expected(f"the container of {later} to have {allocated}, as allocated", devices)
