"""Clusters pooled by their settings and leased to checks. Only the run's controller has a pool."""

import sys
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from dra_conformance.catalogue.needs import Needs, Settings
from dra_conformance.cluster import backends, versions
from dra_conformance.cluster.base import Backend
from dra_conformance.cluster.handle import Handle
from dra_conformance.cluster.node_leases import NodeLeases
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.skips import CannotApply
from dra_conformance.text import printable

# How many starts of one kind of cluster may fail in a row. Starts that run side by side count as one.
MOST_ATTEMPTS = 3


@dataclass(eq=False)
class Slot:
    settings: Settings
    # None for a kept cluster, which this run did not start and must not stop.
    folder: ClusterFolder | None
    # None while it starts.
    handle: Handle | None = None
    users: int = 0
    exclusive: bool = False
    retired: bool = False
    # Until then it takes room on the machine.
    stopped: bool = False
    # Counts its leases, so that one that came and went is noticed.
    leases: int = 0
    attempt: int = 1
    nodes: NodeLeases = field(default_factory=NodeLeases)
    stopping: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class _Failure:
    """The last of the starts that failed in a row."""

    error: HarnessError
    attempts: int
    # Other clusters were running, and may have taken what it lacked.
    crowded: bool
    # Another try would meet the same: the options are wrong, or the cluster is an existing one.
    lasting: bool

    @property
    def final(self) -> bool:
        return self.attempts >= MOST_ATTEMPTS or self.lasting


class Pool:
    def __init__(self, backend: Backend, kept: Handle | None = None) -> None:
        self._backend, self._kept = backend, kept
        self._slots = [Slot(kept.settings, None, kept)] if kept else []
        self._changed = threading.Condition()
        # A kind of cluster that keeps failing to start is not tried again for each check.
        self._failures: dict[Settings, _Failure] = {}
        self._closed = False
        self._room = backend.room()
        self._told_of_room = False
        # Of the cluster whose nodes are leased one by one, if the run has one.
        self._shared: Settings | None = None
        # The leases that wait, by what they want, and how many of them come from a check that holds a cluster.
        self._waiting: Counter[Settings] = Counter()
        self._waiting_holders = 0
        self.handles: list[Handle] = [kept] if kept else []

    def share_control_plane(self, coming: Sequence[Needs]) -> None:
        """From now on, checks that keep to their nodes get nodes of one cluster, and not a cluster each."""
        sharers = [needs for needs in coming if needs.keeps_to_its_nodes and needs.settings == Settings(needs.nodes)]
        wanted = sum(needs.exclusive for needs in sharers) + any(not needs.exclusive for needs in sharers)
        for count in range(min(wanted, self._backend.most_nodes), 1, -1):
            # With room left for a check that needs a cluster of its own.
            if not self._room or self._room.fits(self._backend.name, [Settings(nodes=count), Settings()]):
                self._shared = Settings(nodes=count)
                return

    def lease(self, needs: Needs, *, second: bool = False) -> tuple[Slot, Handle]:
        """Blocks until a cluster that meets `needs` is free. Raises CannotApply if there can be none."""
        settings = self._settings_for(needs)
        self._refuse_missing_features(needs)
        by_node, handle = self._is_by_node(needs), None
        while handle is None:
            slot = self._await_slot(settings, needs.exclusive and not by_node, second)
            if (handle := self._await_nodes(slot, needs) if by_node else slot.handle) is None:
                self.release(slot, reusable=True)
        try:
            self._refuse_missing_features(needs)
        except CannotApply:
            self.release(slot, handle.nodes, reusable=True)
            raise
        return slot, handle

    def _is_by_node(self, needs: Needs) -> bool:
        return bool(
            self._shared and needs.keeps_to_its_nodes and self._shared.covers(self._backend.settings_for(needs))
        )

    def _await_nodes(self, slot: Slot, needs: Needs) -> Handle | None:
        """None if the cluster is given up meanwhile."""
        with self._changed:
            while slot.handle and not (slot.retired or self._closed):
                if nodes := slot.nodes.take(slot.handle.nodes, needs):
                    return replace(slot.handle, nodes=nodes)
                self._changed.wait()
        return None

    def _await_slot(self, settings: Settings, exclusive: bool, second: bool) -> Slot:
        """A slot whose start is over. It has no handle if that failed."""
        with self._changed:
            self._waiting[settings] += 1
            self._waiting_holders += second
            try:
                while not (claimed := self._claim_slot(settings, exclusive, second)):
                    if second and (failure := self._failures.get(settings)) and failure.final:
                        # No more will be started, and the caller may be waiting for the very one that it holds.
                        raise failure.error
                    self._changed.wait()
            finally:
                self._waiting[settings] -= 1
                self._waiting_holders -= second
                # Another lease may have spared an idle cluster for this one's sake.
                self._changed.notify_all()
        slot, is_new = claimed
        if is_new:
            self._start(slot)
        with self._changed:
            self._changed.wait_for(lambda: slot.handle or slot.retired)
        return slot

    def warm_up(self, needs: Needs) -> None:
        """Start a cluster that nobody holds meanwhile, so that the first check waits for it and starts no other."""
        settings = self._settings_for(needs)
        with self._changed:
            if self._closed or self._slots:
                return
            slot = Slot(settings, backends.new_folder(self._backend))
            self._slots.append(slot)
        self._start(slot)

    def release(self, slot: Slot, nodes: Sequence[str] = (), *, reusable: bool) -> None:
        with self._changed:
            slot.nodes.give_back(nodes)
            slot.users -= 1
            slot.exclusive = False
            # What cannot be replaced stays in use, and its checks report what is wrong with it.
            slot.retired |= not reusable and self.owns(slot)
            unused = slot.retired and slot.users == 0
            if slot.users == 0 and self.owns(slot) and slot.settings not in (Settings(), self._shared) and not unused:
                timer = threading.Timer(self._backend.idle_seconds, self._stop_if_idle, (slot, slot.leases))
                timer.daemon = True
                timer.start()
            self._changed.notify_all()
        if unused:
            self._stop(slot)

    def _stop_if_idle(self, slot: Slot, leases: int) -> None:
        """Few checks want unusual settings, and an idle cluster takes CPU from the rest of the run."""
        with self._changed:
            if not (self._closed or slot.retired or slot.leases != leases):
                self._give_up(slot)

    def _give_up(self, slot: Slot) -> None:
        """For a cluster that nobody uses. `close` reports one that does not stop."""

        def stop() -> None:
            with suppress(HarnessError):
                self._stop(slot)

        slot.retired = True
        threading.Thread(target=stop, daemon=True).start()

    def _stop(self, slot: Slot) -> None:
        try:
            with slot.stopping:
                if slot.folder:
                    backends.stop(slot.folder)
        finally:
            with self._changed:
                slot.stopped = True
                self._changed.notify_all()

    def owns(self, slot: Slot) -> bool:
        """Whether the cluster ends with the run."""
        return slot.folder is not None and self._backend.capabilities.starts_clusters

    def lasting(self) -> list[Handle]:
        return [slot.handle for slot in self._slots if slot.handle and not self.owns(slot)]

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        with ThreadPoolExecutor(max_workers=8) as stopping:
            list(stopping.map(self._stop, self._slots))

    def _settings_for(self, needs: Needs) -> Settings:
        settings = self._backend.settings_for(needs)
        if self._shared and self._is_by_node(needs):
            return self._shared
        return self._kept.settings if self._kept and self._kept.settings.covers(settings) else settings

    def _refuse_missing_features(self, needs: Needs) -> None:
        first = self.handles[0] if self.handles else None
        if first and (skip := versions.refusal(needs.features, first.kubernetes, first.features)):
            raise skip

    def _claim_slot(self, settings: Settings, exclusive: bool, second: bool) -> tuple[Slot, bool] | None:
        if self._closed:
            raise HarnessError("The run is ending.")
        for slot in self._slots:
            # It may have died while idle, or under a check that has yet to notice.
            if slot.handle and slot.folder and self.owns(slot) and not slot.retired:
                slot.retired = bool(slot.folder.breakdown())
                if slot.retired and slot.users == 0:
                    self._give_up(slot)
        alike = [slot for slot in self._slots if slot.settings == settings and not slot.retired]
        free = [slot for slot in alike if not slot.exclusive and not (exclusive and slot.users)]
        # Two clusters with the host's devices would each run a driver on the same hardware.
        only_one = self._backend.options.host_devices or (self._kept and settings == self._kept.settings)
        most = 1 if only_one else self._backend.most_clusters
        failure = self._failures.get(settings)
        given_up = failure is not None and failure.final and not (failure.crowded and not alike)
        if free:
            # Sharers crowd together, which leaves whole clusters for the others.
            slot = max(free, key=lambda slot: slot.users)
        elif failure and given_up and not alike:
            raise failure.error
        elif len(alike) < most and not given_up and self._make_room(settings, second):
            slot = Slot(settings, backends.new_folder(self._backend), attempt=failure.attempts + 1 if failure else 1)
            self._slots.append(slot)
        else:
            return None
        slot.users += 1
        slot.leases += 1
        slot.exclusive = exclusive
        return slot, not free

    def _make_room(self, wanted: Settings, second: bool) -> bool:
        """Whether another cluster may start now. If not, an idle one may have been told to stop for it."""
        room, backend, most = self._room, self._backend.name, self._backend.most_in_all
        present = [slot for slot in self._slots if self.owns(slot) and not slot.stopped]
        advice = room.advice(backend, [wanted, *(slot.settings for slot in present)]) if room else []
        if not advice and (most is None or len(present) < most):
            return True
        if advice and not self._told_of_room:
            self._told_of_room = True
            effect = "Checks wait: the machine has no room for more" if present else "The machine may have no room for"
            print(f"{effect} clusters.", *advice, sep="\n  ", file=sys.stderr)
        if any(slot.retired and not slot.users for slot in present):
            return False
        # A cluster that a waiting lease is about to take is not idle.
        idle = [slot for slot in present if slot.handle and not slot.users and not self._waiting[slot.settings]]
        if idle:
            self._give_up(idle[0])
            return False
        # Where no cluster will ever be released, to try is better than to wait for good.
        all_held = all(slot.users for slot in present) and sum(s.users for s in present) <= self._waiting_holders
        return not present or (second and all_held)

    def _start(self, slot: Slot) -> None:
        assert slot.folder is not None
        try:
            handle = backends.start(self._backend, slot.folder, slot.settings)
            if not self.handles and versions.newer_than_table(handle.kubernetes):
                print(f"Warning: {handle.kubernetes} is newer than clusters/versions.yaml knows.", file=sys.stderr)
        except Exception as error:
            known = error if isinstance(error, HarnessError) else HarnessError(f"Cannot start a cluster: {error!r}")
            self._note_failure(slot, known)
            return
        with self._changed:
            self.handles.append(handle)
            slot.handle = handle
            self._failures.pop(slot.settings, None)
            self._changed.notify_all()

    def _note_failure(self, slot: Slot, error: HarnessError) -> None:
        with self._changed:
            slot.retired = slot.stopped = True
            earlier = self._failures.get(slot.settings)
            running = any(
                other.handle and other.settings == slot.settings and not other.retired for other in self._slots
            )
            attempts = max(slot.attempt, earlier.attempts if earlier else 0)
            lasting = isinstance(error, UsageError) or not self._backend.capabilities.starts_clusters
            failure = _Failure(error, attempts, crowded=running and not lasting, lasting=lasting)
            self._failures[slot.settings] = failure
            if not (failure.final or self._closed):
                cause = printable(str(error).partition("\n")[0])
                print(f"Warning: a cluster did not start, and another is tried: {cause}", file=sys.stderr)
            self._changed.notify_all()
