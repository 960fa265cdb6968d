"""Waits and holds that a watch feeds."""

import json
import threading
from contextlib import closing
from urllib.parse import parse_qsl, urlsplit

import pytest

from dra_conformance import Signal, WaitTimeout, hold, wait_for
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api
from dra_conformance.waiting import deadlines, observer
from dra_conformance.waiting.waits import passing_of
from tools import synthetic


class Handler(synthetic.Handler):
    """Serves one pod. `states` has each phase that it has had, and None where it was absent."""

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        verb = "watch" if "watch" in query else "list" if url.path.endswith("/pods") else "get"
        server.requests.append(verb)
        version = len(server.states) - 1
        if verb in server.refusals:
            self._reply(403, {"message": "refused"})
        elif verb == "watch":
            self._stream(int(query["resourceVersion"]) + 1)
        elif verb == "list":
            items = [self._pod(version)] if server.states[version] else []
            self._reply(200, {"metadata": {"resourceVersion": str(version)}, "items": items})
        else:
            self._reply(200 if server.states[version] else 404, self._pod(version))

    def _pod(self, version):
        return {"metadata": {"name": "p", "resourceVersion": str(version)}, "status": self.server.states[version]}

    def _stream(self, version):
        self.send_response(200)
        self.end_headers()
        while not self.server.ends_watches.wait(self.server.lag):
            if version < len(self.server.states):
                change = "MODIFIED" if self.server.states[version] else "DELETED"
                self.wfile.write(json.dumps({"type": change, "object": self._pod(version)}).encode() + b"\n")
                version += 1


@pytest.fixture
def server(tmp_path):
    with synthetic.serving(tmp_path, Handler) as serving:
        serving.states, serving.lag, serving.ends_watches = ["Failed", "Pending"], 0.001, threading.Event()
        yield serving
        serving.ends_watches.set()


@pytest.fixture
def api(server):
    with closing(Api(server.kubeconfig)) as opened:
        yield opened


@pytest.fixture
def phase(api):
    return lambda: (api.get(kinds.POD, "p", "team") or {}).get("status")


def happening(server, *states, then):
    """A signal at whose second reading the states come and go, between two requests of any poll."""
    readings = iter([[], states])

    def fired():
        coming = next(readings, [])
        server.states += coming
        return bool(coming) and then

    return Signal("the bell rings", fired)


@pytest.mark.parametrize("lag", [0.001, 0.2])
@pytest.mark.parametrize("breach", ["Running", None])
def test_a_hold_sees_a_state_that_is_over_before_the_signal_is_read(server, phase, breach, lag):
    server.lag = lag
    signal = happening(server, breach, "Pending", then=True)

    with pytest.raises(AssertionError, match=f"Seen: {breach or 'none'}"):
        hold("the pod to stay Pending", phase, lambda seen: seen == "Pending", until=signal)


def test_a_hold_sees_nothing_from_before_it_began(server, phase):
    signal = happening(server, "Pending", then=True)

    assert hold("the pod to stay Pending", phase, lambda seen: seen == "Pending", until=signal) == "Pending"


def test_a_wait_sees_a_short_lived_state_of_a_list(server, api):
    signal = happening(server, "Running", None, then=False)

    def phases():
        return [pod["status"] for pod in api.all(kinds.POD, "team")]

    assert wait_for("a start", phases, lambda seen: "Running" in seen, before=signal, however_brief=True) == ["Running"]


def test_unless_asked_to_a_wait_accepts_no_state_that_is_already_over(server, phase):
    signal = happening(server, "Running", "Failed", then=True)

    with pytest.raises(WaitTimeout, match="Last seen: Failed"):
        wait_for("a running pod", phase, "Running".__eq__, before=signal)


def test_nothing_is_asked_while_nothing_changes(server, phase):
    hold("the pod to stay", phase, until=passing_of(0.3))

    assert server.requests == ["list", "watch", "list"]


def test_a_wait_that_is_over_at_once_opens_no_watch(server, phase):
    wait_for("the pod", phase)

    assert server.requests == ["list"]


def test_an_old_state_is_never_seen_beside_a_later_one(server, api, phase):
    def both():
        first = phase()
        return first, api.request("GET", kinds.POD.path("team", "p"))["status"] if first == "Running" else first

    signal = happening(server, "Running", "Succeeded", then=True)

    assert hold("agreement", both, lambda seen: seen[0] == seen[1], until=signal) == ("Succeeded", "Succeeded")


def test_what_is_done_on_the_side_leaves_the_watch_in_use(server, api, phase):
    def prompting():
        with observer.unobserved():
            api.get(kinds.POD, "p", "team")
        return phase()

    with pytest.raises(AssertionError, match="Running"):
        hold("Pending", prompting, "Pending".__eq__, until=happening(server, "Running", "Pending", then=True))


@pytest.mark.parametrize("trouble", ["may not list", "may not watch", "watch ends", "watch is silent"])
def test_without_a_watch_it_polls(server, phase, trouble, monkeypatch):
    monkeypatch.setattr(observer, "_RESYNC_SECONDS", 0.1)
    monkeypatch.setattr(deadlines, "_scale", 0.1)
    server.refusals[trouble.removeprefix("may not ")] = 403
    server.lag = 60
    if trouble == "watch ends":
        server.ends_watches.set()
    signal = happening(server, "Running", then=False)

    assert wait_for("a start", phase, lambda seen: seen == "Running", before=signal) == "Running"
    assert server.requests[-1] == "get"
