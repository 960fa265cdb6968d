"""The driver, the kubelet or the node goes down with claims prepared."""

from dra_conformance import (
    Cause,
    ConformanceFeature,
    Deadline,
    DriverFeature,
    Needs,
    Subject,
    check,
    passing_of,
    sources,
    wait_for,
)

DISRUPTS = Needs(touches_driver=True)
WORKS = ("LIFE-006",)


@check(
    "REC-001",
    "After a kill, the new process unprepares the old one's claim and gives its device to the next pod",
    source=sources.UNPREPARE_IN_ANOTHER_PROCESS,
    hint="Checkpoint what unprepare needs, and be fully ready before you serve: a success must deliver the device.",
    needs=DISRUPTS,
    after=WORKS,
    takes=10,
    provokes=Cause.PREPARE_FAILED | Cause.UNPREPARE_FAILED | Cause.NOT_DELIVERED,
    each_kind=True,
)
def test_driver_killed(subject: Subject) -> None:
    pod = subject.running_pod()

    subject.restart(kill=True)

    subject.assert_has_device(pod)
    subject.assert_has_device(subject.pods.replacement_for(pod))


@check(
    "REC-002",
    "The driver serves pods after several restarts in a row, by SIGTERM and by SIGKILL",
    source=sources.RESTARTED_DRIVER_SERVES,
    hint="Remove stale sockets and locks at start, and create the registration socket last.",
    needs=DISRUPTS,
    after=("LIFE-004",),
    takes=8,
    provokes=Cause.EXITED | Cause.UNAVAILABLE | Cause.PREPARE_FAILED,
)
def test_repeated_restarts(subject: Subject) -> None:
    for kill in (False, True, False, True):
        subject.restart(kill=kill)

    subject.assert_has_device(subject.pod())


@check(
    "REC-003",
    "After a kubelet restart, the ResourceSlices return, and old and new pods are served",
    source=sources.WIPED_SLICES_RETURN,
    hint="A starting kubelet wipes all slices and registers the driver again. Recreate the slices, and keep serving.",
    needs=Needs(touches_driver=True, restarts_kubelet=True),
    after=(*WORKS, "INV-009"),
    takes=40,
    provokes=Cause.PREPARE_FAILED,
)
def test_kubelet_restart(subject: Subject) -> None:
    published = subject.published()
    pod = subject.running_pod()

    subject.restart_kubelet()

    subject.assert_has_device(pod)
    subject.release(pod)
    subject.inventory.wait_for_devices(published, Deadline.REPUBLISH)
    subject.assert_has_device(subject.pod())


@check(
    "REC-004",
    "After a reboot, the pod gets its device back",
    source=sources.REBOOT_PREPARES_AGAIN,
    hint="A reboot keeps the checkpoint and empties /run. On each prepare, redo the set-up and the CDI spec.",
    needs=Needs(touches_driver=True, reboots=True),
    after=WORKS,
    takes=12,
    provokes=Cause.UNDELIVERED | Cause.PREPARE_FAILED | Cause.RUNTIME_FAILED,
    each_kind=True,
)
def test_reboot(subject: Subject) -> None:
    pod = subject.running_pod()

    with subject.disruptions.unless_boot_id_stays():
        subject.reboot()

        subject.assert_has_device(pod)
        subject.release(pod)


@check(
    "REC-005",
    "A repeated NodePrepareResources restores CDI specs that were lost while the driver was down",
    level="should",
    source=sources.LOST_CDI_SPECS_RETURN,
    hint="Rewrite the CDI spec on every prepare. Wherever the specs are under /run, a reboot erases them.",
    needs=DISRUPTS,
    requires=(DriverFeature.CDI_SPEC_PER_CLAIM,),
    after=("RPC-001",),
    takes=3,
    provokes=Cause.UNDELIVERED | Cause.PREPARE_FAILED,
    quick=True,
    each_kind=True,
)
def test_lost_cdi_files(subject: Subject) -> None:
    claim = subject.held_claim()
    files = subject.state.specs_written_for(subject.prepared(claim))
    subject.require(files, "this prepare wrote no CDI spec")

    with subject.disruptions.lost_cdi_specs(files):
        subject.restart(kill=True)

        subject.delivery.assert_prepared(subject.wire.prepare_with_retries(claim), claim)


@check(
    "REC-006",
    "With a damaged checkpoint the driver still starts and answers, and does not crash",
    level="should",
    source=sources.DAMAGED_CHECKPOINT_IS_SURVIVED,
    hint="When the checkpoint cannot be read, return the error or set the file aside. Do not exit, nor go on with "
    "what was half read: a driver that cannot start keeps every pod of the node from ending.",
    needs=DISRUPTS,
    requires=(DriverFeature.STATE_FILES,),
    after=("LIFE-005",),
    takes=4,
    provokes=Cause.EXITED | Cause.PREPARE_FAILED,
)
def test_damaged_checkpoint(subject: Subject) -> None:
    claim = subject.held_claim()
    subject.prepared(claim)

    for restart in (False, True):
        with subject.disruptions.damaged_state() as files:
            subject.require(files, "no file holds the driver's state; name it in `statePaths`")
            if restart:
                subject.restart(kill=True)

            for call in (subject.wire.prepare, subject.wire.unprepare):
                answer = call(claim)
                subject.assert_survived()
                assert not answer.timed_out, f"With {', '.join(files)} damaged, the driver hangs.\n{answer}"


@check(
    "REC-007",
    "After an upgrade, the driver unprepares the previous version's claim and serves the next pod",
    source=sources.UNPREPARE_IN_ANOTHER_PROCESS,
    hint="Read the previous version's checkpoint.",
    needs=DISRUPTS,
    requires=(DriverFeature.PREVIOUS_VERSION,),
    feature=ConformanceFeature.UPGRADE,
    after=WORKS,
    takes=11,
    provokes=Cause.PREPARE_FAILED | Cause.UNPREPARE_FAILED,
)
def test_upgrade(subject: Subject) -> None:
    subject.disruptions.run_version(previous=True)
    pod = subject.running_pod()

    subject.disruptions.run_version(previous=False)

    subject.assert_has_device(pod)
    subject.release(pod)
    subject.assert_has_device(subject.pod())


@check(
    "REC-008",
    "After a rollback, the previous version unprepares the driver's claim and serves the next pod",
    level="should",
    source=sources.CHECKPOINTS_SPAN_VERSIONS,
    hint="Write a checkpoint that the previous version can read.",
    needs=DISRUPTS,
    requires=(DriverFeature.PREVIOUS_VERSION,),
    feature=ConformanceFeature.UPGRADE,
    after=WORKS,
    takes=11,
    provokes=Cause.PREPARE_FAILED | Cause.UNPREPARE_FAILED,
)
def test_rollback(subject: Subject) -> None:
    pod = subject.running_pod()

    subject.disruptions.run_version(previous=True)

    subject.assert_has_device(pod)
    subject.release(pod)
    successor = subject.pod()
    subject.assert_has_device(successor)
    subject.release(successor)


@check(
    "REC-009",
    "After a forced deletion, the old claim's late NodeUnprepareResources does not harm the device's next pod",
    source=sources.DEVICE_SERVES_ONE_CLAIM,
    hint="Refuse the new claim until the old one is unprepared, or undo by claim UID and not by device.",
    needs=DISRUPTS,
    after=WORKS,
    takes=12,
    provokes=Cause.UNDELIVERED | Cause.PREPARE_FAILED,
)
def test_forced_deletion(subject: Subject) -> None:
    old = subject.running_pod()
    claim = subject.claims.successor(subject.claims.of(old))
    tap = subject.tap()
    delay = tap.interfere("hold-call", "unprepare", times=None)

    old.delete(force=True)
    tap.wait_until_fired(delay)
    new = subject.pod(claim)
    subject.claims.of(new)
    tap.wait_until_answered("prepare", claim=claim.name)
    tap.lift(delay)

    tap.wait_until_answered("unprepare", successfully=True, claim=old.claims()[0].name)
    subject.assert_has_device(new)


@check(
    "REC-010",
    "With NRI, NodePrepareResources does not succeed before the driver is connected to the runtime",
    level="should",
    source=sources.CLAIM_SURVIVES_NRI_SYNC,
    hint="Connect to NRI before you serve the kubelet. A pod that is prepared earlier starts without its device, "
    "unless Synchronize makes up for it.",
    needs=DISRUPTS,
    requires=(DriverFeature.NRI,),
    after=("LIFE-005",),
    takes=5,
    provokes=Cause.PREPARE_FAILED,
)
def test_nri_comes_first(subject: Subject) -> None:
    claim = subject.held_claim()

    for _ in range(3):
        subject.disruptions.restart(kill=True, wait_for_nri=False)

        answer, connected = subject.wire.prepare(claim), subject.installation.facts().connected_to_nri
        assert answer.errors or connected, f"Prepare succeeded before the driver had connected to NRI.\n{answer}"
        subject.installation.wait_for_nri()
        subject.unprepared(claim)


@check(
    "REC-011",
    "After a restart, a prepared claim keeps its CDI devices, and the next claims get nothing that it holds",
    source=sources.DEVICE_SERVES_ONE_CLAIM,
    hint="Rebuild the record of prepared claims at start, from a checkpoint or the CDI specs. Running containers are "
    "not enough: a claim is held from prepare on, also while it has no container.",
    needs=DISRUPTS,
    after=WORKS,
    takes=9,
    provokes=Cause.PREPARE_FAILED | Cause.NOT_DELIVERED,
    quick=True,
    each_kind=True,
)
def test_restart_remembers(subject: Subject) -> None:
    # What only NRI delivers shows only in a container.
    if subject.has(DriverFeature.NRI) and subject.has(DriverFeature.SEVERAL_CLAIMS):
        first = subject.running_pod()
        subject.restart(kill=True)
        second = subject.pod()
        subject.assert_has_device(second)
        subject.release(first, second)
    claim = subject.held_claim()
    answer = subject.prepared(claim)

    subject.restart(kill=True)

    subject.state.assert_serves_the_rest(beside=1)
    # The kubelet does not ask again: it starts containers with the reply that it has.
    subject.delivery.assert_prepared(answer, claim)
    subject.state.assert_still_held(claim)


@check(
    "REC-012",
    "A pod that is deleted while the driver is down is unprepared once it is back",
    source=sources.UNPREPARE_IN_ANOTHER_PROCESS,
    hint="Undo everything in NodeUnprepareResources, from the checkpoint. The kubelet repeats that call, and nothing "
    "repeats the pod's events or the runtime's.",
    needs=DISRUPTS,
    after=("REC-001", "RPC-016"),
    takes=20,
    provokes=Cause.LEFT_BEHIND | Cause.PREPARE_FAILED | Cause.UNPREPARE_FAILED,
    each_kind=True,
)
def test_pod_deleted_during_outage(subject: Subject) -> None:
    pod = subject.running_pod()
    successor = subject.claims.successor(subject.claims.of(pod))

    with subject.disruptions.outage():
        pod.delete()
        pod.wait_until_container_ends()
        wait_for("the kubelet to miss the driver", passing_of(Deadline.SETTLE.seconds).fired)

    subject.release(pod)
    subject.state.assert_as_before()
    subject.assert_has_device(subject.pods.on_freed_devices(successor))


@check(
    "REC-013",
    "On SIGTERM the driver exits cleanly and removes its registration socket, and its pods keep their devices",
    level="should",
    source=sources.PLUGIN_SHUTS_DOWN_CLEANLY,
    hint="Catch SIGTERM, stop the gRPC servers, and exit with 0. Leave prepared claims as they are. With the Go "
    "helper, call Stop before main returns.",
    needs=DISRUPTS,
    after=("LIFE-004",),
    takes=7,
    provokes=Cause.EXITED | Cause.PREPARE_FAILED,
    each_kind=True,
)
def test_sigterm(subject: Subject) -> None:
    pod = subject.running_pod()

    problems = subject.disruptions.terminate()

    subject.disruptions.come_back()
    assert not problems, f"After SIGTERM, {', and '.join(problems)}."
    subject.assert_has_device(pod)


@check(
    "REC-014",
    "After a restart, prepare and unprepare succeed within two retries at a stock kubelet's pace",
    source=sources.UNCERTAIN_PREPARE_IS_RETRIED,
    hint="A stock kubelet retries a failed prepare after 60 to 90 s. Finish the work within the call, which may take "
    "45 s, or go on with it in the background, and keep its result until the next call.",
    needs=DISRUPTS,
    after=WORKS,
    takes=4,
    provokes=Cause.PREPARE_FAILED | Cause.UNPREPARE_FAILED,
    slow_to_fail=True,
    each_kind=True,
)
def test_stock_retries(subject: Subject) -> None:
    old = subject.held_claim()
    subject.prepared(old)

    subject.restart(kill=True)

    subject.wire.unprepare_at_stock_pace(old)
    subject.claims.delete(old)
    new = subject.held_claim()
    subject.claims.wait_for_binding_conditions(new)
    subject.delivery.assert_prepared(subject.wire.prepare_at_stock_pace(new), new)
    subject.wire.unprepare_at_stock_pace(new)
