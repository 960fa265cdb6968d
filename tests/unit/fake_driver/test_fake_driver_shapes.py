"""The shapes and defects of `serve`, as a caller sees them on its real gRPC socket."""

import json
import os
from contextlib import ExitStack
from urllib.parse import urlsplit

import grpc
import pytest

from dra_conformance import wait_for
from fake_driver import defects, standalone
from fake_driver.__main__ import command_line
from fake_driver.plugin import dra_service
from fake_driver.plugin.containers import Containers
from fake_driver.publish.slices import SlicePublisher
from node_common import home as homes
from node_common.api import NodeApiError
from node_common.calls import CallLog, read_calls
from node_common.checkpoint import Refusal, read_checkpoint
from node_common.protos import dra_pb2, nri_pb2
from node_common.serving import serve

NAME = "fake.test"


class Server:
    """As much of an API server as the driver uses."""

    def __init__(self):
        self.objects, self.slices, self.applied = {"version": {"gitVersion": "v1.34.3"}}, {}, []

    def find(self, path):
        return self.objects.get(path.rpartition("/")[2])

    def request(self, method, path, body=None):
        if method == "PATCH":
            self.applied.append((urlsplit(path).query, body["status"]))
            return self.objects[body["metadata"]["name"]]["status"].update(body["status"])
        if path.endswith("/resourceclaims"):
            return {"items": []}
        if "resourceslices" not in path:
            if found := self.find(path):
                return found
            raise NodeApiError("not found", 404)
        if method == "GET":
            return {"items": list(self.slices.values())}
        if method == "DELETE":
            return self.slices.pop(path.rpartition("/")[2])
        self.slices[body["metadata"].get("name", "generated")] = body
        return {"metadata": {"uid": "any"}}


class Driver:
    def __init__(self):
        self.api, self.running = Server(), ExitStack()

    def start(self, *flags):
        self.running.close()
        arguments = command_line().parse_args(["serve", f"--name={NAME}", "--node-name=node", *flags])
        self.hooks = standalone.assemble(arguments, lambda: self.api)
        self.home, self.log = self.hooks.home, CallLog(self.hooks.home.calls_file)
        self.hooks.on_start()
        self.hooks.nri_connected.set()
        self.containers = Containers(self.hooks, self.api)
        server = serve(self.home.dra_socket, dra_service.DraService(self.hooks, self.log).services())
        self.running.callback(lambda: server.stop(None).wait())
        self.channel = self.running.enter_context(grpc.insecure_channel(f"unix:{self.home.dra_socket}"))

    def claim(self, name, *devices, config=None, **fields):
        results = [{"driver": NAME, "request": "r", "pool": "node", "device": one, **fields} for one in devices]
        configs = [{"opaque": {"driver": NAME, "parameters": config}}] if config else []
        status = {"allocation": {"devices": {"results": results, "config": configs}}, "reservedFor": [{"uid": "pod"}]}
        self.api.objects[name] = {"metadata": {"name": name, "uid": name, "namespace": "ns"}, "status": status}
        return name

    def begin(self, method, *claims):
        request = dra_pb2.ClaimsRequest(claims=[dra_pb2.Claim(namespace="ns", uid=uid, name=uid) for uid in claims])
        reply = dra_pb2.PrepareReply if method == dra_service.PREPARE else dra_pb2.UnprepareReply
        call = self.channel.unary_unary(f"/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/{method}", None, reply.FromString)
        return call.future(request.SerializeToString(), 60)

    def prepare(self, claim):
        return self.begin(dra_service.PREPARE, claim).result().claims[claim]

    def unprepare(self, claim):
        return self.begin(dra_service.UNPREPARE, claim).result().claims[claim]

    def env(self, claim):
        devices = json.loads(self.home.cdi_file(claim).read_text())["devices"]
        return [entry for device in devices for entry in device["containerEdits"]["env"]]

    def publish(self):
        SlicePublisher(self.hooks, self.log).reconcile(self.home.script())
        return [found["spec"] for found in self.api.slices.values()]

    def create(self, pod, container, claim=None, namespace="ns"):
        """The device nodes that NRI adds. The pod's containers init and main name the claim, and sibling does not."""
        uses = {"resources": {"claims": [{"name": "c"}] if claim else []}}
        spec = {
            "resourceClaims": [{"name": "c", "resourceClaimName": claim}] if claim else [],
            "initContainers": [{"name": "init", **uses}],
            "containers": [{"name": "main", **uses}, {"name": "sibling"}],
        }
        self.api.objects[pod] = {"metadata": {"uid": pod}, "spec": spec}
        sandbox = nri_pb2.Pod(name=pod, uid=pod, namespace=namespace)
        adjustment = self.containers.create(sandbox, nri_pb2.Container(name=container))
        return [device.path for device in adjustment.linux.devices] if adjustment else []


@pytest.fixture
def fake(short_tmp, monkeypatch):
    for root in ("HOMES", "KUBELET_ROOT", "CDI_ROOT"):
        monkeypatch.setattr(homes, root, short_tmp / root)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {4, 5})
    driver = Driver()
    with driver.running:
        yield driver


@pytest.mark.parametrize("flags", ["--devices=2001", "--shares=0", "--start-delay=nan", "--partitions --pin-cores"])
def test_wrong_flags_are_refused(fake, flags):
    with pytest.raises(ValueError, match=r"--|a delay"):
        fake.start(*flags.split())


@pytest.mark.parametrize("defect", defects.catalogue())
def test_every_defect_starts_with_no_other_flag(fake, defect):
    fake.start(f"--defect={defect}")

    assert all(getattr(fake.hooks.shape, flag) for flag in fake.hooks.needs)
    assert fake.publish()[0]["driver"] == NAME


def test_publishes_once_does_not_restore_the_slices_that_it_started_on(fake):
    fake.start()
    fake.publish()
    fake.start("--defect=publishes-once")
    fake.api.slices.clear()

    assert fake.publish() == []


def test_a_large_pool_keeps_its_generation_until_its_devices_change(fake):
    fake.start("--devices=1100")
    fake.publish()
    fake.api.slices.popitem()

    assert [one["pool"] for one in fake.publish()] == [{"name": "node", "generation": 1, "resourceSliceCount": 44}] * 44
    fake.start("--devices=128")
    assert [one["pool"] for one in fake.publish()] == [{"name": "node", "generation": 2, "resourceSliceCount": 1}]


@pytest.mark.parametrize(("version", "layout"), [("v1.34.3", [(6, 2)]), ("v1.35.0-gke.1", [(6, 0), (0, 2)])])
def test_counters_are_where_the_server_wants_them(fake, version, layout):
    fake.api.objects["version"]["gitVersion"] = version
    fake.start("--partitions")

    assert [(len(one.get("devices", [])), len(one.get("sharedCounters", []))) for one in fake.publish()] == layout


def test_overlapping_partitions_are_refused(fake):
    fake.start("--partitions")

    errors = [fake.prepare(fake.claim(name, name)).error for name in ("dev-0-half-0", "dev-0", "dev-0-half-1")]

    assert [bool(error) for error in errors] == [False, True, False]


@pytest.mark.parametrize(("flags", "slots"), [([], "2,3"), (["--defect=forgets-at-restart"], "0,1")])
def test_shares_have_their_own_slots_across_a_restart(fake, flags, slots):
    a, b, c = (fake.claim(name, "dev-0", shareID=f"id-{name}", consumedCapacity={"slots": "2"}) for name in "abc")
    fake.start("--shares=4", *flags)
    assert fake.prepare(a).devices[0].cdi_device_ids == [f"{NAME}/device=id-a-dev-0"]

    fake.start("--shares=4", *flags)
    fake.prepare(b)

    assert f"FAKE_SLOTS={slots}" in fake.env(b)
    assert bool(fake.prepare(c).error) == (not flags)


def test_all_or_nothing(fake):
    fake.start("--all-or-nothing")

    assert "all 2 devices" in fake.prepare(fake.claim("a", "dev-0")).error
    assert len(fake.prepare(fake.claim("b", "dev-0", "dev-1")).devices) == 2


def test_slow_work_stops_when_the_caller_gives_up(fake):
    fake.start("--prepare-delay=600")
    call = fake.begin(dra_service.PREPARE, fake.claim("a", "dev-0"))
    wait_for("the call to begin", lambda: read_calls(fake.home.calls_file))

    call.cancel()

    assert fake.unprepare("other").error == ""
    assert (read_checkpoint(fake.home), fake.home.cdi_files()) == ({}, [])


@pytest.mark.parametrize(("flags", "refused"), [([], False), (["--defect=keeps-devices-after-failed-write"], True)])
def test_a_failed_cdi_write_is_rolled_back(fake, flags, refused):
    fake.start(*flags)
    homes.CDI_ROOT.touch()
    assert "cannot write the CDI spec" in fake.prepare(fake.claim("a", "dev-0")).error
    assert read_checkpoint(fake.home) == {}

    homes.CDI_ROOT.unlink()

    assert bool(fake.prepare("a").error) == refused


@pytest.mark.parametrize("flag", ["--no-config", "--defect=accepts-any-config"])
def test_a_bad_configuration_can_be_ignored(fake, flag):
    fake.start(flag)

    fake.prepare(fake.claim("a", "dev-0", config={"stray": True}))

    assert "FAKE_MODE=normal" in fake.env("a")


def test_claim_status_is_applied_and_withdrawn_by_one_manager(fake):
    fake.start("--claim-status")

    fake.prepare(fake.claim("a", "dev-0")), fake.unprepare("a")

    (manager, written), withdrawn = fake.api.applied
    assert written["devices"][0]["conditions"][0]["type"] == "Ready"
    assert withdrawn == (manager, {})


def test_nri_only_delivers_to_the_containers_that_name_the_claim(fake):
    fake.start("--nri-only")
    (device,) = fake.prepare(fake.claim("a", "dev-1")).devices
    fake.start("--nri-only")

    assert (device.cdi_device_ids, fake.home.cdi_files()) == ([], [])
    for pod in ("pod", "second"):
        assert [fake.create(pod, one, "a") for one in ("init", "main", "sibling")] == [["/dev/fake-dev-1"]] * 2 + [[]]
    fake.hooks.nri_connected.clear()
    assert "not connected" in fake.prepare("a").error


def test_without_sharing_a_second_pod_waits_for_the_first_to_stop(fake):
    fake.start("--nri-only", "--no-sharing")
    fake.prepare(fake.claim("a", "dev-0")), fake.create("pod", "main", "a")
    fake.start("--nri-only", "--no-sharing")

    with pytest.raises(Refusal, match="cannot be shared"):
        fake.create("second", "main", "a")
    fake.containers.pod_stops(nri_pb2.Pod(uid="pod"))
    assert fake.create("second", "main", "a") == ["/dev/fake-dev-0"]


def test_with_no_core_left_only_plain_containers_beside_the_claims_are_refused(fake):
    fake.start("--pin-cores", "--nri")
    fake.prepare(fake.claim("a", "dev-0", "dev-1"))

    with pytest.raises(Refusal, match="every core"):
        fake.create("plain", "main")
    assert fake.create("plain", "main", namespace="other") == []
    assert fake.containers.create(nri_pb2.Pod(namespace="ns"), nri_pb2.Container(env=fake.env("a"))) is None


@pytest.mark.parametrize(
    ("defect", "ids", "shown"),
    [
        ("first-device-only", [1, 0], ["dev-0"]),
        ("same-device-for-all", [1, 1], ["dev-0", "dev-0"]),
        ("repeat-has-no-cdi-ids", [0, 0], ["dev-0", "dev-1"]),
        ("repeat-has-other-edits", [1, 1], ["dev-1", "dev-0"]),
        ("omits-device-from-reply", [2], ["dev-0", "dev-1"]),
        ("common-cdi-id-first", [2, 2], ["dev-0", "dev-1"]),
    ],
)
def test_defects_in_what_a_repeated_prepare_of_two_devices_gives(fake, defect, ids, shown):
    fake.start(f"--defect={defect}")
    fake.prepare(fake.claim("a", "dev-0", "dev-1"))

    assert [len(device.cdi_device_ids) for device in fake.prepare("a").devices] == ids
    assert [entry.partition("=")[2] for entry in fake.env("a") if entry.startswith("FAKE_DEVICE=")] == shown


def test_only_the_first_new_claim_after_a_restart_gets_an_empty_reply(fake):
    fake.start("--defect=empty-reply-after-restart")
    assert fake.prepare(fake.claim("a", "dev-0")).devices
    fake.start("--defect=empty-reply-after-restart")

    results = [fake.prepare(claim) for claim in ("a", fake.claim("b", "dev-1"), "b")]

    assert [(len(result.devices), result.error) for result in results] == [(1, ""), (0, ""), (1, "")]


def test_a_cancelled_call_can_land_after_unprepare(fake):
    fake.start("--defect=finishes-cancelled-call-late", "--fault=hang,times=1")
    call = fake.begin(dra_service.PREPARE, fake.claim("a", "dev-0"))
    wait_for("the call to begin", lambda: read_calls(fake.home.calls_file))
    call.cancel()
    wait_for("the call to end", lambda: read_calls(fake.home.calls_file)[0].ended)

    assert (fake.prepare("a").error, fake.unprepare("a").error) == ("", "")

    assert (set(read_checkpoint(fake.home)), len(fake.home.cdi_files())) == ({"a"}, 1)
