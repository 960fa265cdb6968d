"""A node is lost, deleted or drained under prepared claims."""

from dra_conformance import Deadline, Drivers, FakeDriver, Needs, Node, Workloads, check, expected, shown

SHUTDOWN = "https://kubernetes.io/docs/concepts/cluster-administration/node-shutdown/#non-graceful-node-shutdown"
POD_GC = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/controller/podgc/gc_controller.go"
ADMINS = "https://kubernetes.io/docs/concepts/cluster-administration/dra/"


# With every node lost, the node controller suspects itself and evicts nothing. So these have a second node.
@check(
    "CLEAN-016",
    "A lost node keeps its slices and its pods' claims, and unprepares them when it is back",
    source=SHUTDOWN,
    # The node controller's pace of evictions depends on the share of nodes that are lost.
    needs=Needs(nodes=2, reboots=True, alone=True),
    takes=75,
)
def test_lost_node(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    leaves_at_once = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
    spec = workloads.pod_spec(claim=claim)
    pod = workloads.pod_from(spec | {"tolerations": [leaves_at_once | {"tolerationSeconds": 0}]})
    pod.wait_until_running()
    slices = driver.slice_uids()

    node.power_off()

    node.wait_until_lost()
    pod.wait_until_being_deleted()
    pod.stays_present(until=workloads.pod().start())
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)
    uids = driver.slice_uids()
    assert uids == slices, expected(f"the ResourceSlices to stay, with the UIDs {shown(slices)}", uids)

    node.power_on()
    driver.start()
    pod.force_sync()

    pod.wait_until_gone()
    prepared = driver.prepared_claims()
    assert prepared == [], expected("no claim to be prepared", prepared)
    claim.wait_until_released()


@check(
    "CLEAN-017",
    "Marking a lost node out of service frees its claims for another node, and it unprepares them when it is back",
    source=SHUTDOWN,
    needs=Needs(nodes=2, reboots=True, drains=True),
    takes=140,
    slow=True,
)
def test_out_of_service(drivers: Drivers, workloads: Workloads) -> None:
    lost, other = drivers.start_on_every_node()
    claim = lost.claim()
    pod = workloads.running_pod(claim=claim, node=lost.node)
    lost.node.power_off()
    lost.node.wait_until_lost()
    successor = workloads.pod(claim=claim)
    successor.wait_until_unschedulable("resourceclaim not available on the node")

    lost.node.mark_out_of_service()

    pod.wait_until_gone(Deadline.POD_GC)
    successor.wait_until_running()
    pool = claim.devices()[0].pool
    assert pool == other.node.name, expected(f"{claim} to be allocated from the pool {other.node.name}", pool)

    lost.node.power_on()
    lost.node.return_to_service()
    prepared = lost.prepared_claims()
    assert prepared == [claim.name], expected(f"{lost} to have {claim} prepared, and no other", prepared)
    lost.start()

    lost.wait_until_nothing_is_prepared(Deadline.RECONCILE)
    prepared = other.prepared_claims()
    assert prepared == [claim.name], expected(f"{other} to have {claim} prepared, and no other", prepared)


@check(
    "CLEAN-018",
    "A pod and its claim outlast a Node that is deleted and made anew",
    source=POD_GC,
    needs=Needs(restarts_kubelet=True, stops_kubelet=True, deletes_node=True),
    takes=14,
)
def test_node_made_anew(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    old_node, old_slices = node.object()["metadata"]["uid"], driver.slice_uids()

    node.stop_kubelet()
    node.delete_object()
    node.start_kubelet()

    assert node.object()["metadata"]["uid"] != old_node, f"Expected a new Node, but it has the old UID {old_node}."
    driver.wait_until_slices_replaced(old_slices)
    later = workloads.pod(claim=driver.claim())
    pod.stays_running(until=later.start())
    device = later.allocated_device()
    assert device != pod.allocated_device(), (
        f"Expected different devices for {later} and {pod}, but both have {device.name}."
    )

    pod.delete()

    pod.wait_until_gone()
    calls = driver.unprepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(
        f"one NodeUnprepareResources for {pod}, which succeeds", calls
    )


@check(
    "CLEAN-019",
    "The claims of a deleted Node are released, and unprepared if the machine returns",
    source=POD_GC,
    needs=Needs(restarts_kubelet=True, stops_kubelet=True, deletes_node=True),
    takes=140,
    slow=True,
)
def test_node_deleted(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    slices = driver.slice_uids()
    node.stop_kubelet()

    node.delete_object()

    pod.wait_until_gone(Deadline.ORPHAN_GC)
    claim.wait_until_released()
    prepared = driver.prepared_claims()
    assert prepared == [claim.name], expected(f"{claim} to be prepared, and no other", prepared)
    # Only an owner reference to the Node would take them along, and these have none.
    uids = driver.slice_uids()
    assert uids == slices, expected(f"the ResourceSlices to stay, with the UIDs {shown(slices)}", uids)

    node.start_kubelet()

    driver.wait_until_nothing_is_prepared(Deadline.RECONCILE)


@check(
    "CLEAN-020",
    "A drain that stops the driver before its pods cannot finish until the driver is back",
    source=ADMINS,
    needs=Needs(drains=True),
    takes=14,
)
def test_drain_in_the_wrong_order(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    pod, without_claims = workloads.running_pod(claim=claim), workloads.running_pod()
    node.cordon()
    driver.stop()

    pod.evict()

    pod.wait_until_container_ends()
    without_claims.evict()
    pod.stays_present(until=without_claims.disappearance())
    prepared = driver.prepared_claims()
    assert prepared == [claim.name], expected(f"{claim} to be prepared, and no other", prepared)
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)

    driver.start()
    pod.force_sync()

    pod.wait_until_gone()
    prepared = driver.prepared_claims()
    assert prepared == [], expected("no claim to be prepared", prepared)
    claim.wait_until_released()
