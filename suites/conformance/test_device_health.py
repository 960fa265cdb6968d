"""For drivers that report health, or taint devices."""

from contextlib import ExitStack, suppress

from dra_conformance import (
    ConformanceFeature,
    Deadline,
    DiscoveryStep,
    DriverFeature,
    Needs,
    Subject,
    WaitTimeout,
    check,
    hinting,
    passing_of,
    shown,
    sources,
    wait_for,
    with_pools,
)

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
    feature=ConformanceFeature.DEVICE_HEALTH,
    after=PUBLISHED,
    takes=2,
    quick=True,
)
def test_full_list(subject: Subject) -> None:
    published = subject.published()

    first = subject.health.first_report()

    missing = sorted(published - set(first.states))
    assert not missing, f"The health report leaves out {len(missing)} published devices: {with_pools(missing[:10])}"


@check(
    "DEV-002",
    "NodeWatchResources repeats its report before the kubelet's time-out",
    level="should",
    source=sources.HEALTH_EXPIRES,
    hint="Send a report at least every 30 s, changed or not. The kubelet turns older health into Unknown.",
    needs=LISTENS,
    requires=HEALTH,
    feature=ConformanceFeature.DEVICE_HEALTH,
    after=PUBLISHED,
    takes=36,
)
def test_refresh(subject: Subject) -> None:
    silence = subject.health.first_silence()

    assert not silence, f"NodeWatchResources stops sending reports, so the kubelet turns health Unknown: {silence}"


@check(
    "DEV-003",
    "The driver lists the health service that it serves, and serves each that it lists",
    level="should",
    source=sources.HEALTH_SERVICE_IS_LISTED,
    hint="Name in supported_versions just the health services that are served. From 1.37 the kubelet watches health "
    "only if it is named there.",
    needs=LISTENS,
    requires=HEALTH,
    feature=ConformanceFeature.DEVICE_HEALTH,
    after=("REG-001",),
    takes=2,
    step=DiscoveryStep.WATCH_HEALTH,
    quick=True,
)
def test_advertised(subject: Subject) -> None:
    listed, served = subject.health.listed(), subject.health.served()

    assert listed, f"It serves {', '.join(served)}, and does not list it"
    assert set(listed) <= set(served), f"It lists {', '.join(sorted(set(listed) - set(served)))}, and does not serve it"


@check(
    "DEV-004",
    "A broken device is reported as unhealthy, tainted or withdrawn, until it heals",
    level="should",
    source=sources.HEALTH_MARK_CLEARS,
    hint="Report it unhealthy, taint it or withdraw it, and undo that on recovery without needing a restart.",
    needs=LISTENS,
    requires=(DriverFeature.BREAK_HOOKS,),
    feature=ConformanceFeature.DEVICE_HEALTH,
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
        wait_for(
            f"{device[1]} to be reported unhealthy, tainted or withdrawn", new_marks, deadline=Deadline.DRIVER_START
        )

    with hinting("Go on watching a broken device, and report it as healthy when it recovers, without a restart."):
        wait_for(
            f"{device[1]} to be reported as before it broke", new_marks, lambda marks: not marks, Deadline.DRIVER_START
        )


@check(
    "DEV-005",
    "NodeWatchResources repeats each device's health before that device's time-out",
    level="should",
    source=sources.HEALTH_EXPIRES,
    hint="A report may cover a part of the devices, but the kubelet ages each by itself. Repeat the quiet ones too.",
    needs=LISTENS,
    requires=HEALTH,
    feature=ConformanceFeature.DEVICE_HEALTH,
    after=("DEV-002",),
    takes=36,
)
def test_refresh_of_each_device(subject: Subject) -> None:
    overdue = subject.health.overdue_devices()

    assert not overdue, f"The health of {len(overdue)} devices was not repeated in time: {', '.join(overdue[:10])}"


@check(
    "DEV-006",
    "A taint keeps its timeAdded when its ResourceSlice is written again",
    level="should",
    source=sources.TAINT_KEEPS_ITS_TIME,
    hint="Copy timeAdded from the slice that you replace. A toleration's seconds count from it, so a pod whose "
    "device is broken would never be evicted.",
    needs=LISTENS,
    requires=(DriverFeature.NODE_LOCAL_SLICES,),
    feature=ConformanceFeature.DEVICE_TAINTS,
    after=("LIFE-001", "DEV-004"),
    takes=8,
)
def test_taint_keeps_its_time(subject: Subject) -> None:
    with ExitStack() as breakage:
        if not subject.has(DriverFeature.DEVICE_TAINTS):
            has_hooks = subject.has(DriverFeature.BREAK_HOOKS)
            subject.profile_offers(
                has_hooks, "the profile has no `hooks.breakDevice`, and no device is tainted without it"
            )
            device = min(subject.held_claim().device_names)
            breakage.enter_context(subject.disruptions.broken_device(device[1]))
            wait_for(
                f"{device[1]} to be reported unhealthy, tainted or withdrawn",
                lambda: subject.health.marks_on(device),
                deadline=Deadline.DRIVER_START,
            )
        # The times are in whole seconds.
        wait_for("a later second", passing_of(Deadline.SETTLE.seconds).fired)
        before = subject.slices().taint_times()
        subject.offers(before, "the driver does not taint a broken device")

        versions = subject.slices().tainted_versions()
        subject.inventory.outdate()
        subject.restart(kill=True)
        subject.inventory.wait_for_update(Deadline.DRIVER_START)

        subject.require(not subject.inventory.is_outdated(), "the driver does not write a slice that is out of date")
        # A driver may publish first, and find the device broken a moment later.
        with suppress(WaitTimeout):
            wait_for(
                "the taints to return",
                lambda: before.keys() - subject.slices().taint_times().keys(),
                lambda missing: not missing,
                Deadline.DRIVER_REACTION,
            )
        after = subject.slices().taint_times()
        with hinting("Find the broken devices again at start, or keep the taints of the slice that you replace."):
            assert before.keys() & after.keys(), f"The ResourceSlices have lost the taints {shown(list(before)[:10])}"
        subject.require(
            versions - subject.slices().tainted_versions(), "the driver wrote no ResourceSlice that has a taint"
        )
        moved = [
            f"{taint}: {shown(time)}, then {shown(after[taint])}"
            for taint, time in before.items()
            if after.get(taint, time) != time
        ]
        assert not moved, f"timeAdded has changed for {'; '.join(moved[:10])}"
