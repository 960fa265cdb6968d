"""Every sequence of up to three steps on two claims. The end must not depend on the path to it."""

from dra_conformance import ConformanceFeature, DriverFeature, Needs, check, sources
from dra_conformance.explore.sequence_sweep import sweep_deleted_claims, sweep_sequences
from dra_conformance.explore.sequences import Group
from dra_conformance.explore.sweep import Sweep

DISRUPTS = Needs(touches_driver=True)
CLEAN_RUNS_WORK = ("LIFE-006", "RPC-016")


@check(
    "ORD-001",
    "After any order of prepare, unprepare, claim deletion and restart, just the prepared claims hold devices",
    source=sources.UNPREPARE_UNDOES_PREPARE,
    hint="Keep all that a claim holds in a checkpoint, by its UID, and make each call safe to repeat.",
    needs=DISRUPTS,
    after=(*CLEAN_RUNS_WORK, "RPC-001", "RPC-002", "RPC-003", "RPC-004"),
    takes=150,
)
def test_calls_and_restarts(dra_sweep: Sweep) -> None:
    with dra_sweep.within(seconds=200):
        sweep_sequences(dra_sweep, Group.SOCKET)


@check(
    "ORD-002",
    "In any order of calls and restarts with a container restart, only the pod has its device",
    source=sources.PREPARED_UNTIL_LAST_POD_ENDS,
    hint="Hold a claim's devices until NodeUnprepareResources, whatever its containers do.",
    needs=DISRUPTS,
    after=(*CLEAN_RUNS_WORK, "LIFE-010"),
    takes=50,
)
def test_container_restarts(dra_sweep: Sweep) -> None:
    with dra_sweep.within(seconds=45):
        sweep_sequences(dra_sweep, Group.CONTAINER)


@check(
    "ORD-003",
    "In any order of calls and restarts with a wipe of the ResourceSlices, the same slices are published again",
    level="should",
    source=sources.UPDATED_SLICE_RETURNS,
    hint="Let a cached copy of a slice expire. With the Go helper, update k8s.io/dynamic-resource-allocation.",
    needs=DISRUPTS,
    requires=(DriverFeature.NODE_LOCAL_SLICES,),
    after=(*CLEAN_RUNS_WORK, "INV-009"),
    takes=100,
)
def test_wipes(dra_sweep: Sweep) -> None:
    with dra_sweep.within(seconds=20):
        sweep_sequences(dra_sweep, Group.SLICES)


@check(
    "ORD-004",
    "In any order of calls and restarts, a device is reported as broken only while it is",
    level="should",
    source=sources.HEALTH_MARK_CLEARS,
    hint="Look at each device's health at start and when publishing, and not only when it changes.",
    needs=DISRUPTS,
    requires=(DriverFeature.BREAK_HOOKS,),
    feature=ConformanceFeature.DEVICE_HEALTH,
    after=(*CLEAN_RUNS_WORK, "DEV-004"),
    takes=30,
)
def test_broken_devices(dra_sweep: Sweep) -> None:
    with dra_sweep.within(seconds=40):
        sweep_sequences(dra_sweep, Group.HEALTH)


@check(
    "ORD-005",
    "After a restart, a claim that was deleted without NodeUnprepareResources no longer blocks its device",
    level="should",
    source=sources.DELETED_CLAIM_HOLDS_NOTHING,
    hint="At start, unprepare each claim of the checkpoint that the API server says is gone.",
    needs=DISRUPTS,
    after=(*CLEAN_RUNS_WORK, "RPC-004"),
    takes=5,
)
def test_deleted_claims(dra_sweep: Sweep) -> None:
    with dra_sweep.within(seconds=30):
        sweep_deleted_claims(dra_sweep)
