"""A watch hands on each change as it comes, and says how it ended."""

import json
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import parse_qsl, urlsplit

import pytest

from dra_conformance.errors import ClusterDown
from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.waiting import deadlines
from tools import synthetic

END, CUT = b"", None
POD = synthetic.pod("p")


class Handler(synthetic.Handler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))
        if "watch" not in query or self.server.refusals:
            return super().do_GET()
        self.server.requests.append(query)
        self.send_response(200)
        self.send_header(*(("Transfer-Encoding", "chunked") if self.server.is_chunked else ("Connection", "close")))
        self.end_headers()
        while (chunk := self.server.chunks.get()) is not CUT:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if self.server.is_chunked else chunk)
            if chunk == END:
                return None
        self.close_connection = True
        return None


@pytest.fixture
def server(tmp_path):
    with synthetic.serving(tmp_path, Handler) as serving:
        serving.chunks, serving.is_chunked = queue.Queue(), True
        yield serving
        serving.chunks.put(CUT)


@pytest.fixture
def api(server):
    with closing(Api(server.kubeconfig)) as opened:
        yield opened


def event(kind, content=POD):
    return json.dumps({"type": kind, "object": content}).encode() + b"\n"


def send(server, *chunks):
    for chunk in chunks:
        server.chunks.put(chunk)


@pytest.mark.parametrize("is_chunked", [True, False])
def test_each_change_comes_before_the_next_is_sent(server, api, is_chunked):
    server.is_chunked = is_chunked
    changes = iter(api.watch(kinds.POD, "team", "7"))

    for kind in ("ADDED", "MODIFIED", "DELETED"):
        send(server, event("BOOKMARK") + event(kind)[:9], event(kind)[9:])
        assert next(changes) == (kind, POD)
    send(server, END)

    assert list(changes) == []
    assert api.all(kinds.POD) == []


@pytest.mark.parametrize(("version", "asked"), [("7", {"resourceVersion": "7"}), ("", {})])
def test_the_server_has_the_request_when_watch_returns(server, api, version, asked):
    with closing(api.watch(kinds.POD, None, version, labels="a=b", fields="c=d")):
        assert server.requests == [{"watch": "true", "labelSelector": "a=b", "fieldSelector": "c=d", **asked}]


def test_a_refusal_is_raised_at_once(server, api):
    server.refusals["pods"] = 403

    with pytest.raises(ApiError, match="403"):
        api.watch(kinds.POD, None, "")


def test_an_expired_version_is_an_error(server, api):
    send(server, event("ERROR", {"code": 410, "reason": "Expired", "message": "too old resource version"}), END)

    with pytest.raises(ApiError, match="too old") as raised:
        list(api.watch(kinds.POD, None, "1"))

    assert raised.value.status == 410


@pytest.mark.parametrize("chunks", [[CUT], [event("ADDED")[:9], END]], ids=["connection", "event"])
def test_a_stream_that_is_cut_is_an_error(server, api, chunks):
    send(server, *chunks)

    with pytest.raises(ClusterDown, match="broke"):
        list(api.watch(kinds.POD, None, ""))


def test_closing_a_watch_that_has_ended_breaks_no_other(server, api):
    send(server, event("ADDED") + event("DELETED"), END)
    first = api.watch(kinds.POD, None, "")
    time.sleep(0.1)
    changes = iter(first)
    next(changes)
    # The reader has met the end, and has not closed the watch yet.
    first._lines._read()
    second = api.watch(kinds.POD, None, "")

    first.close()
    send(server, event("MODIFIED"), END)

    assert list(second) == [("MODIFIED", POD)]


def test_silence_has_no_limit(server, api, monkeypatch):
    monkeypatch.setattr(deadlines, "_scale", 0.01)
    with ThreadPoolExecutor() as threads:
        changes = threads.submit(list, api.watch(kinds.POD, None, ""))
        time.sleep(1)
        send(server, event("ADDED"), END)

        assert changes.result(10) == [("ADDED", POD)]


@pytest.mark.parametrize("chunks", [[], [event("ADDED")[:9]]], ids=["idle", "within an event"])
def test_closing_ends_a_blocked_reader_quietly(server, api, chunks):
    send(server, *chunks)
    watch = api.watch(kinds.POD, None, "")
    with ThreadPoolExecutor() as threads:
        changes = threads.submit(list, watch)
        time.sleep(0.1)
        watch.close()

        assert changes.result(10) == []
    assert api.all(kinds.POD) == []
