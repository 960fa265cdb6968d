"""The fixtures. Each is a view of the check's scene; the work is in the packages that they name."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import msgspec
import pytest

from dra_conformance.checks import declared_on
from dra_conformance.cluster.needs import Needs
from dra_conformance.errors import HarnessError
from dra_conformance.plugin.link import INTERRUPTED, LINK
from dra_conformance.plugin.record import Measure, record_of
from dra_conformance.skips import CannotApply, SkipKind

if TYPE_CHECKING:
    from dra_conformance import Cluster, DevicePlugin, Drivers, FakeDriver, KnownGap, Node, Subject, Workloads
    from dra_conformance.plugin.exploration import Chaos
    from dra_conformance.plugin.scene import Scene


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    try:
        return (yield)
    except KeyboardInterrupt:
        item.config.stash[INTERRUPTED] = True
        raise


@pytest.fixture
def dra_scene(request: pytest.FixtureRequest) -> Iterator[Scene]:
    """Leases a cluster that meets the check's needs, and cleans up after the check. For the other fixtures only."""
    from dra_conformance.cluster import backends
    from dra_conformance.kube.waiting import set_timeout_scale
    from dra_conformance.plugin import evidence, timeline
    from dra_conformance.plugin.scene import Leak, Scene

    link, record, declared = request.config.stash[LINK], record_of(request.node), declared_on(request.function)
    needs = declared.needs if declared else Needs()
    set_timeout_scale(link.timeout_scale)
    if "subject" in request.fixturenames:
        # A vendor's driver has one name and perhaps one device.
        needs = msgspec.structs.replace(needs, alone=True)
        for waiver in link.profile().profile.waivers:
            if declared and waiver.check == declared.id:
                raise CannotApply(SkipKind.WAIVED, waiver.reason)
    with (
        link.lease(needs, declared.after if declared else ()) as lease,
        closing(backends.attach(lease.handle, needs)) as cluster,
    ):
        scene = record.scene = Scene(cluster, declared.id if declared else "test", link.run_id, lasting=lease.lasting)
        record.start_clock()
        scene.workloads.open()
        yield scene
        if not request.config.stash.get(INTERRUPTED, False):
            record.timeline, record.bookings = timeline.draw(scene), timeline.bookings(scene)
        # A driver that has failed may be in any state, so the next check gets a new cluster and driver.
        spoilt = scene.subject is not None and record.outcome in ("failed", "error")
        if (spoilt or request.config.stash.get(INTERRUPTED, False)) and not lease.lasting:
            if scene.subject and scene.subject.open_tap:
                scene.subject.open_tap.forget()
            return
        record.scene = None
        with closing(scene):
            try:
                cluster.confirm_alive()
                if not (record.driver_did_not_start or record.usage_error):
                    scene.clear()
                    record.leak = scene.subject.leak() if scene.subject else None
            except (Leak, HarnessError) as error:
                record.evidence = record.evidence or evidence.gather(scene, whole_logs=not isinstance(error, Leak))
                raise
        lease.reusable = True


@pytest.fixture
def cluster(dra_scene: Scene) -> Cluster:
    """A real cluster that meets the check's needs."""
    return dra_scene.cluster


@pytest.fixture
def node(dra_scene: Scene) -> Node:
    """The cluster's first node."""
    return dra_scene.cluster.nodes[0]


@pytest.fixture
def workloads(dra_scene: Scene) -> Workloads:
    """Makes pods and controllers in the check's own namespace."""
    return dra_scene.workloads


@pytest.fixture
def drivers(dra_scene: Scene) -> Drivers:
    """Starts fake drivers, for checks that want several or an unusual one."""
    return dra_scene.drivers


@pytest.fixture
def driver(dra_scene: Scene) -> FakeDriver:
    """A registered fake DRA driver with the devices dev-0 and dev-1."""
    return dra_scene.drivers.start()


@pytest.fixture
def device_plugin(dra_scene: Scene) -> DevicePlugin:
    """A registered fake classic device plugin."""
    return dra_scene.drivers.start_device_plugin()


@pytest.fixture
def subject(request: pytest.FixtureRequest, dra_scene: Scene) -> Subject:
    """The driver under test, running: the one that --dra-driver names, or else the fake driver."""
    return dra_scene.start_subject(request.config.stash[LINK].profile())


@pytest.fixture
def dra_chaos(
    request: pytest.FixtureRequest, dra_scene: Scene, subject: Subject, capsys: pytest.CaptureFixture[str]
) -> Chaos:
    """The run's random sequence, for the driver under test. For the chaos suite only."""
    from dra_conformance.plugin.exploration import Chaos

    def say(news: str) -> None:
        with capsys.disabled():
            print(news, file=sys.stderr, flush=True)

    return Chaos(dra_scene, request.config.stash[LINK], Measure(record_of(request.node)), say)


@pytest.fixture
def measure(request: pytest.FixtureRequest) -> Measure:
    """Puts a figure into the report."""
    return Measure(record_of(request.node))


@pytest.fixture
def gap(request: pytest.FixtureRequest, dra_scene: Scene) -> KnownGap:
    """The known gap that the check's `wants` names."""
    from dra_conformance.cluster import versions
    from dra_conformance.plugin.gaps import KnownGap

    declared = declared_on(request.function)
    if declared is None or declared.wants not in versions.gaps():
        raise HarnessError(f"The gap fixture needs @check(wants=...) with one of {', '.join(versions.gaps())}.")
    expected = {declared.id, declared.wants} & set(request.config.stash[LINK].expect_closed)
    known = versions.gaps()[declared.wants]
    return KnownGap(known, dra_scene.cluster.handle, record_of(request.node), expect_closed=bool(expected))
