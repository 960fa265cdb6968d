"""Orders of events on two claims. The end must not depend on the path to it."""

from dra_conformance import Cause, ConformanceFeature, DriverFeature, Needs, Sweeps, check, sources

DISRUPTS = Needs(touches_driver=True)
CLEAN_RUNS_WORK = ("LIFE-006", "RPC-016")


@check(
    "ORD-001",
    "In any state, after any two of prepare, unprepare, claim deletion and restart, just prepared claims hold devices",
    source=sources.UNPREPARE_UNDOES_PREPARE,
    hint="Keep all that a claim holds in a checkpoint, by its UID, and make each call safe to repeat.",
    needs=DISRUPTS,
    after=(*CLEAN_RUNS_WORK, "RPC-001", "RPC-002", "RPC-003", "RPC-004"),
    takes=150,
    parts=2,
)
def test_calls_and_restarts(dra_sweep: Sweeps) -> None:
    dra_sweep.orders_of_events()


@check(
    "ORD-002",
    "When a container restarts before or after a call or a restart of the driver, only its pod has the device",
    source=sources.PREPARED_UNTIL_LAST_POD_ENDS,
    hint="Hold a claim's devices until NodeUnprepareResources, whatever its containers do.",
    needs=DISRUPTS,
    after=(*CLEAN_RUNS_WORK, "LIFE-010"),
    takes=50,
)
def test_container_restarts(dra_sweep: Sweeps) -> None:
    dra_sweep.orders_of_events("restart-container")


@check(
    "ORD-003",
    "The same ResourceSlices return when they are wiped after an update, with a claim prepared, or before a kill",
    level="should",
    source=sources.UPDATED_SLICE_RETURNS,
    hint="Let a cached copy of a slice expire, and look at the pool again once it has.",
    needs=DISRUPTS,
    requires=(DriverFeature.NODE_LOCAL_SLICES,),
    after=(*CLEAN_RUNS_WORK, "INV-009"),
    takes=100,
    parts=2,
)
def test_wipes(dra_sweep: Sweeps) -> None:
    dra_sweep.orders_of_events("wipe")


@check(
    "ORD-004",
    "Through restarts, calls, a wipe and a second failure, a device is reported as broken just while it is",
    level="should",
    source=sources.HEALTH_MARK_CLEARS,
    hint="Look at each device's health at start and when publishing, and not only when it changes.",
    needs=DISRUPTS,
    requires=(DriverFeature.BREAK_HOOKS,),
    feature=ConformanceFeature.DEVICE_HEALTH,
    after=(*CLEAN_RUNS_WORK, "DEV-004"),
    takes=30,
)
def test_broken_devices(dra_sweep: Sweeps) -> None:
    dra_sweep.orders_of_events("break")


@check(
    "ORD-005",
    "After a restart, a claim that was deleted without NodeUnprepareResources no longer blocks its device",
    level="should",
    source=sources.DELETED_CLAIM_HOLDS_NOTHING,
    hint="At start, unprepare each claim of the checkpoint that the API server says is gone.",
    needs=DISRUPTS,
    after=(*CLEAN_RUNS_WORK, "RPC-004"),
    takes=5,
    provokes=Cause.STILL_HELD,
)
def test_deleted_claims(dra_sweep: Sweeps) -> None:
    dra_sweep.deleted_claims()
