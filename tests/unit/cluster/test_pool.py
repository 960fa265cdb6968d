"""Who gets which cluster."""

import random
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import pytest
from support import stub_cluster

from dra_conformance import Feature, Needs
from dra_conformance.catalogue.capabilities import OF_BACKEND
from dra_conformance.catalogue.needs import Settings
from dra_conformance.cluster import backends, capacity
from dra_conformance.cluster.pool import MOST_ATTEMPTS, Pool
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.options.table import ClusterOptions
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.waiting.waits import wait_for

SHARED, ALONE = Needs(), Needs(alone=True)


@pytest.fixture
def backend(state, monkeypatch):
    stub_cluster.install(monkeypatch)
    return stub_cluster.StubBackend(ClusterOptions(), "run")


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as executor:
        yield executor


@pytest.fixture
def pool(backend, threads):
    with closing(Pool(backend)) as opened:
        yield opened


def test_sharers_that_ask_at_once_get_one_cluster(pool, backend, threads):
    handles = [handle for _, handle in threads.map(pool.lease, [SHARED] * 6)]

    assert (len({handle.folder for handle in handles}), backend.starts) == (1, 1)


@pytest.mark.parametrize("needs", [ALONE, Needs(reboots=True), Needs(fills_node=True), Needs(restarts_kubelet=True)])
def test_a_disruptive_check_shares_with_nobody(pool, needs):
    before, own, after = (pool.lease(asked)[1].folder for asked in (SHARED, needs, SHARED))

    assert before == after != own


def test_other_settings_get_another_cluster(pool):
    pool.lease(SHARED)

    assert pool.lease(Needs(pod_gc_threshold=1))[1].settings == Settings(pod_gc_threshold=1)


def test_at_the_limit_a_check_waits_for_a_release(pool, backend, threads):
    (slot, handle), _ = pool.lease(ALONE), pool.lease(ALONE)
    third = threads.submit(pool.lease, ALONE)
    assert not wait([third], timeout=0.1).done

    pool.release(slot, reusable=True)

    assert (third.result(30)[1], backend.starts) == (handle, 2)


def test_a_spoilt_cluster_is_not_leased_again_and_ends_with_its_last_user(pool):
    (slot, spoilt), _ = pool.lease(SHARED), pool.lease(SHARED)

    pool.release(slot, reusable=False)

    assert pool.lease(SHARED)[1].folder != spoilt.folder
    assert Path(spoilt.folder).exists()
    pool.release(slot, reusable=True)
    assert not Path(spoilt.folder).exists()


def test_a_cluster_that_died_while_idle_is_not_leased_again(pool):
    slot, dead = pool.lease(SHARED)
    pool.release(slot, reusable=True)

    slot.folder.record_failure("etcd exited")

    assert pool.lease(SHARED)[1].folder != dead.folder


def test_a_cluster_that_never_starts_is_not_tried_for_each_check(pool, backend, state):
    backend.refusal = "etcd exited"

    for _ in range(3):
        with pytest.raises(HarnessError, match="etcd exited"):
            pool.lease(SHARED)

    assert (backend.starts, list(state.iterdir())) == (MOST_ATTEMPTS, [])


def test_bad_usage_is_tried_once(pool, backend):
    backend.mishaps = [UsageError("no such gate")]

    for _ in range(2):
        with pytest.raises(UsageError, match="no such gate"):
            pool.lease(SHARED)

    assert backend.starts == 1


REBOOTS = Needs(reboots=True)


def test_checks_that_keep_to_their_nodes_share_a_control_plane(pool, backend):
    pool.share_control_plane([SHARED, SHARED, REBOOTS, REBOOTS, ALONE])

    handles = [pool.lease(needs)[1] for needs in (SHARED, REBOOTS, SHARED, REBOOTS)]

    assert [handle.nodes for handle in handles] == [["node-1"], ["node-2"], ["node-1"], ["node-3"]]
    assert backend.starts == 1


@pytest.mark.parametrize(
    "needs", [ALONE, Needs(outages=True), Needs(drains=True), Needs(stock_sync=True), Needs(nodes=3)], ids=repr
)
def test_other_checks_still_get_another_cluster(pool, needs):
    pool.share_control_plane([SHARED, REBOOTS])

    assert pool.lease(needs)[1].folder != pool.lease(SHARED)[1].folder


@pytest.mark.parametrize("reusable", [True, False])
def test_a_check_waits_for_a_node_and_never_gets_a_spoilt_one(pool, threads, reusable):
    pool.share_control_plane([REBOOTS, REBOOTS])
    (slot, first), _ = pool.lease(REBOOTS), pool.lease(SHARED)
    waiting = threads.submit(pool.lease, REBOOTS)
    assert not wait([waiting], 0.2).done

    pool.release(slot, first.nodes, reusable=reusable)

    assert (waiting.result(30)[1] == first) == reusable


def test_an_existing_cluster_is_tried_once(pool, backend):
    backend.capabilities, backend.mishaps = OF_BACKEND["existing"], [HarnessError("no image")]

    with pytest.raises(HarnessError, match="no image"):
        pool.lease(SHARED)

    assert backend.starts == 1


def test_the_check_that_meets_a_passing_failure_gets_the_next_cluster(pool, backend, capsys):
    for _ in range(MOST_ATTEMPTS):
        backend.mishaps = [HarnessError("port taken")] * (MOST_ATTEMPTS - 1)
        slot, handle = pool.lease(SHARED)
        assert Path(handle.folder).exists()
        pool.release(slot, reusable=False)

    assert backend.starts == MOST_ATTEMPTS**2
    assert "another is tried: port taken" in capsys.readouterr().err


def test_a_failed_warm_up_costs_no_check(pool, backend, threads):
    backend.mishaps = [OSError("port taken")]
    pool.warm_up(SHARED)

    assert len({handle.folder for _, handle in threads.map(pool.lease, [SHARED] * 4)}) == 1


def test_a_machine_with_room_for_one_cluster_gets_another_when_that_one_ends(pool, backend):
    slot, first = pool.lease(ALONE)
    backend.mishaps = [HarnessError("out of memory")] * MOST_ATTEMPTS
    with pytest.raises(HarnessError, match="out of memory"):
        pool.lease(ALONE, second=True)

    pool.release(slot, reusable=False)

    assert pool.lease(ALONE)[1].folder != first.folder


def test_a_missing_feature_is_a_typed_skip_and_holds_no_cluster(pool, backend):
    with pytest.raises(CannotApply, match="device-taints") as skip:
        pool.lease(Needs(features=(Feature.DEVICE_TAINTS,), alone=True))

    pool.lease(ALONE)
    assert (skip.value.kind, backend.starts) == (SkipKind.MISSING_FEATURE, 1)


def test_closing_stops_every_cluster_and_wakes_those_who_wait(pool, threads, state):
    pool.lease(ALONE), pool.lease(ALONE)
    waiting = threads.submit(pool.lease, ALONE)

    pool.close()

    assert isinstance(waiting.exception(30), HarnessError)
    assert list(state.iterdir()) == []


def test_a_kept_cluster_is_used_and_never_stopped(backend):
    folder = backends.new_folder(backend)
    kept = backends.start(backend, folder, Settings(nodes=2))

    with closing(Pool(backend, kept)) as pool:
        slot, handle = pool.lease(ALONE)
        pool.release(slot, reusable=False)
        assert handle == pool.lease(SHARED)[1] == kept

    assert folder.handle_file.exists()
    assert backends.sweep_abandoned() == []
    folder.owner.release()
    assert backends.sweep_abandoned() == [folder.name]


def test_the_first_check_takes_the_cluster_that_is_warming_up(pool, backend, threads):
    warming = threads.submit(pool.warm_up, ALONE)

    pool.lease(ALONE)

    warming.result()
    assert backend.starts == 1


def test_an_idle_cluster_with_unusual_settings_is_given_up_and_a_usual_one_is_not(pool, backend):
    backend.idle_seconds = 0
    slots = usual, unusual = [pool.lease(needs)[0] for needs in (SHARED, Needs(nodes=2))]

    for slot in slots:
        pool.release(slot, reusable=True)

    wait_for("the cluster to be given up", lambda: not unusual.folder.wanted())
    assert usual.folder.wanted()
    assert pool.lease(Needs(nodes=2))[0] is not unusual


def test_a_setting_that_the_version_lacks_reaches_no_cluster(pool, backend):
    backend.offer = ("v1.34.3", [])

    with pytest.raises(CannotApply, match="has no binding-timeout"):
        pool.lease(Needs(features=(Feature.BINDING_TIMEOUT,), binding_timeout=6))

    assert [handle.settings for handle in pool.handles] == [Settings()]


def test_a_version_newer_than_the_table_is_leased_with_a_warning(pool, backend, capsys):
    backend.options = ClusterOptions(kubernetes="v1.99.0")

    assert pool.lease(SHARED)[1].kubernetes == "v1.99.0"
    assert "Warning: v1.99.0 is newer" in capsys.readouterr().err


def test_a_holder_never_waits_for_itself_once_clusters_fail_to_start(pool, backend):
    pool.lease(ALONE)
    backend.refusal = "out of memory"

    for _ in range(2):
        with pytest.raises(HarnessError, match="out of memory"):
            pool.lease(ALONE, second=True)


@pytest.fixture
def small_pool(backend, threads, monkeypatch):
    """Its machine has room for a control plane and two nodes, or for a little less than two clusters."""
    monkeypatch.setattr(capacity, "_footprints", lambda _: (capacity.Amount(4, 1), capacity.Amount(16, 1)))
    backend.room = lambda: capacity.Room(capacity.Amount(inotify=39, memory=100))
    with closing(Pool(backend)) as opened:
        yield opened


def test_clusters_of_all_settings_share_the_room_and_an_idle_one_gives_way(small_pool, threads, capsys):
    slot, first = small_pool.lease(SHARED)
    other = threads.submit(small_pool.lease, Needs(nodes=2))
    assert not wait([other], timeout=0.1).done

    small_pool.release(slot, reusable=True)

    assert other.result(30)[1].settings.nodes == 2
    assert not Path(first.folder).exists()
    assert capsys.readouterr().err.count("sudo sysctl fs.inotify.max_user_instances=1024") == 1


def test_a_cluster_that_is_too_large_is_tried_alone(small_pool):
    assert small_pool.lease(Needs(nodes=3))[1].settings.nodes == 3


def test_a_holder_never_waits_for_the_room_that_it_takes_itself(small_pool):
    assert small_pool.lease(ALONE)[1] != small_pool.lease(ALONE, second=True)[1]


def test_a_dead_cluster_and_a_failed_start_leave_their_room(small_pool, backend):
    slot, dead = small_pool.lease(SHARED)
    small_pool.release(slot, reusable=True)
    slot.folder.record_failure("etcd exited")
    backend.mishaps = [HarnessError("port taken")]

    assert small_pool.lease(SHARED)[1] != dead


def test_any_mix_of_checks_gets_through_one_cluster_at_a_time(small_pool, state):
    kinds = [SHARED, ALONE, Needs(nodes=2), Needs(stock_sync=True, alone=True)]

    def check(needs):
        slot, _ = small_pool.lease(needs)
        running = len(list(state.glob("run-*")))
        small_pool.release(slot, reusable=not needs.stock_sync)
        return running

    with ThreadPoolExecutor(8) as workers:
        try:
            assert set(workers.map(check, random.Random(1).choices(kinds, k=40), timeout=120)) == {1}
        finally:
            small_pool.close()
