"""Each file operation of NodePrepareResources and NodeUnprepareResources is disturbed in turn."""

from dra_conformance import ConformanceFeature, Needs, Sweeps, check, sources

TRACES = Needs(touches_driver=True)
CLEAN_RUNS_WORK = ("LIFE-006", "RPC-016")


@check(
    "FILE-001",
    "When any file operation of a call fails, a success is real, a retry works, and nothing stays held",
    source=sources.FAILURE_IS_REPORTED,
    hint="Return the error of each write and removal, and leave memory, checkpoint and CDI spec such that a retry "
    "or an unprepare can finish the work.",
    needs=TRACES,
    after=CLEAN_RUNS_WORK,
    takes=100,
    parts=2,
    exercises=(ConformanceFeature.DEVICE_METADATA,),
    each_kind=True,
)
def test_failed_operations(dra_sweep: Sweeps) -> None:
    dra_sweep.file_operations("fail", "keep-failing")


@check(
    "FILE-002",
    "After a kill at any file operation of a call, a retry works, nothing stays held, and no claim is forgotten",
    source=sources.UNPREPARE_IN_ANOTHER_PROCESS,
    hint="Replace files by renaming, and let unprepare remove what a prepare has begun, even without a record of it.",
    needs=TRACES,
    after=(*CLEAN_RUNS_WORK, "RPC-001", "REC-011"),
    takes=80,
    parts=2,
    each_kind=True,
)
def test_kills(dra_sweep: Sweeps) -> None:
    dra_sweep.file_operations("kill")


@check(
    "FILE-003",
    "A call that stalls at any file operation and is given up does not undo the call that follows it",
    source=sources.UNCERTAIN_PREPARE_IS_RETRIED,
    hint="Make a call for a claim wait until the work of the one before has ended, also if its caller has gone.",
    needs=TRACES,
    after=(*CLEAN_RUNS_WORK, "RPC-001"),
    takes=60,
    each_kind=True,
)
def test_stalls(dra_sweep: Sweeps) -> None:
    dra_sweep.file_operations("stall")


@check(
    "FILE-004",
    "While a file operation keeps failing, the retries do not pile up files",
    level="should",
    source=sources.FAILED_PREPARE_IS_UNDONE,
    hint="Remove the temporary file when writing, syncing or renaming it fails. The kubelet retries for ever.",
    needs=TRACES,
    after=CLEAN_RUNS_WORK,
    takes=10,
    each_kind=True,
)
def test_piling_files(dra_sweep: Sweeps) -> None:
    dra_sweep.piling_files()
