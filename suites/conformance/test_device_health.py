"""For drivers that report health."""

from dra_conformance import Deadline, DriverFeature, Needs, Subject, check, sources, wait_for

LISTENS = Needs(touches_driver=True)
HEALTH = (DriverFeature.HEALTH,)
PUBLISHED = ("INV-001",)


@check(
    "DEV-001",
    "The first report of NodeWatchResources lists every published device",
    level="should",
    source=sources.HEALTH_LIST_IS_COMPLETE,
    hint="Send the full list as soon as a stream opens, under the pool and device names of the slices.",
    needs=LISTENS,
    requires=HEALTH,
    after=PUBLISHED,
    takes=2,
)
def test_full_list(subject: Subject) -> None:
    published = subject.published()

    first = subject.health.reports(1)[0]

    missing = sorted(published - set(first.states))
    assert not missing, f"The health report leaves out {len(missing)} published devices: {missing[:10]}"


@check(
    "DEV-002",
    "NodeWatchResources repeats its report before the kubelet's time-out",
    level="should",
    source=sources.HEALTH_EXPIRES,
    hint="Send a report at least every 30 s, changed or not. The kubelet turns older health into Unknown.",
    needs=LISTENS,
    requires=HEALTH,
    after=PUBLISHED,
    takes=12,
)
def test_refresh(subject: Subject) -> None:
    first, second = subject.health.reports(2)

    late = second.at - first.at > first.timeout + Deadline.SETTLE.seconds
    assert not late, f"Health was not repeated within {first.timeout} s"


@check(
    "DEV-003",
    "The driver lists the health service that it serves, and serves each that it lists",
    level="should",
    source=sources.HEALTH_SERVICE_IS_LISTED,
    hint="Name in supported_versions just the health services that are served. From 1.37 the kubelet watches health "
    "only if it is named there.",
    needs=LISTENS,
    requires=HEALTH,
    after=("REG-001",),
    takes=2,
)
def test_advertised(subject: Subject) -> None:
    listed, served = subject.health.listed(), subject.health.served()

    assert listed, f"It serves {', '.join(served)}, and does not list it"
    assert set(listed) <= set(served), f"It lists {', '.join(sorted(set(listed) - set(served)))}, and does not serve it"


@check(
    "DEV-004",
    "A broken device is marked, and the mark clears when it heals",
    level="should",
    source=sources.HEALTH_MARK_CLEARS,
    hint="Report it unhealthy, taint it or withdraw it, and undo that on recovery without needing a restart.",
    needs=LISTENS,
    requires=(DriverFeature.BREAK_HOOKS,),
    after=("LIFE-001",),
    takes=3,
)
def test_break_and_heal(subject: Subject) -> None:
    # Holding it keeps others' pods off it, and has the profile's selector choose it.
    device = min(subject.held_claim().device_names)
    usual = subject.health.marks_on(device)

    def new_marks() -> set[str]:
        return subject.health.marks_on(device) - usual

    with subject.disruptions.broken_device(device[1]):
        wait_for(f"{device[1]} to be marked", new_marks, deadline=Deadline.DRIVER_START)

    wait_for("the mark to clear", new_marks, lambda marks: not marks, Deadline.DRIVER_START)
