"""One driver on two nodes, and the devices of one of them break."""

from dra_conformance import Drivers, Feature, Needs, Workloads, check

KEP = "https://github.com/kubernetes/enhancements/issues/5055"


@check(
    "HLTH-017",
    "A replacement goes to the node whose device is healthy",
    source=KEP,
    needs=Needs(nodes=2, features=(Feature.DEVICE_TAINTS,)),
    takes=12,
)
def test_replacement_changes_node(drivers: Drivers, workloads: Workloads) -> None:
    broken, healthy = drivers.start_on_every_node(devices=2)
    # While the healthy node is full, the scheduler has no choice that it could get right by luck.
    occupant = workloads.running_pod(claim=healthy.claim(count=2), node=healthy.node)
    deployment = workloads.deployment(claim=broken.template())
    evicted = deployment.wait_for_running_pod()
    assert evicted.node_name() == broken.node.name

    broken.taint("NoExecute", "dev-0", "dev-1")

    occupant.stays_running(until=evicted.disappearance())
    replacement = deployment.wait_for_pod(other_than=[evicted])
    replacement.wait_until_unschedulable()

    occupant.delete()

    replacement.wait_until_running()
    assert replacement.node_name() == healthy.node.name
    assert healthy.devices_seen_by(replacement) == [replacement.allocated_device().name]
    assert broken.prepare_calls(replacement) == []
