"""The kubelet restarts while a prepare or an unprepare is failing or in flight, or is down while pods come and go."""

from dra_conformance import Deadline, Drivers, FakeDriver, Needs, Node, Workloads, check, expected, wait_for

KUBELET = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/manager.go"
RESTARTS = Needs(restarts_kubelet=True)
STOPS = Needs(restarts_kubelet=True, stops_kubelet=True)


@check(
    "CLEAN-001",
    "A failing NodePrepareResources is retried after a kubelet restart",
    source=KUBELET,
    needs=RESTARTS,
    takes=12,
)
def test_restart_while_prepare_fails(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    fault = driver.fail_prepare("firmware busy")
    pod = workloads.pod(claim=driver.claim())
    pod.wait_for_event("FailedPrepareDynamicResources", containing="firmware busy")

    node.restart_kubelet()

    pod.stays_pending(until=driver.retries(pod, 2))

    driver.lift(fault)

    pod.wait_until_container_answers()
    devices = driver.devices_seen_by(pod)
    allocated = pod.allocated_device().name
    assert devices == [allocated], expected(f"the container of {pod} to have {allocated}, as allocated", devices)


@check(
    "CLEAN-002",
    "A NodePrepareResources call that a kubelet restart interrupts is sent again",
    source=KUBELET,
    needs=RESTARTS,
    takes=10,
)
def test_restart_in_mid_prepare(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    driver.inject("hang", times=1)
    pod = workloads.pod(claim=driver.claim())
    driver.wait_for_call(pod)

    node.restart_kubelet()

    pod.wait_until_container_answers()
    calls = driver.prepare_calls(pod)
    assert [call.error for call in calls] == ["the caller gave up", None], expected(
        "one NodePrepareResources that the kubelet gave up, and then one more", calls
    )
    devices = driver.devices_seen_by(pod)
    allocated = pod.allocated_device().name
    assert devices == [allocated], expected(f"the container of {pod} to have {allocated}, as allocated", devices)


@check(
    "CLEAN-003",
    "A failing NodeUnprepareResources is retried after a kubelet restart, and the pod stays until it succeeds",
    source=KUBELET,
    needs=RESTARTS,
    takes=14,
)
def test_restart_while_unprepare_fails(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    fault = driver.fail_unprepare("device still mapped")
    pod.delete()
    driver.wait_for_call(pod, "unprepare")

    node.restart_kubelet()

    pod.stays_present(until=driver.retries(pod, 2, "unprepare"))
    prepared = driver.prepared_claims()
    assert prepared == [claim.name], expected(f"{claim} to be prepared, and no other", prepared)
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)

    driver.lift(fault)
    pod.force_sync()

    pod.wait_until_gone()
    prepared = driver.prepared_claims()
    assert prepared == [], expected("no claim to be prepared", prepared)


@check(
    "CLEAN-004",
    "A NodeUnprepareResources call that a kubelet restart interrupts is sent again",
    source=KUBELET,
    needs=RESTARTS,
    takes=14,
)
def test_restart_in_mid_unprepare(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.claim())
    driver.inject("hang", "unprepare", times=1)
    pod.delete()
    driver.wait_for_call(pod, "unprepare")

    node.restart_kubelet()

    pod.wait_until_gone()
    calls = driver.unprepare_calls(pod)
    assert [call.error for call in calls] == ["the caller gave up", None], expected(
        "one NodeUnprepareResources that the kubelet gave up, and then one more", calls
    )
    prepared = driver.prepared_claims()
    assert prepared == [], expected("no claim to be prepared", prepared)


@check(
    "CLEAN-005",
    "After a kubelet restart, both drivers unprepare a claim that only one of them had prepared",
    source=KUBELET,
    needs=RESTARTS,
    takes=16,
)
def test_restart_with_one_of_two_prepared(node: Node, drivers: Drivers, workloads: Workloads) -> None:
    sound, failing = drivers.start(), drivers.start()
    failing.fail_prepare("firmware busy")
    pod = workloads.pod(claim=sound.template_shared_with(failing))
    # The kubelet calls the drivers in a random order, and stops at the first that fails.
    sound.wait_for_call(pod, hurried=True)
    pod.wait_for_event("FailedPrepareDynamicResources", containing="firmware busy")
    wait_for(f"{sound} to have prepared", sound.prepared_claims)

    node.restart_kubelet()
    pod.delete()

    pod.wait_until_gone()
    prepared = sound.prepared_claims()
    assert prepared == [], expected(f"no claim to be prepared by {sound}", prepared)
    prepared = failing.prepared_claims()
    assert prepared == [], expected(f"no claim to be prepared by {failing}", prepared)
    last = sound.unprepare_calls(pod)[-1]
    assert last.ok, expected(f"the last NodeUnprepareResources of {sound} to succeed", last)
    last = failing.unprepare_calls(pod)[-1]
    assert last.ok, expected(f"the last NodeUnprepareResources of {failing} to succeed", last)


@check(
    "CLEAN-006",
    "After a kubelet restart, the one of two drivers whose unprepare fails is still called",
    source=KUBELET,
    needs=RESTARTS,
    takes=16,
)
def test_restart_with_one_of_two_unprepared(node: Node, drivers: Drivers, workloads: Workloads) -> None:
    sound, failing = drivers.start(), drivers.start()
    pod = workloads.running_pod(claim=sound.template_shared_with(failing))
    fault = failing.fail_unprepare("device still mapped")
    pod.delete()
    failing.wait_for_call(pod, "unprepare")

    node.restart_kubelet()

    pod.stays_present(until=failing.retries(pod, 2, "unprepare"))
    prepared = failing.prepared_claims()
    assert prepared == [pod.claims()[0].name], expected(f"the claim of {pod} to be prepared, and no other", prepared)

    failing.lift(fault)
    pod.force_sync()

    pod.wait_until_gone()
    prepared = sound.prepared_claims()
    assert prepared == [], expected(f"no claim to be prepared by {sound}", prepared)
    prepared = failing.prepared_claims()
    assert prepared == [], expected(f"no claim to be prepared by {failing}", prepared)


@check(
    "CLEAN-007",
    "A pod made while the kubelet is down is prepared when it is back",
    source=KUBELET,
    needs=STOPS,
    takes=9,
)
def test_pod_made_meanwhile(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    node.stop_kubelet()
    pod = workloads.pod(claim=driver.template())
    pod.wait_until_scheduled()
    calls = driver.prepare_calls(pod)
    assert calls == [], expected(f"no NodePrepareResources for {pod}", calls)

    node.start_kubelet()

    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(f"one NodePrepareResources for {pod}, which succeeds", calls)
    devices = driver.devices_seen_by(pod)
    allocated = pod.allocated_device().name
    assert devices == [allocated], expected(f"the container of {pod} to have {allocated}, as allocated", devices)


@check(
    "CLEAN-008",
    "A pod deleted while the kubelet is down is unprepared when it is back",
    source=KUBELET,
    needs=STOPS,
    takes=14,
)
def test_pod_deleted_meanwhile(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    claim = driver.claim()
    pod = workloads.running_pod(claim=claim)
    node.stop_kubelet()
    pod.delete()
    prepared = driver.prepared_claims()
    assert prepared == [claim.name], expected(f"{claim} to be prepared, and no other", prepared)
    users = claim.reserved_for()
    assert users == [pod.name], expected(f"{claim} to be reserved for {pod} alone", users)

    node.start_kubelet()

    pod.wait_until_gone()
    prepared = driver.prepared_claims()
    assert prepared == [], expected("no claim to be prepared", prepared)
    claim.wait_until_released()


@check(
    "CLEAN-009",
    "A pod and its claim that vanish while the kubelet is down are unprepared when it is back",
    source=KUBELET,
    needs=STOPS,
    takes=70,
)
def test_pod_force_deleted_meanwhile(node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.template())
    node.stop_kubelet()
    pod.delete(force=True)
    pod.claims()[0].wait_until_gone()
    prepared = driver.prepared_claims()
    assert prepared == [pod.claims()[0].name], expected(f"the claim of {pod} to be prepared, and no other", prepared)

    node.start_kubelet()

    driver.wait_until_nothing_is_prepared(Deadline.RECONCILE)
