"""Two instances of one driver run side by side, and each has a health stream."""

from dra_conformance import Drivers, FakeDriver, Feature, KnownGap, Needs, Pod, Workloads, check, wait_for

ISSUE = "https://github.com/kubernetes/kubernetes/issues/140818"
HEALTH = Needs(features=(Feature.DEVICE_HEALTH,))
GAP = "health-from-the-old-instance"


def take_over(old: FakeDriver, drivers: Drivers, workloads: Workloads) -> Pod:
    """The old instance holds dev-0 Healthy. A new one finds it Unhealthy, and then both are silent."""
    pod = workloads.running_pod(claim=old.watched_claim(device="dev-0"))
    pod.wait_for_health("dev-0", "Healthy")
    old.silence_health()
    new = drivers.start_successor(old)
    new.set_health("Unhealthy", "dev-0")
    pod.wait_for_health("dev-0", "Unhealthy")
    # Otherwise its next report would mend what the old one does, and the outcome would be down to timing.
    new.silence_health()
    return pod


def keeps_the_new_report(pod: Pod, workloads: Workloads, gap: KnownGap) -> None:
    # A later pod's start gives the kubelet time to hear from the old instance, but can overtake this pod's status.
    workloads.running_pod()
    fresh_status = pod.next_status()
    with gap:
        pod.keeps_health("dev-0", "Unhealthy", until=fresh_status)


@check(
    "HLTH-023",
    "In a rolling update, the old instance's health report does not overwrite the new one's",
    source=ISSUE,
    needs=HEALTH,
    wants=GAP,
    takes=9,
)
def test_old_instance_reports(driver: FakeDriver, drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    pod = take_over(driver, drivers, workloads)
    report = driver.next_health_report()

    driver.set_health("Healthy", "dev-0", message="stale")
    driver.silence_health(False)

    wait_for(
        "the old instance to report, unless the kubelet has stopped listening to it",
        lambda: report.fired() or all(stream.ended for stream in driver.calls("NodeWatchResources")),
    )
    keeps_the_new_report(pod, workloads, gap)


@check(
    "HLTH-024",
    "In a rolling update, the old instance's exit does not clear the new one's health report",
    source=ISSUE,
    needs=HEALTH,
    wants=GAP,
    takes=9,
)
def test_old_instance_exits(driver: FakeDriver, drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    pod = take_over(driver, drivers, workloads)

    driver.stop()

    keeps_the_new_report(pod, workloads, gap)
