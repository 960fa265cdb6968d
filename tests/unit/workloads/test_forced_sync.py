"""When a wait hurries a kubelet that keeps its stock pace."""

from types import SimpleNamespace

import pytest

from dra_conformance import Needs
from dra_conformance.workloads import pod as pods

POD = {"metadata": {"name": "p", "namespace": "n", "uid": "u"}, "spec": {"nodeName": "node-1"}, "status": {}}
DENIED = {"reason": "Failed", "message": "forbidden: no relationship found between node 'node-1' and this object"}
BUSY = {"reason": "Failed", "message": "firmware busy"}


class SlowKubelet:
    """Stands for the API server too. The pod's next prepare, which fails, comes only when the pod is touched."""

    def __init__(self, *events):
        self.events, self.touches = list(events), 0

    def get(self, *_):
        return POD

    def all(self, *_, **__):
        return self.events

    def patch(self, *_):
        self.touches += 1
        self.events.append(BUSY)


@pytest.fixture(autouse=True)
def _no_pause_between_touches(monkeypatch):
    monkeypatch.setattr(pods, "_TOUCH_SECONDS", 0)


def pod_on(kubelet, *, measures_pace):
    cluster = SimpleNamespace(api=kubelet, dedicated=measures_pace, needs=Needs(stock_sync=measures_pace))
    return pods.Pod(cluster, POD)


@pytest.mark.parametrize("measures_pace", [False, True])
def test_a_first_try_that_the_node_authorizer_denied_is_followed_by_another(measures_pace):
    kubelet = SlowKubelet(DENIED)

    pod_on(kubelet, measures_pace=measures_pace).wait_for_event("Failed", containing="firmware busy")

    assert kubelet.touches == 1


@pytest.mark.parametrize(("event", "touches"), [(BUSY, 0), (DENIED, 1)])
def test_a_check_of_the_stock_pace_hurries_nothing_but_a_denial(event, touches):
    kubelet = SlowKubelet(event)
    pod = pod_on(kubelet, measures_pace=True)

    for _ in range(3):
        pod.prompt_kubelet()

    assert kubelet.touches == touches
