"""Device health on its way from the driver into pod status (KEP-4680)."""

from dra_conformance import Deadline, FakeDriver, Feature, KnownGap, Measure, Needs, Workloads, check, expected

KEP = "https://github.com/kubernetes/enhancements/issues/4680"
HEALTH = Needs(features=(Feature.DEVICE_HEALTH,))


@check(
    "HLTH-001",
    "Each change of a device's health shows in the status of its own pod, and of no other",
    source=KEP,
    needs=HEALTH,
    takes=8,
)
def test_each_change_shows(driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.watched_claim(device="dev-0"))
    neighbour = workloads.running_pod(claim=driver.watched_claim(device="dev-1"))
    pod.wait_for_health("dev-0", "Healthy")
    neighbour.wait_for_health("dev-1", "Healthy")

    for health in ("Unhealthy", "Unknown", "Healthy", "Unhealthy"):
        driver.set_health(health, "dev-0")

        pod.wait_for_health("dev-0", health)
        reported = driver.health_reports("dev-0")[-1]
        assert reported == health, expected(f"the driver's last report to have dev-0 as {health}", reported)
        shows = neighbour.device_health()
        assert list(shows.values()) == ["Healthy"], expected(f"the one device of {neighbour} to stay Healthy", shows)
        shows = pod.device_health()
        assert list(shows.values()) == [health], expected(f"the one device of {pod} to be {health}", shows)


@check(
    "HLTH-002", "After device health flaps quickly, pod status shows the last state", source=KEP, needs=HEALTH, takes=8
)
def test_flap_settles(driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.watched_claim(device="dev-0"))
    pod.wait_for_health("dev-0", "Healthy")

    # It ends on a state that it has not been in, so that a sighting of it cannot be from mid-flap.
    driver.flap("dev-0", ["Unknown", "Healthy"], times=20, ending="Unhealthy")

    pod.wait_for_health("dev-0", "Unhealthy")
    pod.keeps_health("dev-0", "Unhealthy", until=driver.next_health_report())
    count = driver.health_reports("dev-0").count("Unknown")
    assert count == 20, expected("20 reports with dev-0 as Unknown", count)


@check(
    "HLTH-003",
    "Device health turns Unknown when the driver stops reporting, and returns with the next report",
    source=KEP,
    needs=HEALTH,
    takes=38,
)
def test_silence_turns_unknown(driver: FakeDriver, workloads: Workloads, measure: Measure) -> None:
    pod = workloads.running_pod(claim=driver.watched_claim(device="dev-0"))
    pod.wait_for_health("dev-0", "Healthy")

    driver.silence_health()

    pod.wait_for_health("dev-0", "Unknown", Deadline.KUBELET_GRACE)
    silence = driver.seconds_since(driver.calls("HealthReport")[-1])
    measure("Unknown after", silence, "s")
    assert silence >= 30, expected("Unknown only after 30 s without a report", f"{silence:.1f} s")
    streams = driver.calls("NodeWatchResources")
    assert [stream.ended for stream in streams] == [None], expected(
        "one NodeWatchResources stream, still open", streams
    )

    driver.silence_health(False)

    pod.wait_for_health("dev-0", "Healthy")


@check("HLTH-004", "The kubelet reconnects a health stream that was dropped", source=KEP, needs=HEALTH, takes=10)
def test_dropped_stream_reconnects(driver: FakeDriver, workloads: Workloads) -> None:
    pod = workloads.running_pod(claim=driver.watched_claim(device="dev-0"))
    pod.wait_for_health("dev-0", "Healthy")

    driver.drop_health_stream()
    driver.set_health("Unhealthy", "dev-0")

    pod.wait_for_health("dev-0", "Unhealthy")
    streams = driver.calls("NodeWatchResources")
    assert [stream.error for stream in streams] == ["dropped the stream", None], expected(
        "the NodeWatchResources stream that was dropped, and one new one", streams
    )


@check(
    "HLTH-005",
    "Health shows for a claim made from a template",
    source=KEP,
    needs=HEALTH,
    wants="health-of-template-claims",
)
def test_template_claim(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    pod = workloads.running_pod(claims=[driver.watched_claim(device="dev-0"), driver.template(device="dev-1")])

    driver.set_health("Unhealthy", "dev-0", "dev-1")

    # Both changes came in one report and go into one status, so the first claim shows that the kubelet has acted.
    pod.wait_for_health("dev-0", "Unhealthy")
    with gap:
        health = pod.health_of("dev-1")
        assert health == "Unhealthy", expected(f"the status of {pod} to show dev-1 as Unhealthy", health)


@check(
    "HLTH-006",
    "Health shows for a claim that the pod calls by another name",
    source=KEP,
    needs=HEALTH,
    wants="health-of-renamed-claims",
)
def test_renamed_claim(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    pod = workloads.running_pod(
        claims=[driver.watched_claim(device="dev-0"), driver.claim(device="dev-1").called("gpu")]
    )

    driver.set_health("Unhealthy", "dev-0", "dev-1")

    pod.wait_for_health("dev-0", "Unhealthy")
    with gap:
        health = pod.health_of("dev-1")
        assert health == "Unhealthy", expected(f"the status of {pod} to show dev-1 as Unhealthy", health)


@check(
    "HLTH-018",
    "Health shows for a claim that the pod names directly",
    source=KEP,
    needs=HEALTH,
    wants="health-of-named-claims",
)
def test_named_claim(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    pod = workloads.running_pod(claims=[driver.watched_claim(device="dev-0"), driver.claim(device="dev-1")])

    driver.set_health("Unhealthy", "dev-0", "dev-1")

    pod.wait_for_health("dev-0", "Unhealthy")
    with gap:
        health = pod.health_of("dev-1")
        assert health == "Unhealthy", expected(f"the status of {pod} to show dev-1 as Unhealthy", health)
