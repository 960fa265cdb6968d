"""The fake driver's faults, as a caller sees them on its real gRPC socket."""

import json
import signal
import socket
import threading
from contextlib import closing
from types import SimpleNamespace

import grpc
import msgspec
import pytest

from dra_conformance import wait_for
from fake_driver.hooks import DriverHooks
from fake_driver.plugin import dra_service, health_service
from fake_driver.plugin.registration import RegistrationService
from fake_driver.state import cdi
from node_agent.inspect import registry
from node_common import home as homes
from node_common.calls import CallLog, read_calls
from node_common.checkpoint import read_checkpoint
from node_common.protos import dra_pb2, health_pb2
from node_common.script import Device, Flap, Script, ScriptedFault
from node_common.serving import serve

NAME = "fake.test"
ALLOCATIONS = {
    "a": {"device": "dev-0"},
    "b": {"device": "dev-1"},
    "also-a": {"device": "dev-0"},
    "stray": {"device": "dev-9"},
    **{f"cpu-{number}": {"device": "cpus", "consumedCapacity": {"cpu": "500m"}} for number in range(3)},
}


def read_claim(_, path):
    name = path.rpartition("/")[2]
    results = [{"driver": NAME, "request": "r", "pool": "node", **ALLOCATIONS[name]}]
    return {
        "metadata": {"name": name, "uid": name, "namespace": "ns"},
        "status": {"allocation": {"devices": {"results": results}}},
    }


class Driver:
    def __init__(self):
        self.home = homes.Home(NAME)
        devices = [Device("dev-0"), Device("dev-1"), Device("cpus", capacity={"cpu": "2"}, cores=[4, 5])]
        self.home.write_script(Script(NAME, devices=devices))
        self._start()

    def _start(self):
        log = CallLog(self.home.calls_file)
        hooks = DriverHooks(self.home, SimpleNamespace(request=read_claim), "node")
        services = dra_service.DraService(hooks, log).services()
        self._server = serve(self.home.dra_socket, services | health_service.HealthService(hooks, log).services())
        self._channel = grpc.insecure_channel(f"unix:{self.home.dra_socket}")

    def close(self):
        self._channel.close()
        self._server.stop(None).wait()

    def restart(self):
        self.close()
        self._start()

    def tell(self, **changes):
        self.home.write_script(msgspec.structs.replace(self.home.script(), **changes))

    def inject(self, kind, **fields):
        self.tell(faults=[ScriptedFault(1, kind, **fields)])

    def begin(self, method, *claims, version="v1", timeout=60):
        name, reply = {
            "prepare": (dra_service.PREPARE, dra_pb2.PrepareReply),
            "unprepare": (dra_service.UNPREPARE, dra_pb2.UnprepareReply),
        }[method]
        request = dra_pb2.ClaimsRequest(claims=[dra_pb2.Claim(namespace="ns", uid=uid, name=uid) for uid in claims])
        path = f"/k8s.io.kubelet.pkg.apis.dra.{version}.DRAPlugin/{name}"
        return self._channel.unary_unary(path, None, reply.FromString).future(request.SerializeToString(), timeout)

    def errors(self, method, *claims):
        return {uid: result.error for uid, result in self.begin(method, *claims).result().claims.items()}

    def health(self):
        """The state of dev-0 in each report of a new stream."""
        path = f"/v1.DRAResourceHealth/{health_service.WATCH}"
        stream = self._channel.unary_stream(path, None, health_pb2.HealthReport.FromString)(b"", timeout=60)
        return (health_pb2.Health.Name(report.devices[0].health) for report in stream)

    def calls(self):
        return read_calls(self.home.calls_file)

    def prepared(self):
        return set(read_checkpoint(self.home))

    def pinned_cores(self, claim):
        devices = json.loads(self.home.cdi_file(claim).read_text())["devices"]
        return ",".join(device["containerEdits"]["hooks"][0]["args"][-1] for device in devices)


@pytest.fixture
def fake(short_tmp, monkeypatch):
    for root in ("HOMES", "KUBELET_ROOT", "CDI_ROOT"):
        monkeypatch.setattr(homes, root, short_tmp / root)
    with closing(Driver()) as started:
        yield started


@pytest.fixture(params=["prepare", "unprepare"])
def method(request, fake):
    if request.param == "unprepare":
        fake.errors("prepare", "a", "b")
    return request.param


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_honest_work(fake, version):
    (device,) = fake.begin("prepare", "a", version=version).result().claims["a"].devices

    spec = json.loads(fake.home.cdi_file("a").read_text())
    assert device.cdi_device_ids == [f"{spec['kind']}={spec['devices'][0]['name']}"]
    assert "FAKE_DEVICE=dev-0" in spec["devices"][0]["containerEdits"]["env"]
    assert fake.errors("unprepare", "a") == fake.errors("unprepare", "a") == {"a": ""}
    assert (fake.prepared(), fake.home.cdi_files()) == (set(), [])
    assert [call.ok for call in fake.calls()] == [True] * 3
    assert fake.calls()[0].api_version == version


@pytest.mark.parametrize(
    ("uid_map", "edit"), [("  0  0 4294967295\n", "deviceNodes"), ("0 1000 1\n1 100000 65536\n", "mounts")]
)
def test_in_a_user_namespace_the_device_is_mounted(fake, monkeypatch, tmp_path, uid_map, edit):
    (tmp_path / "uid_map").write_text(uid_map)
    monkeypatch.setattr(cdi, "_UID_MAP", tmp_path / "uid_map")
    monkeypatch.setattr(cdi, "can_make_device_nodes", cdi.can_make_device_nodes.__wrapped__)

    fake.errors("prepare", "a")

    (device,) = json.loads(fake.home.cdi_file("a").read_text())["devices"]
    assert device["containerEdits"].keys() == {"env", edit}
    assert "/dev/fake-dev-0" in device["containerEdits"][edit][0].values()


def test_a_device_that_is_held_or_unknown_is_refused(fake):
    errors = fake.errors("prepare", "a", "also-a", "stray")

    assert "already prepared" in errors["also-a"]
    assert "no device 'dev-9'" in errors["stray"]
    assert fake.prepared() == {"a"}


@pytest.mark.parametrize(("scope", "hit"), [({}, "ab"), ({"claim": "a"}, "a"), ({"device": "dev-1"}, "b")])
def test_an_error_hits_its_scope_for_good(fake, method, scope, hit):
    fake.inject("error", method=method, message="busy", **scope)

    for _ in range(3):
        assert fake.errors(method, "a", "b") == {uid: "busy" if uid in hit else "" for uid in "ab"}
    assert fake.prepared() == (set(hit) if method == "unprepare" else set("ab") - set(hit))


def test_only_calls_in_scope_use_up_a_faults_turns_and_a_restart_gives_none_back(fake):
    fake.inject("error", message="busy", claim="a", times=2)
    fake.errors("prepare", "b"), fake.errors("unprepare", "a")
    assert fake.errors("prepare", "a") == {"a": "busy"}

    fake.restart()

    assert [fake.errors("prepare", "a")["a"] for _ in range(2)] == ["busy", ""]
    assert [call.faults for call in fake.calls()] == [[], [], [1], [1], []]


@pytest.mark.parametrize(("kind", "field"), [("error", dra_pb2.UNKNOWN), ("permanent-error", dra_pb2.PERMANENT)])
def test_only_a_permanent_error_sets_the_proposed_field(fake, kind, field):
    fake.inject(kind)

    result = fake.begin("prepare", "a").result().claims["a"]

    assert (result.error, result.error_type, len(result.devices)) == ("injected fault", field, 0)


def test_grpc_error(fake, method):
    fake.inject("grpc-error", method=method, code="INTERNAL", message="oops")

    error = fake.begin(method, "a").exception()

    assert (error.code(), error.details()) == (grpc.StatusCode.INTERNAL, "oops")
    assert fake.calls()[-1].error == "INTERNAL: oops"


def test_malformed_replies(fake, method):
    fake.inject("omit-claim", method=method, claim="a")
    assert set(fake.errors(method, "a", "b")) == {"b"}
    fake.inject("extra-claim", method=method)
    assert set(fake.errors(method, "a", "b")) > {"a", "b"}
    assert not any(call.ok for call in fake.calls()[-2:])


def test_delay(fake):
    fake.inject("delay", seconds=0.2)

    assert fake.errors("prepare", "a") == {"a": ""}
    assert fake.calls()[0].seconds >= 0.2


def test_a_hang_is_a_barrier_for_its_claim_alone(fake):
    fake.inject("hang", claim="a")
    hung = fake.begin("prepare", "a")
    wait_for("the call to begin", fake.calls)

    assert fake.errors("prepare", "b") == {"b": ""}
    assert (hung.done(), fake.calls()[0].ended) == (False, None)
    fake.tell(faults=[])
    assert hung.result().claims["a"].devices


def test_a_hang_that_the_caller_gives_up_prepares_nothing(fake):
    fake.inject("hang")
    hung = fake.begin("prepare", "a")
    wait_for("the call to begin", fake.calls)

    hung.cancel()

    wait_for("the call to end", lambda: fake.calls()[0].ended)
    assert (fake.calls()[0].error, fake.prepared()) == ("the caller gave up", set())


def test_a_crash_comes_after_the_work_and_before_the_reply(fake, monkeypatch):
    at_death = []

    def kill(_, number):
        at_death.append((number, fake.prepared(), fake.calls()[0].ended, fake.calls()[0].faults))

    # The driver shares this process, so the signal is only noted.
    monkeypatch.setattr(dra_service, "os", SimpleNamespace(kill=kill, getpid=threading.get_native_id))
    fake.inject("crash")

    fake.errors("prepare", "a")

    assert at_death == [(signal.SIGKILL, {"a"}, None, [1])]


def test_after_a_reboot_the_checkpoint_gives_the_same_cores_and_the_cdi_file_returns(fake):
    fake.errors("prepare", "cpu-0", "cpu-1")
    fake.errors("unprepare", "cpu-0")
    fake.home.cdi_file("cpu-1").unlink()

    fake.restart()

    assert fake.errors("prepare", "cpu-1") == {"cpu-1": ""}
    assert fake.pinned_cores("cpu-1") == "5"


def test_cores_are_handed_out_once_unless_told_otherwise(fake):
    assert "0 are free" in fake.errors("prepare", "cpu-0", "cpu-1", "cpu-2")["cpu-2"]

    fake.tell(double_book_cpus=True)

    assert fake.errors("prepare", "cpu-2") == {"cpu-2": ""}
    assert [fake.pinned_cores(f"cpu-{number}") for number in range(3)] == ["4", "5", "4"]


def test_health_changes_flaps_and_a_dropped_stream(fake):
    reports = fake.health()
    assert next(reports) == "HEALTHY"

    fake.tell(devices=[Device("dev-0", "Unhealthy")], flap=Flap(1, "dev-0", ("Unknown", "Healthy"), 0))

    wait_for("the flap", reports.__next__, lambda state: state == "UNKNOWN")
    assert [next(reports), next(reports)] == ["HEALTHY", "UNHEALTHY"]
    fake.tell(health_stream_epoch=1)
    with pytest.raises(grpc.RpcError, match="dropped the stream"):
        list(reports)


def test_a_silent_stream_stays_open_and_sends_nothing(fake):
    fake.tell(health_silent=True)
    reports = fake.health()
    wait_for("the stream to open", fake.calls)

    fake.tell(health_silent=False, devices=[Device("dev-0", "Unhealthy")])

    assert next(reports) == "UNHEALTHY"


def test_after_a_reboot_it_registers_by_a_new_socket_and_removes_only_its_own_dead_one(fake):
    home, successor = fake.home, homes.Home(f"{NAME}+2")
    dead, foreign = home.registration_socket(0), successor.registration_socket(0)
    dead.parent.mkdir(parents=True)
    dead.touch()
    foreign.touch()
    home.write_script(Script(NAME, reboots=1))
    registration = RegistrationService(DriverHooks(home, None, "node"), CallLog(home.calls_file))

    registration.offer(True)
    sockets = set(dead.parent.iterdir())
    registration.offer(False)

    assert sockets == {foreign, home.registration_socket(1)}
    assert dead not in sockets


def test_only_registration_sockets_that_nobody_listens_on_are_removed(short_tmp, monkeypatch):
    monkeypatch.setattr(registry, "REGISTRY", short_tmp)
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(short_tmp / "dead.sock"))
    with socket.socket(socket.AF_UNIX) as live:
        live.bind(str(short_tmp / "live.sock"))
        live.listen()

        registry.remove_dead_registrations()

    assert [path.name for path in short_tmp.iterdir()] == ["live.sock"]
