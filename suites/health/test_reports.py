"""What a health report may carry, which service carries it, and how long it is believed (KEP-4680)."""

from dra_conformance import (
    Deadline,
    Drivers,
    FakeDriver,
    Feature,
    KnownGap,
    Measure,
    Needs,
    Workloads,
    check,
    expected,
)

KEP = "https://github.com/kubernetes/enhancements/issues/4680"
LONGEST_MESSAGE = 1024


@check(
    "HLTH-019",
    "Health comes over the v1 service where the driver has it, and over v1alpha1 where it has not",
    source=KEP,
    needs=Needs(features=(Feature.HEALTH_V1,)),
    takes=7,
)
def test_service_versions(drivers: Drivers, workloads: Workloads) -> None:
    for served, chosen in ((["v1alpha1", "v1"], "v1"), (["v1alpha1"], "v1alpha1")):
        driver = drivers.start(health_versions=served)
        pod = workloads.running_pod(claim=driver.watched_claim(device="dev-0"))

        driver.set_health("Unhealthy", "dev-0", message="link down")

        pod.wait_for_health("dev-0", "Unhealthy")
        pod.wait_for_health_message("dev-0", "link down")
        versions = [stream.api_version for stream in driver.calls("NodeWatchResources")]
        assert versions == [chosen], expected(f"one NodeWatchResources stream, over {chosen}", versions)


@check(
    "HLTH-020",
    "The driver's message shows in pod status, follows each change, and is cut at 1024 bytes",
    source=KEP,
    needs=Needs(features=(Feature.HEALTH_MESSAGE,)),
    takes=6,
)
def test_message(driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.watched_claim(device="dev-0"))
    too_long = "x" * (LONGEST_MESSAGE + 1)

    for sent, shown in (("ECC error", "ECC error"), (too_long, f"{too_long[: LONGEST_MESSAGE - 3]}..."), ("", "")):
        driver.set_health("Unhealthy", "dev-0", message=sent)

        pod.wait_for_health_message("dev-0", shown)
        health = pod.health_of("dev-0")
        assert health == "Unhealthy", expected(f"the status of {pod} to show dev-0 as Unhealthy", health)


@check(
    "HLTH-021",
    "A device's own time-out takes the place of the kubelet's 30 s",
    source=KEP,
    needs=Needs(features=(Feature.HEALTH_TIMEOUT,)),
    takes=14,
)
def test_own_timeout(drivers: Drivers, workloads: Workloads, measure: Measure) -> None:
    driver = drivers.start_with_health_timeout(8)
    pod = workloads.running_pod(claims=[driver.watched_claim(device=device) for device in driver.devices])
    pod.wait_for_health("dev-0", "Healthy")

    driver.silence_health()

    pod.wait_for_health("dev-0", "Unknown", Deadline.KUBELET_GRACE)
    # One report told of both, so with the same time-out they would have turned in the same status.
    health = pod.health_of("dev-1")
    assert health == "Healthy", expected(f"the status of {pod} to show dev-1 as Healthy", health)
    silence = driver.seconds_since(driver.calls("HealthReport")[-1])
    measure("Unknown after", silence, "s")
    assert silence >= 8, expected("Unknown only after 8 s without a report", f"{silence:.1f} s")


@check(
    "HLTH-022",
    "A stock kubelet shows Unknown when a report expires, and does not wait for the pod's resync",
    source=KEP,
    needs=Needs(features=(Feature.DEVICE_HEALTH,), stock_sync=True),
    wants="health-outlives-its-report",
    takes=40,
)
def test_expiry_is_pushed(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    witness, pod = (workloads.running_pod(claim=driver.watched_claim(device=device)) for device in driver.devices)
    # This change is the pod's last sync, so its next resync is at least 30 s later than the report's expiry.
    driver.set_health("Unhealthy", "dev-0", "dev-1")
    witness.wait_for_health("dev-0", "Unhealthy")
    pod.wait_for_health("dev-1", "Unhealthy")

    driver.silence_health()

    witness.wait_for_health("dev-0", "Unknown", Deadline.KUBELET_GRACE, prompting=True)
    workloads.running_pod()
    with gap:
        health = pod.health_of("dev-1")
        assert health == "Unknown", expected(f"the status of {pod} to show dev-1 as Unknown", health)
