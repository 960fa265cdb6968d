"""Plays a sequence on the driver under test. Only `settle` waits, so the other steps race with their effects."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from dra_conformance.cluster.needs import Feature
from dra_conformance.explore import steps as words
from dra_conformance.explore.injected_faults import InjectedFaults
from dra_conformance.explore.invariants import RECOVERS, RELEASED, assert_safe, unless_evicted, upholding
from dra_conformance.fakes.taint_rule import TaintRule
from dra_conformance.kube import journal, kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, WaitTimeout, wait_for
from dra_conformance.text import shown
from dra_conformance.under_test.subject import Subject
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod import Pod
from fake_driver.script import Method, TapAction


class Player:
    def __init__(self, subject: Subject, workloads: Workloads) -> None:
        self._subject, self._workloads = subject, workloads
        # The steps that were begun.
        self.played: list[str] = []
        self.got_through = False
        self.counts: Counter[str] = Counter()
        self._pods: dict[str, Pod] = {}
        self._deleted: list[Pod] = []
        self._seen_running: set[Pod] = set()
        self._faults = InjectedFaults(subject, self.counts, self._close_tap)
        self._actions: dict[str, Callable[[], None]] = {
            "settle": self._settle,
            "fail-prepare": partial(self._interfere, "refuse", "prepare"),
            "delay-prepare": partial(self._interfere, "hold-call", "prepare"),
            "repeat-prepare": partial(self._interfere, "repeat", "prepare"),
            "lose-prepare-reply": partial(self._interfere, "drop-reply", "prepare"),
            "lose-unprepare-reply": partial(self._interfere, "drop-reply", "unprepare"),
            "flap": self._flap,
            "restart-driver": partial(self._restart, partial(subject.restart, kill=False)),
            "kill-driver": partial(self._restart, partial(subject.restart, kill=True)),
            "restart-kubelet": partial(self._restart, subject.restart_kubelet),
        }

    def play(self, steps: Sequence[str], *, wind_down: bool = True) -> None:
        """Raises a Violation as soon as an invariant is broken. Without `wind_down`, it ends at the last step."""
        with upholding(RECOVERS):
            self._faults.prepare_for(steps)
            self._subject.inventory.wait_until_published()
            usable_before = self._usable_devices()
            for step in steps:
                self.played.append(step)
                journal.note("faults", step)
                self._take(*words.split(step))
                # Looking into containers takes time, in which the steps that should race would be over.
                self._look(into_containers=step.startswith(("settle", "restart", "kill-driver")))
            self.got_through = True
            if not wind_down:
                return
            self._close_tap()
            self._drain()
            self._faults.lift()
        with upholding(RELEASED):
            for pod in self._deleted:
                pod.claims()[0].wait_until_released()
            wait_for(
                "every device to be on offer again",
                lambda: usable_before - self._usable_devices(),
                lambda lost: not lost,
                Deadline.REPUBLISH,
                describe=lambda lost: f"withdrawn or tainted: {shown(lost)}",
            )
            self._subject.state.assert_as_before()
            self._subject.state.assert_all_free()
        self.counts["pods seen with their device"] = len(self._seen_running)

    def _usable_devices(self) -> set[str]:
        specs = (found["spec"] for found in self._subject.slices())
        return {
            f"{spec['pool']['name']}/{device['name']}"
            for spec in specs
            for device in spec.get("devices") or []
            if all(taint["effect"] == "None" for taint in device.get("taints", []))
        }

    def _take(self, verb: str, number: str) -> None:
        if verb == "start" and number not in self._pods:
            with self._faults.on_next_call(lambda: _is_past_prepare(self._pods[number])):
                self._pods[number] = self._subject.pod()
        elif verb == "delete" and number in self._pods:
            with self._faults.on_next_call(lambda: self._deleted[-1].object() is None):
                self._delete(number)
        elif verb in self._actions:
            self._actions[verb]()
        elif verb not in ("start", "delete"):
            self._faults.take(verb, number)

    def _delete(self, number: str) -> None:
        self._deleted.append(self._pods.pop(number))
        self._deleted[-1].delete()

    def _look(self, *, into_containers: bool = True) -> None:
        # By asking the container: after a second prepare, some kubelets can no longer write the pod's status.
        running = [pod for pod in self._pods.values() if into_containers and pod.container_answers()]
        claims = self._workloads.cluster.api.all(kinds.CLAIM, self._workloads.namespace)
        assert_safe(self._subject, claims, running)
        self._seen_running.update(running)

    def _interfere(self, action: TapAction, method: Method) -> None:
        tap = self._subject.disruptions.open_tap or self._subject.tap()
        tap.interfere(action, method)

    def _close_tap(self) -> None:
        if tap := self._subject.disruptions.open_tap:
            self.counts["calls interfered with"] += len(tap.fired())
            self._subject.disruptions.close_tap()

    def _restart(self, restart: Callable[[], None]) -> None:
        # Whatever registers next would take the tap's place anyway.
        self._close_tap()
        self._faults.lift()
        restart()
        self.counts["restarts"] += 1

    def _flap(self) -> None:
        # Only a device that one of our claims holds: the profile's selector has chosen it, and nobody else is on it.
        held = [device for pod in self._pods.values() for device in pod.claims()[0].devices()]
        if not (held := [device for device in held if device.driver == self._subject.name]):
            return
        device = held[self.counts["flaps"] % len(held)]
        taints = Feature.TAINT_RULES in self._workloads.cluster.handle.features
        if self._subject.profile.hooks.break_device:
            with self._subject.disruptions.broken_device(device.name):
                self._look()
        elif taints:
            selector = {"driver": device.driver, "pool": device.pool, "device": device.name}
            rule = TaintRule(self._workloads, selector, "NoSchedule")
            self._look()
            rule.lift()
        else:
            return
        self.counts["flaps"] += 1

    def _settle(self) -> None:
        """Until the deleted pods are gone, and each pod that has a device runs."""
        if tap := self._subject.disruptions.open_tap:
            tap.release_held_calls()
        self._subject.inventory.wait_until_published(Deadline.REPUBLISH)
        for pod in self._deleted:
            self._wait_until_gone(pod)
        try:
            wait_for(
                "the scheduler to decide on each pod, and to place at least one",
                self._placements,
                lambda placed: None not in placed and (any(placed) or not placed),
                # A kubelet that has just restarted may yet wipe the slices that were seen.
                Deadline.REPUBLISH,
                describe=lambda _: "\n  ".join(pod.describe(pod.object()) for pod in self._pods.values()),
            )
        except WaitTimeout:
            self._subject.scheduling.skip_if_others_hold_devices(self._workloads.namespace)
            raise
        for pod in self._pods.values():
            with unless_evicted(pod):
                if pod.node_name():
                    self._subject.pods.wait_until_started(pod)

    def _placements(self) -> list[bool | None]:
        for number in [number for number, pod in self._pods.items() if pod.is_being_deleted()]:
            self._delete(number)
        return [pod.is_placed() for pod in self._pods.values()]

    def _wait_until_gone(self, pod: Pod) -> None:
        def look() -> Object | None:
            # The kubelet waits 10 to 15 s after a failed unprepare.
            pod.prompt_kubelet(always=True)
            return pod.object()

        wait_for(f"{pod} to be gone", look, lambda found: found is None, Deadline.UNPREPARE, describe=pod.describe)

    def _drain(self) -> None:
        """With the faults gone, each pod that is left gets its turn, and so does one more."""
        self._pods["last"] = self._subject.pod()
        while self._pods:
            self._settle()
            self._look()
            for number in [number for number, pod in self._pods.items() if pod in self._seen_running]:
                self._delete(number)
                self._wait_until_gone(self._deleted[-1])
                self._look()


def _is_past_prepare(pod: Pod) -> bool:
    """Also one that has no device, or was evicted."""
    return pod.is_being_deleted() or pod.is_placed() is False or pod.is_running()
