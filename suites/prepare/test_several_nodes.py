"""One driver on two nodes, and prepare fails on one of them."""

from dra_conformance import Drivers, Needs, Workloads, check

KEP = "https://github.com/kubernetes/enhancements/issues/4381"


@check("PREP-021", "One node's failing driver does not affect the other", source=KEP, needs=Needs(nodes=2), takes=14)
def test_failure_stays_on_its_node(drivers: Drivers, workloads: Workloads) -> None:
    failing, sound = drivers.start_on_every_node(devices=2)
    failing.fail_prepare("firmware busy")
    stuck = workloads.pod(claim=failing.claim(), node=failing.node)
    stuck.wait_for_event("FailedPrepareDynamicResources", containing="firmware busy")

    pod = workloads.running_pod(claim=sound.claim(), node=sound.node)

    pod.stays_running(until=failing.retries(stuck, 2))
    assert stuck.phase() == "Pending"
    assert [call.ok for call in sound.prepare_calls(pod)] == [True]
    assert (failing.prepare_calls(pod), sound.prepare_calls(stuck)) == ([], [])

    failing.stop(kill=True)

    later = workloads.pod(claim=sound.claim(), node=sound.node)
    pod.stays_running(until=later.start())
    assert sound.devices_seen_by(later) == [later.allocated_device().name]
