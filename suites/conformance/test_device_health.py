"""For drivers that report health."""

from dra_conformance import Deadline, Needs, Subject, check, sources, wait_for

LISTENS = Needs(touches_driver=True)
PUBLISHED = ("INV-001",)


@check(
    "DEV-001",
    "A health report lists all of its devices",
    level="should",
    source=sources.HEALTH_PROTO,
    hint="Send the full list in every report, under the pool and device names of the slices.",
    needs=LISTENS,
    after=(*PUBLISHED, "DEV-002"),
    takes=2,
)
def test_full_list(subject: Subject) -> None:
    published = subject.published()

    first = subject.health_reports(1)[0]

    assert published - set(first.states) == set(), "The health report leaves out published devices"


@check(
    "DEV-002",
    "It repeats its health before the kubelet's time-out",
    source=sources.KUBELET_HEALTH,
    hint="Send a report at least every 30 s, changed or not. The kubelet turns older health into Unknown.",
    needs=LISTENS,
    after=PUBLISHED,
    takes=12,
)
def test_refresh(subject: Subject) -> None:
    first, second = subject.health_reports(2)

    assert second.at - first.at <= first.timeout + 1, f"Health was not repeated within {first.timeout} s"


@check(
    "DEV-003",
    "It advertises the health service that it serves",
    source=sources.KUBELET_PLUGIN_MANAGER,
    hint="Add the service's name to supported_versions. From 1.37 the kubelet watches health only if it is there.",
    needs=LISTENS,
    after=("REG-001",),
    takes=2,
)
def test_advertised(subject: Subject) -> None:
    served = subject.health_service()

    assert served in subject.registration.supported_versions, f"It serves {served}, and does not list it"


@check(
    "DEV-004",
    "A broken device is marked, and the mark clears when it heals",
    level="should",
    source=sources.KEP_5055,
    hint="Report it unhealthy, taint it or withdraw it, and undo that on recovery without needing a restart.",
    needs=LISTENS,
    after=("LIFE-001",),
    takes=3,
)
def test_break_and_heal(subject: Subject) -> None:
    subject.offers(subject.profile.hooks.break_device, "the profile has no hooks to break and heal a device")
    # Holding it keeps others' pods off it, and has the profile's selector choose it.
    device = min(subject.held_claim().device_names)
    usual = subject.marks_on(device)

    with subject.broken_device(device[1]):
        wait_for(f"{device[1]} to be marked", lambda: subject.marks_on(device) - usual, deadline=Deadline.DRIVER_START)

    wait_for("the mark to clear", lambda: subject.marks_on(device), usual.__ge__, Deadline.DRIVER_START)
