"""The life of a launched driver, on a node whose agent is a stand-in. The launcher is the real one."""

import hashlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from dra_conformance.cluster.toolchain import pins
from dra_conformance.driver.launch import installation as installation_module
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.launch.marker import Marker
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.launch.program import ProgramLauncher
from dra_conformance.driver.profile.model import Profile
from dra_conformance.errors import DriverDidNotStart, DriverFault, HarnessError, UsageError
from dra_conformance.failures import Cause
from dra_conformance.kube import kinds
from dra_conformance.waiting import waits
from dra_conformance.waiting.deadlines import Deadline
from node_agent import protocol
from node_agent.protocol import ProcessFacts, ProgramState, Registration, StandInState, Termination, Uptime

NAME = "a.test"
COMPANION = f"{NAME}+companion-1"


def registration(pid, name=NAME):
    return Registration(f"/registry/{name}-reg.sock", pid, pid, None, "/dra.sock", "DRAPlugin", name, ("v1.DRAPlugin",))


class Node:
    """Stands for the NodeClient, and for the agent and the API server behind it."""

    def __init__(self, folder):
        self.name, self.run_id, self.labels, self.may_call = NAME, "run", {}, True
        self.profile = Profile.model_validate(
            {"driver": NAME, "deviceClass": NAME, "launch": {"fake": []}, "hooks": {"setUp": "true"}}
        )
        self.first_driver, self.loaded = NAME, self
        self.node = SimpleNamespace(name="node-1", agent=self)
        handle = SimpleNamespace(folder=folder, features={})
        self.cluster = SimpleNamespace(
            dedicated=True, handle=handle, folder=SimpleNamespace(path=folder), audit_log=list
        )
        self.api = SimpleNamespace(
            get=lambda *_: {},
            all=lambda kind, **_: self.slices if kind == kinds.SLICE else [],
        )
        self.sockets, self.slices, self.programs, self.events = [], [], {}, []
        self.uptime, self.pid, self.nri = Uptime("boot-1", "kubelet-1"), 100, False
        self.on_start = self.register
        self.on_sigterm = (0, Termination(ended=True, left_socket=False))

    def register(self, name=NAME):
        self.pid += 1
        self.sockets.append(registration(self.pid, name))

    def die(self, code):
        self.sockets, self.programs[NAME] = [], ProgramState(code)

    def registrations(self):
        return self.sockets

    def instances(self):
        return [one for one in self.sockets if one.name == NAME]

    def registration(self):
        return next(reversed(self.instances()), None)

    def hook(self, name, script):
        self.events.append(name)

    def wait_until_kubelet_has(self, found):
        self.events.append(f"kubelet has {found.pid}")

    def call(self, request):
        match request:
            case protocol.GetUptime():
                return self.uptime
            case protocol.GetProgramState():
                return self.programs.get(request.name)
            case protocol.WatchGoPrograms():
                return {}
            case protocol.ProgramOutput():
                return "last words"
            case protocol.GetProcessFacts():
                return ProcessFacts(1, self.nri, "") if any(one.pid == request.pid for one in self.sockets) else None
            case protocol.StartFakeProgram():
                self.events.append("start")
                self.programs[NAME] = ProgramState(None)
                self.on_start()
            case protocol.StopProgram() | protocol.RemoveProgram():
                self.events.append("kill" if getattr(request, "kill", False) else "stop")
                self.sockets, self.programs = [], {}
            case protocol.TerminateDriver():
                code, done = self.on_sigterm
                if done.ended:
                    self.die(code)
                return done
            case protocol.CloseTap() | protocol.UndoAll():
                self.events.append(type(request).__name__)
            case _:
                raise NotImplementedError(request)
        return None


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """A wait has three looks."""
    monkeypatch.setattr(waits, "_poll", lambda done, *_, **__: any(done() for _ in range(3)))
    monkeypatch.setattr(installation_module, "time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setattr(ProgramLauncher, "provide_first", lambda _: None)


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@pytest.fixture
def running(node):
    installation = Installation(node)
    installation.take_over()
    node.events.clear()
    return installation


def test_the_first_check_sets_the_node_up_and_starts_the_driver(node):
    assert not Marker(node.cluster.handle, "run").read()
    installation = Installation(node)

    installation.take_over()

    assert node.events == ["setUp", "start"]
    assert installation.registration.pid == 101
    assert Marker(node.cluster.handle, "run").read()


def test_a_later_check_takes_the_same_process_over(node, running):
    later = Installation(node)

    later.take_over()

    assert (node.events, later.registration) == ([], running.registration)


def test_a_death_between_checks_fails_only_the_next_one(node, running):
    node.die(2)

    with pytest.raises(DriverFault) as caught:
        Installation(node).take_over()
    Installation(node).take_over()

    assert str(caught.value) == "The driver exited with 2 between two checks. Its output:\nlast words"
    assert caught.value.cause == Cause.EXITED
    assert "ended unasked" in caught.value.hint
    assert node.events == ["start"]


def test_a_process_that_was_replaced_between_checks_has_died(node, running):
    node.sockets = [registration(500)]

    with pytest.raises(DriverFault, match="stopped serving between two checks"):
        Installation(node).take_over()


@pytest.mark.parametrize(
    ("uptime", "events"),
    [
        (Uptime("boot-2", "kubelet-2"), ["setUp", "start", "kubelet has 102"]),
        (Uptime("boot-1", "kubelet-2"), ["start"]),
    ],
)
def test_a_driver_is_not_blamed_for_going_down_with_the_node_or_the_kubelet(node, running, uptime, events):
    node.die(-9)
    node.uptime = uptime

    Installation(node).take_over()

    assert node.events == events


def test_ensure_starts_a_dead_driver_without_blame(node, running):
    node.die(1)

    running.ensure()
    Installation(node).take_over()

    assert (node.events, running.registration.pid) == (["start"], 102)


def test_a_driver_comes_back_as_a_new_process(node, running):
    running.stop(kill=True)
    assert not running.is_running()

    running.come_back()

    assert (node.events, running.registration.pid, running.is_running()) == (["kill", "start"], 102, True)


def test_the_old_process_is_not_taken_for_the_new_one(node, running):
    node.on_start = lambda: None

    with pytest.raises(DriverDidNotStart, match=r"No socket .* answered as a\.test") as caught:
        running.come_back()

    assert f"within {Deadline.REGISTRATION}" in str(caught.value)


def test_a_driver_that_uses_nri_is_back_only_once_it_has_connected(node, running):
    installation = Installation(node, uses_nri=lambda: True)
    node.die(0)
    with pytest.raises(DriverDidNotStart, match="NRI socket"):
        installation.come_back()

    node.die(0)
    node.nri = True
    installation.come_back()
    assert installation.facts().connected_to_nri


@pytest.mark.parametrize(
    ("code", "words", "crashed"),
    [(0, "exited with 0", False), (1, "exited with 1", False), (-9, "was killed by signal 9", True)],
)
@pytest.mark.parametrize("look", [Installation.assert_survived, Installation.facts])
def test_a_death_is_reported_with_its_ending_and_output(node, running, look, code, words, crashed):
    look(running)
    node.die(code)

    with pytest.raises(DriverFault) as caught:
        look(running)

    assert str(caught.value) == f"The driver {words}. Its output:\nlast words"
    assert (caught.value.cause, caught.value.hint) == (Cause.EXITED, None)
    assert running.has_crashed() is crashed


def test_a_companion_may_end_well_but_not_badly(node, running):
    launch = type(node.profile.launch).model_validate({"command": ["driver"], "companions": [{"command": ["lease"]}]})
    node.profile = node.profile.model_copy(update={"launch": launch})
    installation = Installation(node)
    installation.take_over()

    node.programs[COMPANION] = ProgramState(0)
    installation.assert_survived()

    node.programs[COMPANION] = ProgramState(3)
    with pytest.raises(DriverFault, match=r"companion lease exited with 3\. Its output:\nlast words"):
        installation.assert_survived()


@pytest.fixture
def stand_in_states(node, tmp_path):
    """What the agent says of the profile's one stand-in, once that is started."""
    fields = node.profile.model_dump(exclude_defaults=True) | {"standIns": [{"command": ["sh"]}]}
    node.profile, node.folder, node.command = Profile.model_validate(fields), tmp_path, lambda words: words[0]
    node.node.architecture, states, call = pins.go_architecture, {}, node.call

    def answer(request):
        match request:
            case protocol.Digest():
                return hashlib.sha256(Path(request.path).read_bytes()).hexdigest()
            case protocol.StartStandIn():
                node.events.append("stand-in")
                states[request.program.name] = StandInState([], keeps_exiting=False)
            case protocol.GetStandInState():
                return states.get(request.name)
            case protocol.RemoveStandIn():
                node.events.append("no stand-in")
                del states[request.name]
            case "rmdir":
                pass
            case "mkdir":
                node.events.append("let pods start")
            case _:
                return call(request)
        return None

    node.call = answer
    return states


def test_a_stand_in_starts_between_set_up_and_driver_and_outlives_restarts(node, stand_in_states):
    installation, whole_start = Installation(node), ["setUp", "stand-in", "let pods start", "start"]
    installation.take_over()
    installation.stop(kill=True)
    installation.come_back()
    stand_in_states.clear()
    node.die(0)
    installation.come_back(after_reboot=True)

    assert node.events == [*whole_start, "kill", "start", *whole_start]


def test_set_up_never_runs_under_a_stand_in(node, stand_in_states):
    installation = Installation(node)
    installation.take_over()
    with installation.taken_down(then_set_up=True):
        node.events.clear()

    assert node.events == ["no stand-in", "setUp", "stand-in", "let pods start", "start"]


def test_a_stand_in_that_exits_excuses_the_driver_and_one_that_keeps_exiting_is_an_error(node, stand_in_states):
    installation = Installation(node)
    installation.take_over()
    assert installation.stand_ins.excuse() is None

    stand_in_states[f"{NAME}+stand-in-1"] = StandInState([-9], keeps_exiting=False)
    installation.assert_survived()
    assert "stand-in sh on node-1 was killed by signal 9, and was restarted" in installation.stand_ins.excuse()

    stand_in_states[f"{NAME}+stand-in-1"] = StandInState([3] * 5, keeps_exiting=True)
    node.die(1)
    with pytest.raises(HarnessError, match=r"keeps exiting.*exited with 3\. Its output:\nlast words"):
        installation.assert_survived()


@pytest.mark.parametrize("code", [0, 7])
def test_an_exit_before_registering_is_reported(node, code):
    node.on_start = lambda: node.die(code)

    with pytest.raises(DriverDidNotStart, match=f"exited with {code} before it registered"):
        Installation(node).take_over()


def test_a_wrong_registered_name_is_named(node):
    node.on_start = lambda: None
    seen = iter([[], [registration(7, "b.test")]])
    node.registrations = lambda: next(seen)

    with pytest.raises(DriverDidNotStart, match=r"registered as 'b\.test', and the profile says 'a\.test'"):
        Installation(node).take_over()


def launch_with_classes(node, monkeypatch, drivers):
    """Of which the profile judges none but its own. `b.test` registers first."""
    selectors = {name: [{"cel": {"expression": f"device.driver == '{name}'"}}] for name in drivers}
    made = [kinds.DEVICE_CLASS.new(name, spec={"selectors": one}) for name, one in selectors.items()]
    monkeypatch.setattr(InstalledObjects, "present", lambda _, *wanted: made * (kinds.DEVICE_CLASS in wanted))
    node.profile = node.profile.model_copy(update={"other_device_classes": []})
    node.on_start = lambda: None
    arrivals = iter([lambda: None, lambda: node.register("b.test"), node.register])
    node.registrations = lambda: next(arrivals, lambda: None)() or node.sockets
    Installation(node).take_over()


def test_an_unjudged_driver_of_the_install_may_register_first(node, monkeypatch):
    launch_with_classes(node, monkeypatch, [NAME, "b.test"])

    assert [one.name for one in node.sockets] == ["b.test", NAME]


def test_a_wrong_name_is_named_although_a_class_of_the_launch_has_the_right_one(node, monkeypatch):
    with pytest.raises(DriverDidNotStart, match=r"registered as 'b\.test'"):
        launch_with_classes(node, monkeypatch, ["b.test"])


def test_a_driver_that_was_there_before_is_not_taken_for_a_wrong_name(node):
    node.register("b.test")
    node.on_start = lambda: None

    with pytest.raises(DriverDidNotStart, match="No socket"):
        Installation(node).take_over()


@pytest.mark.parametrize("shows_by", ["socket", "slices"])
def test_no_twin_is_launched_beside_someone_elses_driver(node, shows_by):
    if shows_by == "socket":
        node.register()
    else:
        node.cluster.dedicated, node.slices = False, [{}]

    with pytest.raises(UsageError, match="already registered"):
        Installation(node).take_over()

    assert node.events == []
    assert not Marker(node.cluster.handle, "run").read()


def test_what_a_killed_run_left_is_replaced(node):
    node.register()
    node.programs[NAME] = ProgramState(None)
    installation = Installation(node)

    installation.take_over()

    assert node.events == ["CloseTap", "UndoAll", "stop", "setUp", "start"]
    assert installation.registration.pid == 102


@pytest.mark.parametrize(
    ("code", "left_socket", "problems"),
    [
        (0, False, []),
        (143, False, []),
        (None, False, []),
        (1, False, ["it exited with 1"]),
        (-15, False, ["it was killed by signal 15"]),
        (0, True, ["it left /registry/a.test-reg.sock, which the kubelet goes on dialling"]),
    ],
)
def test_terminate_says_what_was_unclean(node, running, code, left_socket, problems):
    node.on_sigterm = (code, Termination(ended=True, left_socket=left_socket))

    assert running.terminate() == problems


def test_a_driver_that_ignores_sigterm_is_killed(node, running):
    node.on_sigterm = (None, Termination(ended=False, left_socket=True))

    (problem,) = running.terminate()

    assert problem.startswith("it still ran after")
    assert node.events == ["kill"]
