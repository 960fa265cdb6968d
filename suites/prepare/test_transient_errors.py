"""Prepare goes wrong for a while, and the pod starts once it stops going wrong."""

from dra_conformance import Deadline, Drivers, FakeDriver, Measure, Workloads, check, expected, wait_for

KUBELET = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/manager.go"
PLUGIN = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/plugin/dra_plugin.go"
FAILED_PREPARE = "FailedPrepareDynamicResources"
GRPC_ERRORS = (
    *("CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS"),
    *("PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE"),
    *("UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"),
)


@check("PREP-001", "A pod starts once a transient NodePrepareResources error clears", source=KUBELET, takes=9)
def test_transient_error_clears(driver: FakeDriver, workloads: Workloads) -> None:
    driver.fail_prepare("firmware busy", times=2)

    pod = workloads.pod(claim=driver.claim())

    pod.wait_for_event(FAILED_PREPARE, containing="firmware busy")
    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [False, False, True], expected(
        "NodePrepareResources to fail twice, and then to succeed", calls
    )
    device = pod.env()["FAKE_DEVICE"]
    allocated = pod.allocated_device().name
    assert device == allocated, expected(f"FAKE_DEVICE to be {allocated}, as allocated", device)


@check("PREP-002", "A pod starts once a gRPC error clears, whatever its code", source=KUBELET, takes=30)
def test_grpc_error_clears(driver: FakeDriver, workloads: Workloads) -> None:
    fault = driver.inject("grpc-error", code="INVALID_ARGUMENT", message="bus reset")
    pod = workloads.pod(claim=driver.claim())
    pod.wait_for_event(FAILED_PREPARE, containing="InvalidArgument desc = bus reset")

    def last_error() -> str:
        pod.prompt_kubelet()
        return next((call.error for call in reversed(driver.prepare_calls(pod)) if call.error), "")

    # Each code that arrives shows that the kubelet did not give up at the one before.
    for code in GRPC_ERRORS:
        earlier, fault = fault, driver.inject("grpc-error", code=code, message="bus reset")
        driver.lift(earlier)
        wait_for(f"NodePrepareResources to be retried, and get {code}", last_error, f"{code}: bus reset".__eq__)
    driver.lift(fault)

    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [False] * (len(calls) - 1) + [True], expected(
        "NodePrepareResources to fail until the error clears, and then to succeed", calls
    )


@check(
    "PREP-007", "A NodePrepareResources call that hangs times out after 45 s and is retried", source=PLUGIN, takes=52
)
def test_hang_times_out(driver: FakeDriver, workloads: Workloads, measure: Measure) -> None:
    driver.inject("hang", times=1)

    pod = workloads.pod(claim=driver.claim())

    pod.wait_for_event(FAILED_PREPARE, containing="DeadlineExceeded", deadline=Deadline.CALL_TIMEOUT)
    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [False, True], expected(
        "NodePrepareResources to fail once, and then to succeed", calls
    )
    measure("the kubelet waited", calls[0].seconds, "s")
    assert calls[0].time_allowed is not None, "The kubelet's NodePrepareResources had no deadline."
    assert 35 < calls[0].time_allowed <= 45.5, expected(
        "NodePrepareResources to have a deadline of about 45 s", f"{calls[0].time_allowed:.1f} s"
    )


@check("PREP-008", "A reply that leaves out a claim is a failure, and is retried", source=KUBELET, takes=7)
def test_claim_missing_from_reply(driver: FakeDriver, workloads: Workloads) -> None:
    driver.inject("omit-claim", times=1)

    pod = workloads.pod(claim=driver.claim())

    pod.wait_for_event(FAILED_PREPARE, containing="skipped 1 ResourceClaims")
    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [False, True], expected(
        "NodePrepareResources to fail once, and then to succeed", calls
    )


@check("PREP-009", "A reply with a claim that was not asked for is a failure, and is retried", source=KUBELET, takes=7)
def test_extra_claim_in_reply(driver: FakeDriver, workloads: Workloads) -> None:
    driver.inject("extra-claim", times=1)

    pod = workloads.pod(claim=driver.claim())

    pod.wait_for_event(FAILED_PREPARE, containing="unknown claim UID")
    # Not by status: if the kubelet read the real claim before the extra one, the fault of PREP-020 freezes it.
    pod.wait_until_container_answers()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [False, True], expected(
        "NodePrepareResources to fail once, and then to succeed", calls
    )


@check("PREP-010", "NodePrepareResources is retried after the driver crashes during the call", source=KUBELET, takes=8)
def test_crash_in_mid_call(driver: FakeDriver, workloads: Workloads) -> None:
    driver.inject("crash", times=1)

    pod = workloads.pod(claim=driver.claim())

    pod.wait_for_event(FAILED_PREPARE, containing="rpc error")
    driver.wait_until_exited()
    phase = pod.phase()
    assert phase == "Pending", expected(f"{pod} to be Pending", phase)

    driver.start()

    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ended is not None for call in calls] == [False, True], expected(
        "one NodePrepareResources without an answer, and then one with", calls
    )
    device = pod.env()["FAKE_DEVICE"]
    allocated = pod.allocated_device().name
    assert device == allocated, expected(f"FAKE_DEVICE to be {allocated}, as allocated", device)


@check("PREP-011", "A pod waits for a driver that has not registered yet", source=KUBELET, takes=7)
def test_driver_registers_late(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(registered=False)

    pod = workloads.pod(claim=driver.claim())

    pod.wait_for_event(FAILED_PREPARE, containing=f"{driver.name} is not registered")
    phase = pod.phase()
    assert phase == "Pending", expected(f"{pod} to be Pending", phase)
    calls = driver.prepare_calls(pod)
    assert calls == [], expected(f"no NodePrepareResources for {pod}", calls)

    driver.register()

    pod.wait_until_running()
    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected(f"one NodePrepareResources for {pod}, which succeeds", calls)


@check(
    "PREP-017", "The kubelet waits for a slow NodePrepareResources call, and does not repeat it", source=PLUGIN, takes=9
)
def test_slow_prepare(driver: FakeDriver, workloads: Workloads) -> None:
    driver.inject("delay", seconds=4)

    pod = workloads.running_pod(claim=driver.claim())

    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [True], expected("one NodePrepareResources, which succeeds", calls)
    assert calls[0].seconds >= 4, expected(
        "the kubelet to wait the 4 s that the call takes", f"{calls[0].seconds:.1f} s"
    )


@check(
    "PREP-018",
    "A driver that serves only v1beta1 gets the same retries and NodeUnprepareResources calls",
    source=PLUGIN,
    takes=8,
)
def test_v1beta1_driver(drivers: Drivers, workloads: Workloads) -> None:
    driver = drivers.start(api_versions=["v1beta1"])
    driver.fail_prepare("firmware busy", times=1)

    pod = workloads.running_pod(claim=driver.claim())
    pod.delete()

    pod.wait_until_gone()
    tried = [(call.api_version, call.ok) for call in driver.prepare_calls(pod)]
    assert tried == [("v1beta1", False), ("v1beta1", True)], expected(
        "NodePrepareResources over v1beta1 to fail once, and then to succeed",
        [f"{version} {'succeeded' if ok else 'failed'}" for version, ok in tried],
    )
    tried = [(call.api_version, call.ok) for call in driver.unprepare_calls(pod)]
    assert tried == [("v1beta1", True)], expected(
        "one NodeUnprepareResources over v1beta1, which succeeds",
        [f"{version} {'succeeded' if ok else 'failed'}" for version, ok in tried],
    )
