"""Has a real scheduler play worlds, several side by side, each on Nodes of its own that have no kubelet."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count

from dra_conformance.allocation import by_hand
from dra_conformance.allocation.objects import DEVICE_CLASS, Spelling
from dra_conformance.allocation.pod_watch import PodWatch, SchedulerExited
from dra_conformance.allocation.rules import Rule, Violation
from dra_conformance.allocation.trial import Trial
from dra_conformance.allocation.world import MOST_NODES, Attribute, Device, Pod, World
from dra_conformance.cluster.base import Cluster
from dra_conformance.cluster.control_plane import Component
from dra_conformance.cluster.handle import RUN_LABEL
from dra_conformance.errors import HarnessError
from dra_conformance.failures import Failure
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Kind
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for

SIDE_BY_SIDE = 16
_SCHEDULER: Component = "kube-scheduler"
_NODE_PREFIX = "allocation-"
_LABEL = "dra-conformance.test/allocation"
_PANIC = re.compile(r"^(?:\S+ stderr F )?((?:panic|fatal error): .*)", re.MULTILINE)
_FRAME = re.compile(r"\bk8s\.io/(?:dynamic-resource-allocation|kubernetes/pkg)/\S+(?=\()")
# A scheduler that panics may still answer for the pod that made it panic.
_AFTER = by_hand.world(Pod("pod"))


class Player:
    def __init__(self, cluster: Cluster, namespace: str, run_id: str) -> None:
        self._cluster, self._api = cluster, cluster.api
        status = (self._api.get(kinds.NODE, cluster.nodes[0].name) or {}).get("status", {})
        declared = tuple(name for name in status.get("declaredFeatures", []) if name.startswith("DRA"))
        self.spelling = Spelling(cluster.handle.kubernetes, declared)
        self._common = replace(self.spelling, namespace=namespace, labels=((RUN_LABEL, run_id), (_LABEL, "true")))
        # The last is the control's. Nodes are used again, since each new one costs the controllers several writes.
        self._seats = [replace(self._common, node_prefix=f"{_NODE_PREFIX}{n}-") for n in range(SIDE_BY_SIDE + 1)]
        self._threads = ThreadPoolExecutor(SIDE_BY_SIDE)
        self._numbers = count()

    def open(self) -> None:
        self._api.create(kinds.NAMESPACE, self._common.namespace_object())
        self._api.create(kinds.DEVICE_CLASS, self._common.device_class())
        for seat in self._seats:
            for number in range(MOST_NODES):
                self._api.create(kinds.NODE, seat.node(number))
        with harness_duty():
            wait_for(
                "the namespace's default service account",
                lambda: self._api.get(kinds.SERVICE_ACCOUNT, "default", self._namespace),
            )
        # Its caches now begin with the Nodes and the class.
        self._cluster.control_plane.restart(_SCHEDULER, may_exit=True)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._clear(kinds.POD, kinds.CLAIM, kinds.SLICE, kinds.NODE)
        self._api.delete(kinds.DEVICE_CLASS, DEVICE_CLASS)
        self._api.delete(kinds.NAMESPACE, self._namespace)

    def play(
        self, worlds: Sequence[World], *, alone: bool = False, retry: Deadline = Deadline.SETTLE
    ) -> list[Violation | None]:
        """The first violation in each. `retry` is how long a pending pod that has got room may stay pending."""
        distinct = dict.fromkeys(worlds)
        # Other worlds would see a pool for all nodes.
        singles = [world for world in distinct if alone or any(pool.all_nodes for pool in world.pools)]
        others = [world for world in distinct if world not in singles]
        groups = [others[start : start + SIDE_BY_SIDE] for start in range(0, len(others), SIDE_BY_SIDE)]
        found: dict[World, Violation | None] = {}
        for group in [*groups, *([world] for world in singles)]:
            if alone:
                # The scheduler tries pending pods again whenever some claim is deallocated.
                with harness_duty():
                    wait_for("earlier claims to go", lambda: not self._api.all(kinds.CLAIM, self._namespace))
            found |= self._play(group, retry)
        if any(found.values()):
            self._require_no_other_pods()
        return [found[world] for world in worlds]

    def _require_no_other_pods(self) -> None:
        """The reference knows nothing of what they book."""
        for pod in self._api.all(kinds.POD, fields=f"metadata.namespace!={self._namespace}"):
            if (node := pod["spec"].get("nodeName", "")).startswith(_NODE_PREFIX):
                raise HarnessError(
                    f"The pod {pod['metadata']['namespace']}/{pod['metadata']['name']} is on {node}, which is for the "
                    "worlds alone. Give its DaemonSet the nodeSelector kubernetes.io/os: linux."
                )

    def _play(self, worlds: Sequence[World], retry: Deadline) -> dict[World, Violation | None]:
        with suppress(SchedulerExited):
            return self._side_by_side(worlds, retry)
        said = last_words(self._cluster.logs().get(_SCHEDULER, ""))
        self._cluster.control_plane.restart(_SCHEDULER, may_exit=True)
        if len(worlds) == 1:
            return {worlds[0]: Violation(Rule.NO_CRASH, "The scheduler exited:", said)}
        found = {world: self._play([world], retry)[world] for world in worlds}
        if not any(one and one.rule == Rule.NO_CRASH for one in found.values()):
            seen = f"The scheduler exited while it had this world and {len(worlds) - 1} others, and with none alone:"
            found[worlds[0]] = Violation(Rule.NO_CRASH, seen, said)
        return found

    def _side_by_side(self, worlds: Sequence[World], retry: Deadline) -> dict[World, Violation | None]:
        # The check's clean-up would delete each object once more.
        with closing(PodWatch(self._cluster, self._namespace)) as pods, self._api.telling_of_creations(None):
            trials = [self._trial(pods, world, seat, retry) for world, seat in zip(worlds, self._seats, strict=False)]
            try:
                list(self._threads.map(Trial.publish, trials))
                self._play_control(self._trial(pods, control_world(next(self._numbers)), self._seats[-1], retry))
                playing = [self._threads.submit(trial.play) for trial in trials]
                wait(playing)
                found = {world: one.result() for world, one in zip(worlds, playing, strict=True)}
                self._play_control(self._trial(pods, _AFTER, self._seats[-1], retry))
            finally:
                self._clear(kinds.POD, kinds.CLAIM, kinds.SLICE)
        return found

    def _trial(self, pods: PodWatch, world: World, seat: Spelling, retry: Deadline) -> Trial:
        return Trial(self._api, pods, world, replace(seat, prefix=f"trial-{next(self._numbers)}-"), retry)

    def _play_control(self, control: Trial) -> None:
        control.publish()
        if violation := control.play_with_retries():
            raise Failure(f"Even the plainest pod breaks a rule. {violation.rule}.\n{violation}")

    def _clear(self, *of_kinds: Kind) -> None:
        def clear(kind: Kind) -> None:
            query = {"labelSelector": _LABEL, "gracePeriodSeconds": 0}
            self._api.raw("DELETE", kind.path(self._namespace), query=query)

        with ThreadPoolExecutor(len(of_kinds)) as threads:
            list(threads.map(clear, of_kinds))

    @property
    def _namespace(self) -> str:
        return self._common.namespace


def control_world(number: int) -> World:
    """Its slice is made last. Once its pod is scheduled, the scheduler works, and has seen the other worlds' slices.

    The pod selects its own device, since the scheduler's cache may still have an earlier control's.
    """
    mark = (Attribute("model", "string", f"control-{number}"),)
    return by_hand.world(by_hand.pool(Device("dev", mark)), by_hand.claim(by_hand.exactly(selectors=mark)))


def last_words(log: str) -> str:
    """Of the scheduler's last panic, the message and the innermost function of Kubernetes."""
    if not (panics := list(_PANIC.finditer(log))):
        # Something else, such as a lack of memory, may have killed it.
        raise HarnessError(f"The scheduler exited without a panic. Its log ends:\n{log[-2000:]}")
    frame = _FRAME.search(log, panics[-1].end())
    return panics[-1].group(1) + (f"\nin {frame.group()}" if frame else "")
