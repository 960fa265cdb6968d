"""A driver, or a new instance of it, fails to register or does not serve what it has registered."""

from dra_conformance import Deadline, Drivers, FakeDriver, Workloads, check, expected, wait_for

PLUGIN_MANAGER = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/plugin/dra_plugin_manager.go"
FAILED_PREPARE = "FailedPrepareDynamicResources"


def wait_for_failed_get_info(driver: FakeDriver, times: int) -> None:
    wait_for(f"{times} calls of GetInfo", lambda: driver.calls("GetInfo"), lambda calls: len(calls) >= times)
    calls = driver.calls("GetInfo")
    assert not any(call.ok for call in calls), expected("every GetInfo to fail", calls)


@check("PREP-027", "A failing GetInfo is retried until the driver registers", source=PLUGIN_MANAGER, takes=10)
def test_get_info_fails(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(info_error="still probing")
    pod = workloads.pod(claim=driver.claim())
    wait_for_failed_get_info(driver, 2)
    pod.wait_for_event(FAILED_PREPARE, containing="is not registered")

    driver.mend_registration()

    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(f"one NodePrepareResources for {pod}, which succeeds", calls)


@check(
    "PREP-028",
    "The ResourceSlices of a driver whose endpoint does not listen are wiped, and it serves pods once it listens",
    source=PLUGIN_MANAGER,
    takes=45,
)
def test_nothing_listens(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(service="absent")
    slices = driver.slice_uids()
    pod = workloads.pod(claim=driver.claim())

    pod.wait_for_event(FAILED_PREPARE, containing="Unavailable")
    driver.wait_until_slices_replaced(slices, Deadline.KUBELET_GRACE)

    driver.mend_registration()

    pod.wait_until_running()


@check(
    "PREP-029",
    "A driver that registers and never answers fails only its own pods' prepare, and serves once it answers",
    source=PLUGIN_MANAGER,
    takes=30,
)
def test_never_answers(driver: FakeDriver, drivers: Drivers, workloads: Workloads) -> None:
    mute = drivers.start(service="mute")
    stuck = workloads.pod(claim=mute.claim())

    stuck.stays_pending(until=workloads.pod(claim=driver.claim()).start())
    stuck.wait_for_event(FAILED_PREPARE, containing="NodePrepareResources", deadline=Deadline.CALL_TIMEOUT)
    calls = mute.prepare_calls(stuck)
    assert calls == [], expected(f"no NodePrepareResources for {stuck} to reach the mute driver", calls)

    mute.mend_registration()

    stuck.wait_until_running()


@check(
    "PREP-030",
    "In a rolling update, the old instance serves on while the new one cannot register",
    source=PLUGIN_MANAGER,
    takes=10,
)
def test_new_instance_cannot_register(driver: FakeDriver, drivers: Drivers, workloads: Workloads) -> None:
    new = drivers.start_successor(driver, info_error="bad flag")
    wait_for_failed_get_info(new, 2)

    pod = workloads.running_pod(claim=driver.claim())

    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(f"one NodePrepareResources for {pod}, which succeeds", calls)
    calls = new.prepare_calls(pod)
    assert calls == [], expected(f"no NodePrepareResources for {pod} to reach the new instance", calls)


@check(
    "PREP-031",
    "In a rolling update, the old instance unprepares what the new one had prepared before it crashed",
    source=PLUGIN_MANAGER,
    takes=12,
)
def test_new_instance_crashes(driver: FakeDriver, drivers: Drivers, workloads: Workloads) -> None:
    new = drivers.start_successor(driver)
    pod = workloads.running_pod(claim=driver.claim())
    calls = driver.prepare_calls(pod)
    assert calls == [], expected(f"no NodePrepareResources for {pod} to reach the old instance", calls)
    calls = new.prepare_calls(pod)
    assert len(calls) == 1, expected("the new instance to get one NodePrepareResources", calls)

    # Its sockets stay behind, so it is still registered.
    new.stop(kill=True)
    pod.delete()

    pod.wait_until_gone()
    calls = driver.unprepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(
        f"one NodeUnprepareResources for {pod}, which succeeds", calls
    )


@check(
    "PREP-032",
    "In a rolling update, a new instance that fails every prepare gets every call until it is stopped",
    source=PLUGIN_MANAGER,
    takes=12,
)
def test_new_instance_fails_calls(driver: FakeDriver, drivers: Drivers, workloads: Workloads) -> None:
    new = drivers.start_successor(driver)
    new.fail_prepare("bad release")
    pod = workloads.pod(claim=driver.claim())
    pod.wait_for_event(FAILED_PREPARE, containing="bad release")

    pod.stays_pending(until=new.retries(pod, 2))
    calls = driver.prepare_calls(pod)
    assert calls == [], expected(f"no NodePrepareResources for {pod} to reach the old instance", calls)

    new.stop()

    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(f"one NodePrepareResources for {pod}, which succeeds", calls)
