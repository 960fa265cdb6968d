"""One driver on two nodes, and the devices of one of them break."""

from dra_conformance import Drivers, Feature, Needs, Workloads, check, expected

KEP = "https://github.com/kubernetes/enhancements/issues/5055"


@check(
    "HLTH-017",
    "A replacement pod goes to the node whose device is healthy",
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
    bound_to = evicted.node_name()
    assert bound_to == broken.node.name, expected(f"{evicted} to be on {broken.node.name}", bound_to)

    broken.taint("NoExecute", "dev-0", "dev-1")

    occupant.stays_running(until=evicted.disappearance())
    replacement = deployment.wait_for_pod(other_than=[evicted])
    replacement.wait_until_unschedulable()

    occupant.delete()

    replacement.wait_until_running()
    bound_to = replacement.node_name()
    assert bound_to == healthy.node.name, expected(f"{replacement} to be on {healthy.node.name}", bound_to)
    devices = healthy.devices_seen_by(replacement)
    allocated = replacement.allocated_device().name
    assert devices == [allocated], expected(
        f"the container of {replacement} to have {allocated}, as allocated", devices
    )
    calls = broken.prepare_calls(replacement)
    assert calls == [], expected(f"no NodePrepareResources for {replacement} to reach the broken driver", calls)
