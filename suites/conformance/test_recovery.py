"""The driver, the kubelet or the node goes down with claims prepared."""

from dra_conformance import Deadline, Needs, Subject, check, sources

UPSETS = Needs(touches_driver=True)
WORKS = ("LIFE-006",)


@check(
    "REC-001",
    "After it is killed, a new process unprepares the old one's claim and serves the next pod",
    source=sources.PLUGIN_HELPER,
    hint="Checkpoint what unprepare needs, and start up cleanly over the sockets and locks of a killed process.",
    needs=UPSETS,
    after=WORKS,
    takes=10,
)
def test_driver_killed(subject: Subject) -> None:
    pod = subject.running_pod()

    subject.restart(kill=True)

    subject.assert_has_device(pod)
    subject.release(pod)
    subject.assert_has_device(subject.pod())


@check(
    "REC-002",
    "It serves pods after restarts in a row, clean and killed",
    source=sources.KUBELET_PLUGIN_MANAGER,
    hint="Remove stale sockets at start, and create the registration socket last.",
    needs=UPSETS,
    after=WORKS,
    takes=8,
)
def test_repeated_restarts(subject: Subject) -> None:
    for kill in (False, True, False, True):
        subject.restart(kill=kill)

    subject.assert_has_device(subject.pod())


@check(
    "REC-003",
    "After a kubelet restart, its slices return, and old and new pods are served",
    source=sources.KUBELET_PLUGIN_MANAGER,
    hint="A starting kubelet wipes all slices and registers the driver again. Recreate the slices, and keep serving.",
    needs=Needs(touches_driver=True, restarts_kubelet=True),
    after=WORKS,
    takes=40,
)
def test_kubelet_restart(subject: Subject) -> None:
    pod = subject.running_pod()

    subject.restart_kubelet()

    subject.assert_has_device(pod)
    subject.release(pod)
    subject.wait_until_published(Deadline.REPUBLISH)
    subject.assert_has_device(subject.pod())


@check(
    "REC-004",
    "After a reboot, the pod gets its device back",
    source=sources.AFTER_REBOOT,
    hint="A reboot keeps the checkpoint and empties /run. On each prepare, redo the set-up and the CDI spec.",
    needs=Needs(touches_driver=True, reboots=True),
    after=(*WORKS, "RPC-001", "REC-010"),
    takes=12,
)
def test_reboot(subject: Subject) -> None:
    pod = subject.running_pod()

    subject.reboot()

    subject.assert_has_device(pod)
    subject.release(pod)


@check(
    "REC-005",
    "A repeated prepare restores CDI files that were lost while it was down",
    level="should",
    source=sources.AFTER_REBOOT,
    hint="Rewrite the CDI spec on every prepare. Wherever the specs are under /run, a reboot erases them.",
    needs=UPSETS,
    after=("RPC-001", "RPC-010"),
    takes=3,
)
def test_lost_cdi_files(subject: Subject) -> None:
    claim = subject.held_claim()
    subject.prepared(claim)
    subject.offers(subject.leftovers(), "it writes no CDI file for a claim")

    subject.remove_cdi_files(subject.leftovers())
    subject.restart(kill=False)

    answer = subject.wire.prepare(claim)
    assert answer.errors == []
    assert subject.unresolved(answer) == [], "The claim is answered with CDI ids that no longer resolve"


@check(
    "REC-006",
    "A damaged checkpoint gives errors, and no crash",
    level="should",
    source=sources.KEP_4381,
    hint="When the checkpoint cannot be read, return the error or start afresh. Do not go on with what was half read.",
    needs=UPSETS,
    after=("LIFE-005", "RPC-017"),
    takes=3,
)
def test_damaged_checkpoint(subject: Subject) -> None:
    claim = subject.held_claim()
    subject.prepared(claim)

    with subject.damaged_state() as files:
        subject.offers(files, "it has no state in its plugin folder, and the profile names no statePaths")
        subject.wire.prepare(claim)
        subject.wire.unprepare(claim)

        subject.assert_survived()


@check(
    "REC-007",
    "After an upgrade, it unprepares the previous version's claim and serves the next pod",
    source=sources.PLUGIN_HELPER,
    hint="Read the previous version's checkpoint.",
    needs=UPSETS,
    after=WORKS,
    takes=11,
)
def test_upgrade(subject: Subject) -> None:
    subject.run_version(previous=True)
    pod = subject.running_pod()

    subject.run_version(previous=False)

    subject.assert_has_device(pod)
    subject.release(pod)
    subject.assert_has_device(subject.pod())


@check(
    "REC-008",
    "After a rollback, the previous version unprepares its claim and serves the next pod",
    source=sources.PLUGIN_HELPER,
    hint="Write a checkpoint that the previous version can read.",
    needs=UPSETS,
    after=WORKS,
    takes=11,
)
def test_rollback(subject: Subject) -> None:
    subject.offers(subject.profile.previous, "the profile names no previous version")
    pod = subject.running_pod()

    subject.run_version(previous=True)

    subject.assert_has_device(pod)
    subject.release(pod)
    successor = subject.pod()
    subject.assert_has_device(successor)
    subject.release(successor)


@check(
    "REC-009",
    "After a forced deletion, the old claim's late unprepare spares the device's next pod",
    source=sources.PLUGIN_HELPER,
    hint="Refuse the new claim until the old one is unprepared, or undo by claim UID and not by device.",
    needs=UPSETS,
    after=WORKS,
    takes=12,
)
def test_forced_deletion(subject: Subject) -> None:
    old = subject.running_pod()
    devices = old.claims()[0].devices()
    tap = subject.tap()
    delay = tap.interfere("hold-call", "unprepare", times=None)

    old.delete(force=True)
    tap.wait_until_fired(delay)
    old.claims()[0].wait_until_released()
    new = subject.pod_on(devices)
    tap.wait_until_answered("prepare")
    tap.lift(delay)

    tap.wait_until_answered("unprepare", successfully=True)
    subject.assert_has_device(new)


@check(
    "REC-010",
    "With NRI, it lets no pod through before it is connected to the runtime",
    source=sources.KUBELET_MANAGER,
    hint="Connect to NRI before you serve the kubelet. A pod that is prepared earlier starts without its device.",
    needs=UPSETS,
    after=("LIFE-005", "RPC-001"),
    takes=5,
)
def test_nri_comes_first(subject: Subject) -> None:
    subject.offers(subject.profile.delivers_by("nri"), "the profile does not say that it delivers by NRI")
    claim, connected = subject.held_claim(), subject.nri_connections()

    for _ in range(3):
        subject.restart_and_hurry()

        refused = subject.wire.prepare(claim).errors
        assert refused or subject.nri_connections() >= connected, "Prepare succeeded before it had connected to NRI"
