"""The fixtures. Each is a view of the check's context; the work is in the packages that they name."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import pytest

from dra_conformance.catalogue.checks import declared_on
from dra_conformance.catalogue.needs import Needs
from dra_conformance.errors import HarnessError
from dra_conformance.plugin.clean_up import clean_up
from dra_conformance.plugin.record import Measure, record_of
from dra_conformance.plugin.worker_config import INTERRUPTED, WORKER_CONFIG

if TYPE_CHECKING:
    from dra_conformance import Cluster, DevicePlugin, Drivers, FakeDriver, KnownGap, Node, Subject, Workloads
    from dra_conformance.explore.demos import Demos
    from dra_conformance.explore.soak import Soak
    from dra_conformance.explore.sweeps import Sweeps
    from dra_conformance.plugin.allocator import Allocator
    from dra_conformance.plugin.context import CheckContext
    from dra_conformance.plugin.exploration import Chaos
    from dra_conformance.plugin.shared_discovery import Outcome
    from dra_conformance.rights.confinement import Confinement
    from dra_conformance.rights.use import RightsInUse

_DISCOVERED: pytest.StashKey[Outcome] = pytest.StashKey()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    try:
        return (yield)
    except KeyboardInterrupt:
        item.config.stash[INTERRUPTED] = True
        raise


@pytest.fixture
def dra_context(request: pytest.FixtureRequest) -> Iterator[CheckContext]:
    """Leases a cluster that meets the check's needs, and cleans up after the check. For the other fixtures only."""
    from dra_conformance.cluster import backends
    from dra_conformance.plugin import go_results, timeline
    from dra_conformance.plugin.context import CheckContext
    from dra_conformance.waiting.deadlines import allow_for_stock_resync, set_timeout_scale

    run, record, declared = request.config.stash[WORKER_CONFIG], record_of(request.node), declared_on(request.function)
    needs, profile = declared.needs if declared else Needs(), None
    set_timeout_scale(run.options.timeout_scale)
    allow_for_stock_resync(run.options.stock)
    if "subject" in request.fixturenames:
        from dra_conformance.plugin import shared_discovery

        needs, profile = needs.for_driver(stock=run.options.stock), run.profile()
        try:
            request.node.stash[_DISCOVERED] = shared_discovery.admit(declared, run)
        finally:
            record.start_clock()
    with (
        run.lease(needs, declared.after if declared else ()) as lease,
        closing(backends.attach(lease.handle, needs)) as cluster,
    ):
        name = declared.id if declared else "test"
        context = record.context = CheckContext(cluster, name, run.run_id, lasting=lease.lasting)
        context.requires, record.coverage = declared.requires if declared else (), context.coverage
        record.start_clock()
        context.open(profile)
        yield context
        interrupted = request.config.stash.get(INTERRUPTED, False)
        if not interrupted:
            record.timeline, record.bookings = timeline.draw(context), timeline.bookings(context)
        # A driver that has failed may be in any state, so the next check gets a new cluster and driver.
        spoilt = context.subject and (record.went_wrong or context.subject.disruptions.spoilt)
        try:
            if (spoilt or interrupted or record.cut_short) and not lease.lasting:
                context.abandon()
            else:
                with closing(context):
                    lease.reusable = clean_up(context, record) and cluster.reusable and not needs.new_cluster
        finally:
            record.context = None
            if context.subject and not interrupted:
                record.races = go_results.take(context.subject, run.coverage_folder)
                # A cluster that has died is the check's error already.
                with suppress(HarnessError):
                    record.requests = context.subject.aftermath.allowed_requests()
                    record.refused_writes = context.subject.aftermath.refused_writes()


@pytest.fixture
def cluster(dra_context: CheckContext) -> Cluster:
    """A real cluster that meets the check's needs."""
    return dra_context.cluster


@pytest.fixture
def node(dra_context: CheckContext) -> Node:
    """The cluster's first node."""
    return dra_context.cluster.nodes[0]


@pytest.fixture
def workloads(dra_context: CheckContext) -> Workloads:
    """Makes pods and controllers in the check's own namespace."""
    return dra_context.workloads


@pytest.fixture
def drivers(dra_context: CheckContext) -> Drivers:
    """Starts fake drivers, for checks that want several or an unusual one."""
    return dra_context.drivers


@pytest.fixture
def driver(dra_context: CheckContext) -> FakeDriver:
    """A registered fake DRA driver with the devices dev-0 and dev-1."""
    return dra_context.drivers.start()


@pytest.fixture
def fake_driver(dra_context: CheckContext) -> FakeDriver:
    """The same as `driver`, by a name that cannot be taken for the driver under test."""
    return dra_context.drivers.start()


@pytest.fixture
def device_plugin(dra_context: CheckContext) -> DevicePlugin:
    """A registered fake classic device plugin."""
    return dra_context.drivers.start_device_plugin()


@pytest.fixture
def subject(request: pytest.FixtureRequest, dra_context: CheckContext) -> Subject:
    """The driver under test, running: the one that --dra-driver names, or else the fake driver."""
    outcome = request.node.stash[_DISCOVERED]
    dra_context.kinds = outcome.kinds
    return dra_context.start_subject(request.config.stash[WORKER_CONFIG].profile(), outcome.discovered)


@pytest.fixture
def dra_chaos(
    request: pytest.FixtureRequest, dra_context: CheckContext, subject: Subject, dra_say: Callable[[str], None]
) -> Chaos:
    """The run's random sequence, for the driver under test. For the chaos suite only."""
    from dra_conformance.plugin.exploration import Chaos

    return Chaos(dra_context, request.config.stash[WORKER_CONFIG], Measure(record_of(request.node)), dra_say)


@pytest.fixture
def dra_allocator(
    request: pytest.FixtureRequest, dra_context: CheckContext, dra_say: Callable[[str], None]
) -> Allocator:
    """Has the scheduler play the run's worlds. For the allocation suite only."""
    from dra_conformance.plugin.allocator import Allocator

    declared, run = declared_on(request.function), request.config.stash[WORKER_CONFIG]
    return Allocator(declared.id if declared else "", dra_context, run, record_of(request.node), dra_say)


@pytest.fixture
def dra_say(capsys: pytest.CaptureFixture[str]) -> Callable[[str], None]:
    """Tells the user something at once. For the other fixtures only."""

    def say(news: str) -> None:
        with capsys.disabled():
            print(news, file=sys.stderr, flush=True)

    return say


@pytest.fixture
def dra_part() -> tuple[int, int]:
    """Which of how many parts of a sweep this is, from 0."""
    return 0, 1


@pytest.fixture
def dra_sweep(
    request: pytest.FixtureRequest, dra_context: CheckContext, subject: Subject, dra_part: tuple[int, int]
) -> Sweeps:
    """Plays the cases of a sweep on the driver under test. For the conformance suite only."""
    from dra_conformance.explore.hardware_sweeps import Consent
    from dra_conformance.explore.player import Player
    from dra_conformance.explore.sweep import Sweep
    from dra_conformance.explore.sweeps import Sweeps

    options, record = request.config.stash[WORKER_CONFIG].options, record_of(request.node)
    exit_first = request.config.getoption("maxfail") == 1

    def start(on: Subject, prefix: str) -> tuple[Player, Sweep]:
        player = Player(on, dra_context.workloads, record.note)
        return player, Sweep(
            on,
            player,
            record,
            only_case=options.case,
            slow=options.slow,
            part=dra_part,
            exit_first=exit_first,
            prefix=prefix,
        )

    if request.config.stash[WORKER_CONFIG].was_named(declared_on(request.function)):
        return Sweeps(subject, start, Consent.GIVEN)
    has_no_hardware = options.starts_clusters and not options.host_devices
    return Sweeps(subject, start, Consent.FOR_STAND_INS if has_no_hardware else Consent.WITHHELD)


@pytest.fixture
def dra_note(request: pytest.FixtureRequest) -> Callable[[str], None]:
    """Adds a note to the check's result. For the conformance suite only."""
    return record_of(request.node).note


@pytest.fixture
def dra_demos(request: pytest.FixtureRequest, dra_context: CheckContext, subject: Subject) -> Demos:
    """Runs the profile's demos on the driver under test. For the conformance suite only."""
    from dra_conformance.explore.demos import Demos

    case, exit_first = request.config.stash[WORKER_CONFIG].options.case, request.config.getoption("maxfail") == 1
    of_check = (dra_context.workloads, record_of(request.node), dra_context.kinds, dra_context.turn_to)
    return Demos(subject, *of_check, only_case=case, exit_first=exit_first)


@pytest.fixture
def dra_soak(request: pytest.FixtureRequest, subject: Subject) -> Soak:
    """For the conformance suite only."""
    from dra_conformance.explore.soak import Soak

    record = record_of(request.node)
    return Soak(subject, Measure(record), record, slow=request.config.stash[WORKER_CONFIG].options.slow)


@pytest.fixture
def dra_rights(request: pytest.FixtureRequest, dra_context: CheckContext, subject: Subject) -> RightsInUse:
    """Holds the driver's rights and tokens against its requests. For the conformance suite only."""
    from dra_conformance.rights.use import RightsInUse

    return RightsInUse(subject, record_of(request.node), dra_context.kinds, dra_context.turn_to)


@pytest.fixture
def dra_confinement(dra_context: CheckContext, subject: Subject) -> Confinement:
    """Tries foreign writes as the kubelet plugin's service account. For the conformance suite only."""
    from dra_conformance.rights.confinement import Confinement

    return Confinement(subject, dra_context.workloads)


@pytest.fixture
def measure(request: pytest.FixtureRequest) -> Measure:
    """Puts a figure into the report."""
    return Measure(record_of(request.node))


@pytest.fixture
def gap(request: pytest.FixtureRequest, dra_context: CheckContext) -> KnownGap:
    """The known gap that the check's `wants` names."""
    from dra_conformance.cluster import versions
    from dra_conformance.plugin.gaps import KnownGap

    declared = declared_on(request.function)
    if not (declared and declared.wants and (known := versions.gap_of(declared))):
        raise HarnessError(
            f"The gap fixture needs @check(wants=...) with a Gap, or one of {', '.join(versions.gaps())}."
        )
    expected = {declared.id, declared.wants} & set(request.config.stash[WORKER_CONFIG].options.expect_closed)
    return KnownGap(known, dra_context.cluster.handle, record_of(request.node), expect_closed=bool(expected))
