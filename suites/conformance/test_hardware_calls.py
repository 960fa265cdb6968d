"""Each call by which the driver reaches its hardware is disturbed in turn."""

from dra_conformance import Cause, ConformanceFeature, DriverFeature, Needs, Subject, Sweeps, check, sources

TRACES = Needs(touches_driver=True)
HARDWARE_FAULTS = ConformanceFeature.HARDWARE_FAULTS
CLEAN_RUNS_WORK = ("LIFE-006", "RPC-016")


@check(
    "LIFE-019",
    "Claims that have ended leave the node's sysctls, sysfs values, addresses, routes and rules as they were",
    level="should",
    source=sources.UNPREPARE_UNDOES_PREPARE,
    hint="Keep the old value in the checkpoint, and put it back in NodeUnprepareResources. Set what all claims need "
    "as the driver starts.",
    needs=Needs(touches_driver=True, reboots=True),
    after=CLEAN_RUNS_WORK,
    takes=8,
    each_kind=True,
)
def test_settings_are_restored(subject: Subject) -> None:
    calls = subject.node_settings.hardware_calls()
    subject.offers(calls, "the driver makes no hardware call for a claim")

    # An earlier claim may have made the change already.
    subject.reboot()

    subject.node_settings.assert_restored(calls)


@check(
    "HW-001",
    "When any hardware call of a prepare or unprepare fails, a success is real, a retry works, and nothing is left",
    source=sources.FAILED_PREPARE_IS_UNDONE,
    hint="Return the error of each call that the device needs, and let a retry or an unprepare finish the work from "
    "whatever state the hardware is in.",
    needs=TRACES,
    feature=HARDWARE_FAULTS,
    after=CLEAN_RUNS_WORK,
    takes=9,
    each_kind=True,
)
def test_failed_calls(dra_sweep: Sweeps) -> None:
    dra_sweep.hardware_calls("fail", "keep-failing")


@check(
    "HW-002",
    "After a kill that follows any hardware call, a retry finishes the work, and an unprepare undoes it",
    source=sources.UNPREPARE_IN_ANOTHER_PROCESS,
    hint="Record what is about to be changed before changing it, and record that a claim is prepared only afterwards.",
    needs=TRACES,
    feature=HARDWARE_FAULTS,
    after=(*CLEAN_RUNS_WORK, "RPC-001", "REC-011"),
    takes=9,
    each_kind=True,
)
def test_kills_after_calls(dra_sweep: Sweeps) -> None:
    dra_sweep.hardware_calls("kill")


@check(
    "HW-003",
    "A call that hangs in any hardware call and is given up does not undo the call that follows it",
    source=sources.ABANDONED_CALL_HOLDS_NOTHING,
    hint="Make a call for a claim wait until the work of the one before has ended, also if its caller has gone.",
    needs=TRACES,
    feature=HARDWARE_FAULTS,
    after=(*CLEAN_RUNS_WORK, "RPC-001"),
    takes=9,
    each_kind=True,
)
def test_hanging_calls(dra_sweep: Sweeps) -> None:
    dra_sweep.hardware_calls("stall")


@check(
    "HW-004",
    "After a failure or a kill at any hardware call of a pod's start or end, it gets all, and nothing is left",
    source=sources.CLAIM_REACHES_CONTAINER,
    hint="Return the error of each call that the container needs, also from an NRI hook, and take the step again in "
    "the retry. In Synchronize, finish the pods that started while the driver was down.",
    needs=TRACES,
    feature=HARDWARE_FAULTS,
    after=(*CLEAN_RUNS_WORK, "RPC-001", "REC-011"),
    takes=9,
    provokes=Cause.UNDELIVERED | Cause.RUNTIME_FAILED | Cause.REFUSED,
    each_kind=True,
)
def test_calls_for_pods(dra_sweep: Sweeps) -> None:
    dra_sweep.hardware_calls_for_pods()


@check(
    "HW-005",
    "A prepare in which a hardware call outlasts the kubelet's patience completes over its retries",
    source=sources.SLOW_WORK_SURVIVES_RETRY,
    hint="Let slow work go on when the call's context ends, and have the retry wait for it or carry on from it. Undo "
    "it only in NodeUnprepareResources.",
    needs=TRACES,
    feature=HARDWARE_FAULTS,
    after=(*CLEAN_RUNS_WORK, "RPC-001"),
    takes=9,
    provokes=Cause.PREPARE_FAILED,
    each_kind=True,
)
def test_slow_calls(dra_sweep: Sweeps) -> None:
    dra_sweep.slow_hardware_calls()


@check(
    "HW-006",
    "While a hardware call hangs on one device, a claim for another is prepared and unprepared",
    level="should",
    source=sources.HANGING_DEVICE_SPARES_OTHERS,
    hint="Lock the device, not the node, around hardware calls. The Go helper serves one call at a time unless it is "
    "given kubeletplugin.Serialize(false).",
    needs=TRACES,
    requires=(DriverFeature.SEVERAL_CLAIMS,),
    feature=HARDWARE_FAULTS,
    after=CLEAN_RUNS_WORK,
    takes=9,
    provokes=Cause.TIMED_OUT,
    each_kind=True,
)
def test_other_devices_are_served(dra_sweep: Sweeps) -> None:
    dra_sweep.hanging_hardware_calls()
