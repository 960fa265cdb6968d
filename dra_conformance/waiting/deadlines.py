"""How long each kind of step may take."""

from enum import Enum

_scale = 1.0
_resync_seconds = 0


def set_timeout_scale(scale: float) -> None:
    global _scale
    _scale = scale


def allow_for_stock_resync(on: bool) -> None:
    """Each wait that a retry of the kubelet may end gets time for two of them."""
    global _resync_seconds
    _resync_seconds = 2 * 90 if on else 0


def time_for_retries() -> float:
    return _resync_seconds


def timeout_scale() -> float:
    return _scale


class Deadline(Enum):
    """How long each kind of step may take before it counts as not having happened."""

    API_CALL = (30, "one call to the API server or a node")
    WATCH = (10, "a watch to deliver what a list has already shown")
    THROTTLING = (120, "an API server to stop asking for patience, or to finish a long reply")
    CREDENTIAL = (180, "a credential plugin that has no terminal, but may wait for a login in a browser")
    CLUSTER_START = (120, "a cluster to start")
    NODE_START = (90, "a kubelet or a node to come back")
    DRIVER_START = (60, "a driver to register and publish")
    REGISTRATION = (90, "a vendor's program to register")
    BINDING = (120, "a driver to set a device's binding conditions")
    SETTLE = (2, "work that goes on in the background to show")
    DRIVER_REACTION = (20, "a vendor's driver to get over an error, or to finish what it began")
    CONTROLLER = (60, "a driver's controller to catch up after a fault, with its informers' back-off")
    LEAK = (5, "a driver to refuse a health stream that it does not serve")
    SET_UP = (5, "Kubernetes to get over what keeps a driver's pod from being made or started")
    UNPREPARE = (40, "a pod to go, with a failed unprepare retried")
    REACTION = (40, "a component to react to a change")
    POD_START = (60, "a pod to start")
    POD_END = (60, "a pod to end or go")
    POD_GC = (60, "the pod garbage collector, which runs every 20 s")
    KUBELET_GRACE = (75, "the kubelet's 30 s timers: stale health, and the slices of a lost driver")
    CONTAINER_GC = (100, "the kubelet's garbage collection of containers, once a minute")
    SLICE_CACHE = (120, "the Go helper to recreate a slice when nothing else is amiss: 60 s of cache, and a 30 s delay")
    REPUBLISH = (180, "the Go helper to recreate a slice: its cache hides the loss for 60 s, and its retries back off")
    CALL_TIMEOUT = (90, "the kubelet's 45 s limit on a call")
    STOCK_RESYNC = (130, "a stock kubelet's pod resync, every 60 to 90 s")
    NODE_LOSS = (120, "the node controller to give up on a node, 50 s after its last heartbeat")
    ORPHAN_GC = (120, "the pod garbage collector to delete the pods of a Node that has been gone for 40 s")
    RECONCILE = (140, "the kubelet's sweep for claims that no pod uses, once a minute")
    KIND_CREATE = (300, "kind to run kubeadm on every node")
    SHRINK = (600, "a failing sequence to be shortened; no trial begins after it")
    IMAGE_DOWNLOAD = (1800, "a node to pull an image")

    @property
    def seconds(self) -> float:
        may_need_retry = self.name in ("POD_START", "POD_END", "UNPREPARE", "REACTION", "CALL_TIMEOUT", "CONTROLLER")
        return self.value[0] * _scale + _resync_seconds * may_need_retry

    def __str__(self) -> str:
        return f"{self.seconds:g} s (this suite's limit; --timeout-scale raises it)"
