"""What follows from a trace of hardware calls: the cases, where the state oracle looks, and what undoes slow work."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.driver.devices import footprint
from dra_conformance.driver.devices.footprint import Footprint
from dra_conformance.driver.oracles.state_rules import ROUTING, TRACED, Comparison, Snapshot, changing_files
from dra_conformance.explore.generators import calls, hardware
from dra_conformance.explore.generators.calls import Trace
from dra_conformance.explore.slow_calls import Undoing
from dra_conformance.explore.steps import Load, Verb
from dra_conformance.explore.traced_steps import hardware_steps, of_the_pod
from node_agent.faults.file_syscalls import pattern_of
from node_agent.protocol.traced import TracedCall

UID = "5e59e3e9-0000-4000-8000-0123456789ab"
ENABLE, ANY_ENABLE = "/sys/bus/pci/devices/0000:3b:00.0/enable", "/sys/bus/pci/devices/*/enable"
STATE = "/var/lib/kubelet/plugins/a.example.com"


def call(syscall, path, occurrence=1, *, changes=True, target="hardware", **facts):
    facts = {"succeeded": True, "digest": f"{syscall} {path}"} | facts
    return TracedCall(syscall, pattern_of(path), occurrence, path, target=target, changes=changes, **facts)


def trace(preparing, unpreparing=(), config=0):
    steps = {Verb.PREPARE: preparing, Verb.UNPREPARE: unpreparing}
    operations = {verb: hardware.sampled(hardware_steps(found, "check"), Load.ALONE) for verb, found in steps.items()}
    return Trace(Load.ALONE, config, "", operations)


def required(cases):
    return [case.id for case in cases if case.is_required]


def test_an_open_for_a_write_and_a_call_that_fails_by_itself_are_no_steps():
    opened = call("open", ENABLE, changes=False)
    seen = [opened, call("write", ENABLE), call("open", "/sys/class/a/b", succeeded=False), opened]

    assert [step.words for step in hardware_steps(seen, "check")] == ["write of */enable", "open of */enable"]


@given(st.integers(1, 300), st.booleans())
def test_of_many_calls_of_one_name_the_first_and_the_last_are_required(count, changes):
    steps = trace([call("ioctl 0x1", "/dev/a", number, changes=changes) for number in range(1, count + 1)])

    chosen = [one.occurrence for one in steps.operations[Verb.PREPARE] if one.is_required]

    assert (chosen[0], chosen[-1]) == (1, count)
    assert len(chosen) == min(count, 11 if changes else 2)


def test_a_read_is_only_failed():
    reading = [trace([call("open", ENABLE, changes=False)])]

    assert required(calls.cases(reading, [calls.KILL, calls.STALL, calls.KEEP_FAILING])) == []
    assert len(required(calls.cases(reading, [calls.FAIL_ONCE]))) == 2
    assert list(hardware.slow(reading)) == []


def test_a_pod_meets_each_step_of_its_start_and_the_hooks_of_its_end():
    direct = trace([call("write", ENABLE)], [call("write", ENABLE)])
    in_pod = trace(
        [call("write", ENABLE), call("netlink", "RTM_NEWLINK")], [call("netlink", "RTM_SETLINK"), call("write", ENABLE)]
    )

    cases = {case.id: case.steps[0].then for case in hardware.in_pods([in_pod], [direct]) if case.is_required}

    assert cases == {
        "start,1,fail": Verb.PREPARE,
        "start,1,kill": Verb.PREPARE,
        **dict.fromkeys(["start,2,fail", "start,2,kill", "end,1,fail", "end,1,kill"]),
    }


def test_a_scan_beside_a_pods_start_is_none_of_its_steps():
    scan = [call("open", "/sys/class/net/a/speed", changes=False), call("netlink", "RTM_GETLINK dump", changes=False)]
    asked = call("netlink", "RTM_GETLINK", changes=False)

    steps = of_the_pod(hardware_steps([*scan, asked, call("netlink", "RTM_NEWLINK"), asked], "check"))

    assert [step.name for step in steps] == ["netlink RTM_GETLINK", "netlink RTM_NEWLINK"]


def test_a_configuration_adds_cases_if_it_changes_what_is_written():
    plain = [call("write", ENABLE)]

    cases = hardware.slow([trace(plain), trace(plain, config=1), trace([call("write", ENABLE, digest="2")], config=2)])

    assert required(cases) == ["alone,1,given-up", "config-2,1,given-up"]


def test_a_call_that_is_the_same_for_another_device_may_hold_it_up():
    of_node = call("write", "/proc/sys/net/ipv4/ip_forward")
    one, other = (trace([of_node, call("write", ENABLE.replace("3b", bus))]) for bus in ("3b", "af"))

    assert required(hardware.hanging([one], [other])) == ["alone,prepare,2"]


def test_only_what_unprepare_alone_does_undoes_slow_work():
    on, off, sync = call("write", ENABLE, digest="1"), call("write", ENABLE, digest="0"), call("send", "/run/d.sock")
    undoing = Undoing.of([on, sync], [off, sync, call("umount", "/run/a/1")])

    assert undoing.among([on, sync]) is None
    assert undoing.among([sync, off]) == off
    assert undoing.among([call("umount", "/run/a/2")]).syscall == "umount"
    assert undoing.among([call("exec", "/bin/sh", cut_short=True)]).cut_short


def test_the_footprint_has_what_is_changed_outside_the_drivers_folders():
    def of_files(syscall, path, source=""):
        return call(syscall, path, target="file", source=source)

    preparing = [
        call("write", ENABLE),
        call("write", "/proc/sys/net/ipv4/ip_forward"),
        call("write", "/sys/bus/pci/drivers/vfio-pci/bind"),
        call("mknod", "/dev/accel7"),
        of_files("openat", f"{STATE}/{UID}.json"),
        of_files("openat", f"/run/cdi/{UID}.json"),
        of_files("openat", "/var/lib/leases/draft"),
        of_files("renameat", f"/var/lib/leases/{UID}", "/var/lib/leases/draft"),
    ]
    unpreparing = [
        call("write", ENABLE),
        call("write", "/sys/bus/pci/drivers/xe/bind"),
        of_files("unlinkat", "/dev/accel7"),
    ]

    assert footprint.of_claim(preparing, unpreparing, "check", [STATE]) == Footprint(
        undone=frozenset({ANY_ENABLE, "/sys/bus/pci/devices/*/driver", "/dev/accel*"}),
        made=frozenset({"/var/lib/leases/*"}),
    )


WATCHED = Footprint(
    frozenset({ANY_ENABLE, "/dev/accel*", "/sys/bus/pci/devices/*/driver"}), frozenset({"/var/lib/leases/*"})
)
WATCHED |= Footprint(sets_links=True)
BINDING = ENABLE.replace("enable", "driver")
BEFORE = Snapshot(routing=frozenset({"route a"}), traced={ENABLE: "0", BINDING: "xe"}, footprint=WATCHED)
BEFORE = replace(BEFORE, link_settings={"net0 mtu": "1500"})


@pytest.mark.parametrize(
    ("changes", "part", "even_at_first"),
    [
        ({"traced": BEFORE.traced | {ENABLE: "1"}}, TRACED, False),
        ({"traced": {ENABLE: "0"}}, TRACED, False),
        ({"traced": BEFORE.traced | {"/dev/accel7": "present"}}, TRACED, False),
        ({"traced": BEFORE.traced | {f"/var/lib/leases/{UID}": "present"}}, TRACED, True),
        ({"routing": frozenset({"route a", "address b"})}, ROUTING, False),
        ({"routing": frozenset()}, ROUTING, False),
        ({"link_settings": {"net0 mtu": "9000"}}, ROUTING, False),
    ],
)
def test_a_change_counts_once_the_driver_has_made_all_that_it_makes_once(changes, part, even_at_first):
    now = replace(BEFORE, **changes)

    assert list(Comparison({UID}, repeated=True).differences(BEFORE, now)) == [part]
    assert bool(Comparison({UID}).differences(BEFORE, now)) == even_at_first
    assert bool(Comparison({UID}, dedicated=False, repeated=True).differences(BEFORE, now)) == even_at_first


def test_nothing_is_said_of_traced_files_while_the_driver_is_down():
    assert Comparison({UID}, repeated=True).differences(BEFORE, replace(BEFORE, traced=None)) == {}


@pytest.mark.parametrize(
    ("was", "has", "counts"),
    [
        ("0", "1", True),
        ("4096 87380", "4096 16384", True),
        ("0x1003", "0x1002", True),
        ("off", "on", True),
        ("", "vfio-pci", True),
        ("detach dev0", "detach dev1", False),
        ("0000:3b:00.0", "0000:af:00.0", False),
        (UID, UID.replace("5e", "77"), False),
    ],
)
def test_a_command_that_a_fake_tree_keeps_is_no_value(was, has, counts):
    before, now = (replace(BEFORE, traced={ENABLE: value}) for value in (was, has))

    assert bool(Comparison(set(), repeated=True).differences(before, now)) == counts


def test_a_value_that_differs_after_each_clean_run_is_not_compared():
    second = replace(BEFORE, traced=BEFORE.traced | {ENABLE: "1"})
    counter = WATCHED | Footprint(changing=changing_files(BEFORE, second))

    assert counter.changing == {ANY_ENABLE}
    assert Comparison(set(), repeated=True).differences(BEFORE, replace(second, footprint=counter)) == {}


def test_a_prepare_that_first_writes_what_unprepare_writes_undoes_its_own_work():
    reset, slow = call("write", ENABLE, digest="0"), call("write", ENABLE, digest="8")
    undoing = Undoing.of([reset, slow], [reset])

    assert undoing.reset_before(slow, [reset]) == reset
    assert undoing.reset_before(reset, [reset]) is None


def test_a_hook_may_make_the_same_call_as_prepare():
    direct = trace([call("netlink", "RTM_SETLINK")])
    in_pod = trace([call("netlink", "RTM_SETLINK", number) for number in (1, 2)])

    kills = [case.steps[0].then for case in hardware.in_pods([in_pod], [direct]) if case.id.endswith("kill")]

    assert kills == [Verb.PREPARE, None]


@given(st.text("0123456789abcdef", min_size=8, max_size=64))
def test_a_hash_in_a_path_makes_no_other_step(digits):
    assert pattern_of(f"/run/queues/q-{digits}") == "/run/queues/q-*"
