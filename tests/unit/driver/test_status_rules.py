"""A claim's status.devices after a conflict, on its second use, and after unprepare."""

import json
from types import SimpleNamespace as Stub

import pytest

from dra_conformance.driver.calls.claim_status import OtherWriter
from dra_conformance.driver.devices import status_rules
from dra_conformance.driver.devices.claim_ref import ClaimRef


def entry(device="gpu-0", ready=None, **fields):
    return {"device": device, "conditions": [{"type": "Ready", "status": ready}] if ready else []} | fields


def test_a_second_use_needs_the_sorts_of_thing_that_the_first_had_whatever_its_device():
    first = [entry(ready="True", data={"a": 1})]

    assert status_rules.lacking([entry("gpu-1", "True", data={"a": 2}, networkData={"ips": ["a"]})], first) == []
    assert len(status_rules.lacking([entry(ready="False", data={"a": 1})], first)) == 1
    assert len(status_rules.lacking([], first)) == 3
    assert status_rules.lacking([entry()], [entry(ready="False")]) == []


@pytest.mark.parametrize(
    ("found", "is_stale"),
    [
        (entry("gpu-1", data={"pod": "namespace/pod-1"}), True),
        (entry("gpu-1", data={"path": "/dev/gpu-0"}), True),
        (entry("gpu-1", data={"pod": "pod-12"}), False),
        (entry("gpu-0-half", data={"parent": "gpu-0"}), False),
    ],
)
def test_an_entry_is_stale_if_it_names_what_has_gone(found, is_stale):
    assert bool(status_rules.naming([found], ["pod-1", "gpu-0"])) is is_stale


def test_after_unprepare_only_what_came_with_the_pod_is_a_sign_of_use():
    in_use = [entry(ready="True", networkData={"ips": ["192.0.2.1/24"]})]
    idle = [entry(ready="False", data={"model": "a"}, networkData={"hardwareAddress": "02:00:00:00:00:01"})]

    assert status_rules.signs_of_use(in_use, []) == ["gpu-0 still has networkData.ips", "gpu-0 still has Ready=True"]
    assert status_rules.signs_of_use(in_use, in_use) == status_rules.signs_of_use(idle, []) == []


class Server:
    def __init__(self):
        results = [{"driver": name, "pool": "node", "device": "dev-0"} for name in ("own", "other")]
        self.claim = {"metadata": {"resourceVersion": 0}, "status": {"allocation": {"devices": {"results": results}}}}
        api = Stub(get=lambda *_: self.claim, raw=lambda _, __, body, *___: self.store(body["status"]["devices"]))
        self.other = OtherWriter(api, ClaimRef("namespace", "claim"), "own")

    def store(self, entries):
        self.claim["metadata"]["resourceVersion"] += 1
        self.claim["status"]["devices"] = entries
        return json.dumps(self.claim)


def test_the_other_writer_contests_each_write_but_no_retry():
    server = Server()

    server.other.get_in_first()
    server.other.get_in_first()
    server.store(server.claim["status"]["devices"])
    server.other.get_in_first()

    assert (server.other.writes, server.other.damage()) == (2, None)


def test_its_next_write_does_not_hide_that_its_entry_was_lost():
    server = Server()
    server.other.get_in_first()

    server.store([])
    server.other.get_in_first()

    assert server.other.damage() == "it is gone"
