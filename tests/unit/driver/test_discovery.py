"""Discovery, on a stand-in for the driver under test that can fail at any one thing."""

from contextlib import nullcontext
from types import SimpleNamespace as Stub

import pytest

from dra_conformance.catalogue.discovery_steps import DiscoveryStep as Step
from dra_conformance.catalogue.driver_features import DriverFeature as Has
from dra_conformance.driver.aftermath import Aftermath
from dra_conformance.driver.calls.claims import ClaimDenied, Claims
from dra_conformance.driver.devices.baseline import CDI_SPEC, CONTAINER, Delivery
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.claim_specs import ALL_DEVICES, AS_IN_PROFILE, ONE_DEVICE
from dra_conformance.driver.devices.container_edits import VARIABLE, Edit
from dra_conformance.driver.devices.slices import Slices
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.discovery import probing
from dra_conformance.driver.oracles.delivery_rules import Problem, Rule
from dra_conformance.driver.oracles.state import CapacityNotServed
from dra_conformance.driver.profile.model import Profile
from dra_conformance.driver.subject import Subject
from dra_conformance.errors import DriverFault, HarnessError
from dra_conformance.failures import Cause
from dra_conformance.skips import SkipKind
from dra_conformance.waiting import waits
from node_agent.protocol import ProcessFacts, Registration

SHAREABLE = {"allowMultipleAllocations": True, "capacity": {"slots": {"value": "4"}}}


class Driver:
    """Stands for the Subject. `faults` has the error that an action raises, and `hangs` the calls that time out."""

    def __init__(self, devices=3, device=None, **profile):
        self.profile = Profile.model_validate({"driver": "a.test", "deviceClass": "a.test", **profile})
        self.discovered = Discovered()
        self.faults, self.refused_sizes, self.hangs, self.problems = {}, {}, set(), []
        self.done, self.sizes_tried, self.held, self.reports, self.forgotten = [], [], [], {}, []
        self.room, self.others_hold, self.dedicated, self.may_call, self.nri = devices, False, True, True, False
        self._device = device or {}
        known = {("pool", f"dev-{number}"): self._device for number in range(devices)}
        does = self._does
        self.control = Stub(dropped_fields=lambda: None)
        self.installation = Stub(
            needs_no_plugin=lambda: False,
            assert_registered=does("register"),
            assert_survived=does("survive"),
            is_running=lambda: True,
            registration=Registration("/registry/a.test-reg.sock", 1, 0, None),
            facts=lambda: ProcessFacts(1000, self.nri, ""),
            ensure=does("ensure"),
        )
        self.health = Stub(is_offered=does("health", True))
        self.inventory = Stub(
            wait_until_published=does("publish"),
            known=known,
            devices=lambda: known,
            slices=lambda: Slices([{"metadata": {}, "spec": {"nodeName": "node-1"}}]),
            multi_node_devices=list,
        )
        self.claims = Stub(
            new=lambda size: self._claim(size=size),
            of=lambda pod: does("allocate", pod.claim)(),
            held=self._hold,
            held_unless_denied=lambda configs: Claims.held_unless_denied(self.claims, configs),
            held_if_it_fits=lambda size=None: self._hold() if 1 + len(self.held) < self.room else None,
            delete=lambda *claims: [self.held.remove(claim) for claim in claims],
            successor=lambda claim: claim,
            twin=lambda claim: self.held.append(claim) or claim,
            status=Stub(own_entries=lambda _: []),
            wait_for_binding_conditions=does("bind"),
            drop_placeholders=self.held.clear,
            delete_held=self.held.clear,
            allocated={"shared": self._claim()},
        )
        self.pods = Stub(
            new=self._pod,
            release=lambda *pods: does(f"release {pods[0].role}")(),
            without_claim=lambda: Stub(role="control"),
            refusal_of=does("run without a claim"),
            view=lambda _: Stub(cores={0, 1}),
            wait_until_prepared=self._prepare,
            was_refused=lambda pod: self.refused_sizes[pod.claim.spec["size"].description] == Cause.PREPARE_FAILED,
            on_freed_devices=lambda claim: Stub(role="third", claim=claim),
        )
        self.scheduling = Stub(fits=lambda *_: True, others_hold_devices=lambda _: self.others_hold)
        self.delivery = Stub(
            assert_shown_running=does("run"),
            examine_container=self._examine,
            raise_for=does("judge"),
            reply_for=lambda _: [Stub(cdi_ids=["a.test/device=0"])],
            specs=lambda: Stub(texts={}),
            forget=does("forget deliveries"),
        )
        self.state = Stub(
            at_first=None,
            snapshot=lambda: Stub(inspect="", devices={}),
            differences=dict,
            following=lambda *_: nullcontext(False),
            footprint=None,
            assert_serves_all_that_fit=does("serve all"),
        )
        self.wire = Stub(prepare=self._call, unprepare=does("unprepare"), outstanding_claims=list)
        self.tracer = Stub(attached=nullcontext, operations=list)
        self.disruptions = Stub(restore=does("restore"))

    def discover(self):
        cluster = Stub(dedicated=self.dedicated, handle=Stub(kubernetes="1.34.3", features={}))
        client = Stub(name="a.test", may_call=self.may_call, cluster=cluster, state_paths=[])
        client.call = lambda _: Stub(files={})
        self._client, client.profile, self._workloads = client, self.profile, Stub(clear=self.held.clear)
        self.aftermath = Aftermath(
            self.installation, self.claims, self.wire, self.state, self.disruptions, self.discovered
        )
        discovery = Subject.discovery(self, self._report)
        discovery.run(self._forget)
        self.left_clean = discovery.left_clean
        return self.discovered

    def _pod(self, claim=None):
        return Stub(role="first" if claim else "second", claim=claim or self._claim(1))

    def _does(self, action, result=None):
        def do(*_, **__):
            self.done.append(action)
            if action in self.faults:
                raise self.faults[action]
            return result

        return do

    def _report(self, step, error):
        assert step not in self.reports, f"{step} was reported twice"
        self.reports[step] = error

    def _forget(self, step):
        self.forgotten.append(step)
        del self.reports[step]

    def _claim(self, number=0, **spec):
        share = {"shareID": "share"} if self._device else {}
        result = {"request": "device", "pool": "pool", "device": f"dev-{number}"} | share
        return ClaimRef("space", "claim", results=(result,), spec=spec)

    def _hold(self, **spec):
        self._does("hold with a configuration" if "configs" in spec else "hold")()
        self.held.append(self._claim(**spec))
        return self.held[-1]

    def _prepare(self, pod):
        size = pod.claim.spec["size"]
        self.sizes_tried.append(size)
        self._does("prepare")()
        if size.description in self.refused_sizes:
            raise DriverFault("no", self.refused_sizes[size.description])

    def _examine(self, pod):
        self._does(f"deliver {pod.role}")()
        edits = frozenset({Edit(VARIABLE, "DEVICE", pod.claim.devices_in_words)})
        return Delivery(pod.claim, (), {CDI_SPEC: edits, CONTAINER: edits}), self.problems

    def _call(self, claim):
        kind = "configured" if "configs" in claim.spec else "plain"
        self.done.append(f"call {kind}")
        return Stub(timed_out=kind in self.hangs, errors=[], seconds=0.5, refuses=lambda _: kind == "configured")


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """A wait has three looks."""
    monkeypatch.setattr(waits, "_poll", lambda done, *_, **__: any(done() for _ in range(3)))


@pytest.fixture
def driver():
    return Driver()


def test_a_sound_driver(driver):
    found = driver.discover()

    assert (driver.reports, driver.left_clean) == ({}, True)
    assert all(map(found.has, [Has.NODE_PLUGIN, Has.CDI, Has.HEALTH, Has.SEVERAL_CLAIMS, Has.FAILING_PREPARE]))
    assert [found.features[one] for one in (Has.NRI, Has.CPU_PINNING, Has.CLAIM_STATUS)] == [False] * 3
    assert (found.smallest, found.prepare_seconds, found.refused_config) == (ONE_DEVICE, 0.5, probing.STRAY_FIELD)
    assert found.baseline.tells_devices_apart == {CDI_SPEC, CONTAINER}


@pytest.mark.parametrize(
    ("action", "step", "undecided"),
    [
        ("register", Step.REGISTER, [Has.HEALTH, Has.NODE_LOCAL_SLICES, Has.CDI]),
        ("health", Step.WATCH_HEALTH, [Has.HEALTH]),
        ("publish", Step.PUBLISH, [Has.NODE_LOCAL_SLICES, Has.CDI]),
        ("run without a claim", Step.RUN, [Has.CDI, Has.SEVERAL_CLAIMS]),
        ("allocate", Step.ALLOCATE, [Has.CDI, Has.SEVERAL_CLAIMS, Has.FAILING_PREPARE]),
        ("prepare", Step.PREPARE, [Has.CDI, Has.SEVERAL_CLAIMS, Has.FAILING_PREPARE]),
        ("run", Step.RUN, [Has.PER_CONTAINER_DEVICES, Has.SEVERAL_CLAIMS]),
        ("deliver first", Step.DELIVER, [Has.PER_CONTAINER_DEVICES, Has.CPU_PINNING, Has.DEVICE_METADATA]),
        ("hold", Step.ALLOCATE, [Has.SEVERAL_CLAIMS, Has.SEVERAL_DEVICES]),
        ("deliver second", Step.RUN_TWO_CLAIMS, []),
        ("release first", Step.RELEASE, [Has.FAILING_PREPARE]),
        ("deliver third", Step.REUSE, [Has.FAILING_PREPARE]),
        ("release third", Step.RELEASE, [Has.FAILING_PREPARE]),
        ("bind", Step.TIME_PREPARE, []),
        ("hold with a configuration", Step.FAIL_PREPARE, [Has.FAILING_PREPARE]),
        ("serve all", Step.PREPARE_ALL_THAT_FIT, []),
    ],
)
def test_a_failure_is_its_own_steps_and_never_a_missing_feature(driver, action, step, undecided):
    driver.faults[action] = DriverFault("broken")
    driver.refused_sizes = {ONE_DEVICE.description: Cause.TIMED_OUT} if action == "prepare" else {}
    sound = Driver().discover()

    found = driver.discover()

    assert list(driver.reports) == [step]
    assert "broken" in str(driver.reports[step])
    assert not driver.left_clean
    assert [one for one in undecided if one in found.features] == []
    assert [one for one, has in sound.features.items() if has and found.refusal(one)] == []


def test_a_crash_fails_the_step_in_which_it_shows(driver):
    driver.faults["survive"] = DriverFault("exited", Cause.EXITED)

    driver.discover()

    assert list(driver.reports) == [Step.REGISTER]
    assert "publish" not in driver.done


def test_a_broken_harness_is_no_steps_failure(driver):
    driver.faults["publish"] = HarnessError("no cluster")

    with pytest.raises(HarnessError):
        driver.discover()

    assert driver.reports == {}


@pytest.mark.parametrize(("call", "step"), [("plain", Step.TIME_PREPARE), ("configured", Step.FAIL_PREPARE)])
def test_after_a_probe_that_hangs_the_driver_is_brought_back_for_the_next(driver, call, step):
    driver.hangs = {call}

    driver.discover()

    assert list(driver.reports) == [step]
    assert driver.done.index("ensure") < driver.done.index("serve all")


def test_a_broken_rule_is_reported_once_by_its_own_step(driver):
    driver.problems = [Problem(Rule.EVERY_DEVICE, "one is missing")]

    found = driver.discover()

    assert list(driver.reports) == [Step.DELIVER_EVERY_DEVICE]
    assert found.baseline.broken_rules == {Rule.EVERY_DEVICE}
    assert "deliver third" in driver.done


def test_the_socket_is_not_called_without_permission(driver):
    driver.may_call = False

    found = driver.discover()

    assert {"health", "call plain", "call configured", "serve all"}.isdisjoint(driver.done)
    assert Has.HEALTH not in found.features


def test_a_feature_that_the_cluster_hides_is_not_held_to_be_missing(driver):
    found = driver.discover()

    assert found.refusal(Has.CONSUMABLE_CAPACITY).kind == SkipKind.MISSING_FEATURE


def test_a_configuration_that_admission_denies_is_no_failure(driver):
    driver.faults["hold with a configuration"] = ClaimDenied("denied")

    found = driver.discover()

    assert (driver.reports, found.refused_config, found.features[Has.FAILING_PREPARE]) == ({}, None, False)


# Sizes


def test_sizes_are_tried_smallest_first_until_one_is_served():
    driver = Driver(device=SHAREABLE)
    share = "a share of a device (slots: 1)"
    driver.refused_sizes = dict.fromkeys([share, ONE_DEVICE.description], Cause.PREPARE_FAILED)

    found = driver.discover()

    assert [size.description for size in driver.sizes_tried] == [share, ONE_DEVICE.description, ALL_DEVICES.description]
    assert (driver.reports, found.smallest) == ({}, ALL_DEVICES)


def test_if_no_size_is_served_the_first_refusal_is_the_failure(driver):
    driver.refused_sizes = dict.fromkeys([ONE_DEVICE.description, ALL_DEVICES.description], Cause.PREPARE_FAILED)

    driver.discover()

    assert driver.sizes_tried == [ONE_DEVICE, ALL_DEVICES]
    assert str(driver.reports[Step.PREPARE]) == "With a claim for one device: no"
    assert "claim.template" in driver.reports[Step.PREPARE].hint


def test_a_driver_that_hangs_is_offered_no_other_size(driver):
    driver.refused_sizes = {ONE_DEVICE.description: Cause.TIMED_OUT}

    driver.discover()

    assert driver.sizes_tried == [ONE_DEVICE]
    assert (driver.reports[Step.PREPARE].cause, driver.reports[Step.PREPARE].hint) == (Cause.TIMED_OUT, None)


def test_a_template_is_the_only_size():
    driver = Driver(claim={"template": {"devices": {"requests": [{"name": "one", "exactly": {"count": 1}}]}}})

    assert driver.discover().smallest == AS_IN_PROFILE
    assert driver.sizes_tried == [AS_IN_PROFILE]


# Counting


@pytest.mark.parametrize(
    ("devices", "room", "dedicated", "fit", "more_fit"),
    [
        (1, 1, True, 1, False),
        (3, 3, True, 3, False),
        (8, 8, True, 8, False),
        (20, 20, True, 8, True),
        (20, 4, True, 4, False),
        (20, 20, False, 2, True),
    ],
)
def test_claims_are_counted_up_to_a_bound(devices, room, dedicated, fit, more_fit):
    driver = Driver(devices)
    driver.room, driver.dedicated, driver.may_call = room, dedicated, False

    found = driver.discover()

    assert (found.fit, found.more_fit, found.features[Has.SEVERAL_CLAIMS]) == (fit, more_fit, fit > 1)
    assert driver.held == []


def test_devices_that_others_hold_are_not_taken_for_devices_that_the_driver_lacks(driver):
    driver.room, driver.others_hold = 1, True

    assert driver.discover().refusal(Has.SEVERAL_CLAIMS).kind == SkipKind.NO_ROOM


# NRI


def connect_late(driver, *, mends):
    """The first container gets nothing, and then the driver connects."""
    examine = driver.delivery.examine_container

    def too_early(pod):
        driver.nri = True
        if mends:
            driver.delivery.examine_container = examine
        raise DriverFault("nothing delivered")

    driver.delivery.examine_container = too_early


def test_a_failure_from_before_nri_connected_is_forgotten(driver):
    connect_late(driver, mends=True)

    found = driver.discover()

    assert (driver.forgotten, driver.reports, driver.left_clean) == ([Step.DELIVER], {}, True)
    assert found.has(Has.NRI)
    assert "forget deliveries" in driver.done


def test_a_failure_that_outlasts_the_connection_is_reported_again(driver):
    connect_late(driver, mends=False)

    driver.discover()

    assert (driver.forgotten, list(driver.reports)) == ([Step.DELIVER], [Step.DELIVER])


def test_a_failure_of_health_is_not_forgotten_since_it_is_not_tried_again(driver):
    driver.faults["health"] = DriverFault("broken")
    connect_late(driver, mends=True)

    driver.discover()

    assert list(driver.reports) == [Step.WATCH_HEALTH]


def test_a_driver_that_was_connected_from_the_start_gets_no_second_try(driver):
    driver.nri, driver.faults["deliver first"] = True, DriverFault("broken")

    found = driver.discover()

    assert (driver.forgotten, list(driver.reports), found.has(Has.NRI)) == ([], [Step.DELIVER], True)


# All that fit


@pytest.mark.parametrize(
    ("pins", "is_last", "fails"), [(False, False, True), (False, True, True), (True, False, True), (True, True, False)]
)
def test_only_a_driver_that_pins_cores_may_keep_its_last_device(pins, is_last, fails):
    driver = Driver(20, pinsCpus=pins)
    driver.faults["serve all"] = CapacityNotServed("refused", 5, is_last=is_last)

    found = driver.discover()

    assert list(driver.reports) == [Step.PREPARE_ALL_THAT_FIT] * fails
    assert (found.fit, found.more_fit) == (5, False)
    assert "restore" in driver.done[driver.done.index("serve all") :]


def test_two_claims_are_not_tried_again():
    driver = Driver(2)

    assert driver.discover().fit == 2
    assert "serve all" not in driver.done
