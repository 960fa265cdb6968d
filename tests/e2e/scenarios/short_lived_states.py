"""States that last only from one request to the next, on a real API server."""

import threading

import pytest

from dra_conformance import Signal, check, hold
from dra_conformance.kube import kinds


def flicker(change, undo):
    """A signal that fires once the change has come and gone."""
    thread = threading.Timer(0.5, lambda: (change(), undo()))
    thread.start()
    return Signal("it has come and gone", lambda: not thread.is_alive())


@check("BRIEF-1", "A hold sees a label that is removed at once")
def test_label(workloads, cluster):
    pod = workloads.gated_pod()

    def label(value):
        return lambda: cluster.api.patch(kinds.POD, pod.name, pod.namespace, {"metadata": {"labels": {"brief": value}}})

    for _ in range(5):
        signal = flicker(label("yes"), label(None))
        with pytest.raises(AssertionError, match="brief"):
            hold("no label", lambda: pod.object()["metadata"]["labels"], lambda seen: "brief" not in seen, until=signal)
        hold("the pod", pod.object, until=signal)


@check("BRIEF-2", "A pod's hold and the timeline see a phase that ends at once")
def test_phase(workloads, cluster):
    pod = workloads.gated_pod()

    def phase(name):
        return lambda: cluster.api.patch(kinds.POD, pod.name, pod.namespace, {"status": {"phase": name}}, "status")

    signal = flicker(phase("Unknown"), phase("Pending"))
    with pytest.raises(AssertionError, match="Unknown"):
        pod.stays_pending(until=signal)
    hold("the pod", pod.object, until=flicker(bool, bool))
