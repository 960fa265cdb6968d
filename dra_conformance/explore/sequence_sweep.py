"""Plays orders of events. Whatever the path, the end must be what the claims now prepared would give."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby

from dra_conformance.explore import sequences as words
from dra_conformance.explore.expected import Expected, held_origins
from dra_conformance.explore.sequences import Group
from dra_conformance.explore.sweep import Case, Sweep
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, WaitTimeout, wait_for
from dra_conformance.under_test.claim_ref import ClaimRef
from dra_conformance.under_test.inventory import devices_in
from dra_conformance.under_test.subject import set_up
from dra_conformance.workloads.pod import Pod

LENGTH, SLOW_LENGTH = 3, 4


def sweep_sequences(sweep: Sweep, group: Group) -> None:
    subject = sweep.subject
    world = _World(sweep, group)
    length = SLOW_LENGTH if sweep.slow or sweep.only_case else LENGTH
    configs = len(subject.profile.configs.valid)
    every = list(words.sequences(group, length, two_claims="b" in world.origins, configs=configs))
    if group == Group.SLICES:
        every.insert(0, (words.RESTART_ON_OLD_SLICES, words.WIPE))
    # A pod, a broken device or a lost slice is more than the driver's files.
    reset = world.expected.reset if group == Group.SOCKET else None
    # Long ones with a configuration are many, and tell the least.
    for are_lesser, alike in groupby(every, lambda steps: words.has_config(steps) and len(steps) >= LENGTH):
        sweep.play(_cases(world, alike), reset, until_share=0.5 if are_lesser else 1)
    sweep.look_for_late_work(world.expected.assert_at_rest)
    world.expected.end()


def sweep_deleted_claims(sweep: Sweep) -> None:
    subject, expected = sweep.subject, Expected(sweep.subject)
    # What leaks of a share shows only when all of the device is asked for.
    (origin,) = held_origins(expected, size=subject.discovered.whole_device if subject.has_node_to_itself else None)

    def play(step: str) -> bool:
        claim = expected.new_claim(origin)
        subject.wire.prepare_with_retries(claim)
        expected.delete(claim)
        subject.restart(kill=step == "kill")
        expected.assert_free(origin)
        expected.unprepare(claim)
        return True

    sweep.play(
        Case(f"prepare-a,delete-a,{step}", f"After prepare-a, delete-a, {step}", partial(play, step))
        for step in words.RESTARTS
    )
    expected.end()


def _cases(world: "_World", every: Iterable[tuple[str, ...]]) -> list[Case]:
    return [Case(",".join(steps), f"After {', '.join(steps)}", partial(_play, world, steps)) for steps in every]


def _play(world: "_World", steps: tuple[str, ...]) -> bool:
    with ExitStack() as healing:
        _Sequence(world, steps, healing).play()
    return True


class _World:
    """What all sequences share: the devices of the two claims, and how a clean run has them."""

    def __init__(self, sweep: Sweep, group: Group) -> None:
        subject = self.subject = sweep.subject
        self.expected = Expected(subject)
        self.expected.makes_pods = group == Group.HEALTH
        self.origins = dict(zip("ab", held_origins(self.expected, at_most=2), strict=False))
        self.device = min(self.origins["a"].device_names)
        with set_up():
            self.slices = subject.inventory.wait_until_quiet() if group in (Group.SLICES, Group.HEALTH) else []
            self._usual_marks = subject.health.marks_on(self.device) if group == Group.HEALTH else set()
            self.expected.begin()

    def wait_for_marks(self, *, broken: bool) -> None:
        wait_for(
            f"{self.device[1]}, which is broken, to be marked" if broken else f"the mark of {self.device[1]} to clear",
            lambda: self.subject.health.marks_on(self.device) - self._usual_marks,
            lambda marks: bool(marks) == broken,
            Deadline.DRIVER_START,
        )


class _Sequence:
    def __init__(self, world: _World, steps: tuple[str, ...], healing: ExitStack) -> None:
        self._world, self._subject, self._expected = world, world.subject, world.expected
        self._steps, self._healing = steps, healing
        self._claims: dict[str, ClaimRef] = {}
        # Deleted while prepared: the driver may keep them or drop them.
        self._orphans: set[str] = set()
        self._pod: Pod | None = None
        self._is_broken = False

    def play(self) -> None:
        subject, expected = self._subject, self._expected
        for step in self._steps:
            self._take(step)
            expected.assert_whole()
        if words.BREAK in self._steps:
            self._assert_marks_follow_the_device()
        if self._world.slices and not expected.containers_have_run:
            subject.state.assert_same_inventory(self._world.slices, Deadline.SLICE_CACHE)
        if self._pod:
            subject.assert_has_device(self._pod)
        self._assert_held_or_free()
        self._release_pod()
        if expected.containers_have_run:
            subject.inventory.wait_for_devices(devices_in(self._world.slices), Deadline.SLICE_CACHE)
        for claim in self._claims.values():
            if claim.uid in subject.wire.outstanding:
                expected.unprepare(claim)
        expected.assert_at_rest()
        if expected.makes_pods:
            expected.delete_claims()

    def _take(self, step: str) -> None:
        subject = self._subject
        if step in words.RESTARTS:
            subject.restart(kill=step == "kill")
        elif step == words.RESTART_ON_OLD_SLICES:
            self._restart_on_old_slices()
        elif step == words.WIPE:
            # A device that is withdrawn may have been the only one.
            with suppress(WaitTimeout):
                wait_for("a ResourceSlice to wipe", subject.slices, deadline=Deadline.SLICE_CACHE)
            subject.disruptions.wipe_slices()
        elif step == words.BREAK:
            self._healing.enter_context(subject.disruptions.broken_device(self._world.device[1]))
            self._is_broken = True
            self._world.wait_for_marks(broken=True)
        elif step == words.HEAL:
            self._heal()
        elif step == words.RESTART_CONTAINER:
            assert self._pod is not None
            self._pod.restart_container()
        else:
            verb, name, *config = step.split("-")
            self._act_on_claim(verb, name, [subject.profile.configs.valid[int(config[-1]) - 1]] if config else [])

    def _act_on_claim(self, verb: str, name: str, configs: list[Object]) -> None:
        subject, expected, origin = self._subject, self._expected, self._world.origins[name]
        if name == "a" and words.RESTART_CONTAINER in self._steps:
            self._release_pod()
            if verb == "prepare":
                subject.disruptions.wait_for_kubelet()
                expected.containers_have_run = True
                self._pod = subject.pod(subject.claims.successor(origin, configs))
                subject.assert_has_device(self._pod)
            return
        claim = self._claims[name] = self._claims.get(name) or expected.new_claim(origin, configs)
        if verb == "unprepare":
            expected.unprepare(claim)
            self._orphans.discard(name)
        elif verb == "delete":
            self._orphans |= {name} if claim.uid in subject.wire.outstanding else set()
            expected.discard(claim)
            expected.delete(claim)
        elif words.BREAK in self._steps and (self._is_broken or not subject.claims.consumers(claim)):
            # The driver may refuse a broken device, and its taint may have evicted the claim's pod.
            answer = subject.wire.prepare(claim)
            if not answer.refuses(claim):
                expected.add(claim, answer)
            elif not expected.is_prepared(claim):
                self._orphans.add(name)
        else:
            expected.prepare(claim)

    def _restart_on_old_slices(self) -> None:
        subject = self._subject
        subject.disruptions.kill()
        subject.inventory.outdate()
        subject.disruptions.come_back()
        with suppress(WaitTimeout):
            wait_for("an update", subject.inventory.is_outdated, lambda outdated: not outdated, Deadline.LEAK)

    def _heal(self) -> None:
        self._healing.close()
        self._is_broken = False

    def _assert_marks_follow_the_device(self) -> None:
        if self._is_broken:
            self._world.wait_for_marks(broken=True)
            self._heal()
        self._world.wait_for_marks(broken=False)
        self._expected.renew_probes()
        if self._pod and self._pod.is_being_deleted():
            self._release_pod()

    def _assert_held_or_free(self) -> None:
        expected = self._expected
        held = {name: claim for name, claim in self._claims.items() if expected.is_prepared(claim)}
        held |= {"a": self._subject.claims.of(self._pod)} if self._pod else {}
        # With nothing held, the look at the end shows the same.
        for name, origin in self._world.origins.items() if held else ():
            if name in held:
                expected.assert_held(held[name], origin)
            elif name not in self._orphans:
                expected.assert_free(origin)

    def _release_pod(self) -> None:
        if pod := self._pod:
            self._pod = None
            self._subject.disruptions.wait_for_kubelet()
            self._subject.release(pod)
