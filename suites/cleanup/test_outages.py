"""The API server, the scheduler, the controller manager or the container runtime is away in mid-work."""

import time

from dra_conformance import Cluster, Drivers, FakeDriver, Feature, Needs, Node, Workloads, check, expected, wait_for

_SOURCE = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg"
KUBELET = f"{_SOURCE}/kubelet/cm/dra/manager.go"
SCHEDULER = f"{_SOURCE}/scheduler/framework/plugins/dynamicresources/dynamicresources.go"
CLAIM_CONTROLLER = f"{_SOURCE}/controller/resourceclaim/controller.go"
OUTAGES = Needs(outages=True)
BINDING = Needs(outages=True, features=(Feature.BINDING_CONDITIONS,))


@check(
    "CLEAN-021",
    "A prepare that ends while the API server is away starts its pod, and is not repeated",
    source=KUBELET,
    needs=OUTAGES,
    takes=20,
)
def test_api_server_away_in_prepare(cluster: Cluster, driver: FakeDriver, workloads: Workloads) -> None:
    barrier = driver.inject("hang")
    claim = driver.claim()
    pod = workloads.pod(claim=claim)
    driver.wait_for_call(pod)
    cluster.control_plane.stop("kube-apiserver")

    driver.lift(barrier)

    wait_for("the driver to prepare", driver.prepared_claims)
    cluster.control_plane.start("kube-apiserver")
    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(f"one NodePrepareResources for {pod}, which succeeds", calls)
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)


@check(
    "CLEAN-022",
    "A failed unprepare is retried while the API server is away, and the pod goes once it is back",
    source=KUBELET,
    needs=OUTAGES,
    takes=25,
)
def test_api_server_away_in_unprepare(cluster: Cluster, driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    fault = driver.fail_unprepare("device still mapped")
    pod.delete()
    driver.wait_for_call(pod, "unprepare")
    cluster.control_plane.stop("kube-apiserver")

    driver.lift(fault)

    driver.wait_until_nothing_is_prepared()
    cluster.control_plane.start("kube-apiserver")
    pod.wait_until_gone()
    claim.wait_until_released()


@check(
    "CLEAN-023",
    "A scheduler that restarts between allocation and binding keeps the allocation",
    source=SCHEDULER,
    needs=BINDING,
    takes=16,
)
def test_scheduler_restarts_before_binding(cluster: Cluster, drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_with_binding_conditions(ready="Attached", failed="AttachFailed")
    claim = driver.claim(device="dev-0")
    pod = workloads.pod(claim=claim)
    claim.wait_until_allocated()
    revision = claim.revision()

    cluster.control_plane.restart("kube-scheduler")

    workloads.pod(claim=driver.claim(device="dev-0")).wait_until_unschedulable()
    bound_to = pod.node_name()
    assert bound_to is None, expected(f"{pod} to be bound to no node", bound_to)
    driver.set_claim_condition(claim, "Attached", True, reason="Attached")
    pod.wait_until_running()
    reservations = claim.reservations_since(revision)
    assert all(users == [pod.name] for users in reservations), expected(
        f"each later version of reservedFor to have {pod} alone", reservations
    )


@check(
    "CLEAN-024",
    "The claim of a pod that is deleted between allocation and binding is released with no scheduler",
    source=CLAIM_CONTROLLER,
    needs=BINDING,
    takes=10,
)
def test_scheduler_dies_before_binding(cluster: Cluster, drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start_with_binding_conditions(ready="Attached", failed="AttachFailed")
    claim = driver.claim(device="dev-0")
    pod = workloads.pod(claim=claim)
    claim.wait_until_allocated()
    cluster.control_plane.stop("kube-scheduler")
    bound_to = pod.node_name()
    assert bound_to is None, expected(f"{pod} to be bound to no node", bound_to)
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)

    pod.delete()

    claim.wait_until_released()
    calls = driver.prepare_calls(pod)
    assert calls == [], expected(f"no NodePrepareResources for {pod}", calls)


@check(
    "CLEAN-025",
    "Claims whose pod went while the controller manager was down are released or deleted when it is back",
    source="https://github.com/kubernetes/kubernetes/issues/132334",
    needs=OUTAGES,
    takes=14,
)
def test_pod_goes_without_controllers(cluster: Cluster, drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(devices=3)
    pod = workloads.running_pod(claims=[driver.claim(), driver.claim(), driver.template()])
    kept, deleted, generated = pod.claims()
    cluster.control_plane.stop("kube-controller-manager")
    deleted.delete()
    pod.delete()
    pod.wait_until_gone()
    reservations = [claim.reserved_for() for claim in pod.claims()]
    assert reservations == [[pod.name]] * 3, expected(f"all three claims to be still reserved for {pod}", reservations)

    cluster.control_plane.start("kube-controller-manager")

    kept.wait_until_released()
    deleted.wait_until_gone()
    generated.wait_until_gone()


@check(
    "CLEAN-026",
    "A controller manager that died before it had put a claim's name into the pod makes no second claim",
    source=CLAIM_CONTROLLER,
    needs=OUTAGES,
    takes=12,
)
def test_claim_made_but_not_recorded(cluster: Cluster, driver: FakeDriver, workloads: Workloads) -> None:
    template = driver.template()
    [model] = wait_for("the controller to make a claim", workloads.gated_pod(claim=template).claims)
    cluster.control_plane.stop("kube-controller-manager")
    pod = workloads.pod(claim=template)
    # This is the state between the controller's two writes, which are too close for a kill to come between.
    made = model.copy_for(pod.name, pod.uid)
    claims = pod.claims()
    assert claims == [], expected(f"the status of {pod} to name no claim yet", claims)

    cluster.control_plane.start("kube-controller-manager")

    pod.wait_until_running()
    claims = pod.claims()
    assert claims == [made], expected(f"{pod} to use {made}, which was there already", claims)
    names = workloads.claim_names()
    assert sorted(names) == sorted([model.name, made.name]), expected(
        f"no claims but {model.name} and {made.name}", names
    )


@check(
    "CLEAN-027",
    "A pod keeps its container and its prepared claim through a restart of the runtime",
    source=KUBELET,
    needs=OUTAGES,
    takes=12,
)
def test_runtime_restarts(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.claim())
    container = pod.container_id()

    node.stop_runtime()
    node.start_runtime()

    pod.stays_running(until=workloads.pod(claim=driver.claim()).start())
    now = pod.container_id()
    assert now == container, expected(f"{pod} to keep its container {container}", now)
    devices = driver.devices_seen_by(pod)
    allocated = pod.allocated_device().name
    assert devices == [allocated], expected(f"the container of {pod} to have {allocated}, as allocated", devices)
    calls = driver.prepare_calls(pod)
    assert len(calls) == 1, expected(f"one NodePrepareResources for {pod}", calls)
    calls = driver.unprepare_calls(pod)
    assert calls == [], expected(f"no NodeUnprepareResources for {pod}", calls)


@check(
    "CLEAN-028",
    "A pod deleted while the runtime is down is not unprepared until its container has stopped",
    source=KUBELET,
    needs=OUTAGES,
    takes=45,
)
def test_pod_deleted_without_runtime(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    node.stop_runtime()

    pod.delete()

    pod.stays_present(until=node.report_of_runtime_outage())
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)

    outage_ended = time.monotonic()
    node.start_runtime()

    pod.wait_until_gone()
    [unprepare] = driver.unprepare_calls(pod)
    assert driver.seconds_since(unprepare) < time.monotonic() - outage_ended, "It was unprepared during the outage."
