"""The hint that fits what went wrong."""

from dra_conformance.catalogue.checks import Check
from dra_conformance.failures import Cause
from dra_conformance.verdict import upstream
from dra_conformance.verdict.observation import Symptom

IN_SET_UP = "This failed in set-up, before the step that the check is about. Start from what was seen."
LEAK = "After the steps of this check, NodeUnprepareResources did not undo all that was done."
AFTER_RESTART = (
    "What the fault left on disk misleads the next process. Replace a file by renaming a new one over it, and answer "
    "a retry from memory only once the write has succeeded."
)

BY_CAUSE = {
    Cause.EXITED: "A process of the driver ended. Look in its output for a panic or a fatal error, and return an "
    "error instead.",
    Cause.TIMED_OUT: "The call was not answered in time. Look for a lock that is never released, or a wait that "
    "ignores the call's context. A dump of the goroutines shows where it waits.",
    Cause.UNAVAILABLE: "The call ended as UNAVAILABLE, as it does when the socket is gone or the connection breaks. "
    "Keep serving on the endpoint that GetInfo names. To refuse a claim, put an error into its entry of the reply.",
    Cause.UNIMPLEMENTED: "Serve both methods of each DRA service that GetInfo lists in supported_versions.",
    Cause.PREPARE_FAILED: "NodePrepareResources returned an error for a valid claim. Look for that error in the "
    "driver's output.",
    Cause.UNPREPARE_FAILED: "NodeUnprepareResources did not succeed, and the kubelet keeps a pod until it does. Look "
    "for the error in the driver's output, and succeed when there is nothing left to undo.",
    Cause.UNRESOLVED_CDI_ID: "Each CDI id of the reply must be in one spec file under /var/run/cdi, from before the "
    "reply until NodeUnprepareResources for that claim.",
    Cause.RUNTIME_FAILED: "The claim was prepared, and the runtime could not start the container. The pod's events "
    "name the CDI edit, hook or NRI plugin that failed.",
    Cause.NOT_DELIVERED: "NodePrepareResources succeeded, and the device is not all there. Return CDI ids whose specs "
    "hold all that it needs, or add it through NRI. If that cannot be done, return an error.",
    Cause.METADATA_MISSING: "Return an error from NodePrepareResources if the device metadata or its CDI spec cannot "
    "be written.",
    Cause.DEVICE_LEFT_OUT: "Prepare each of the driver's results in the allocation, not only the first.",
    Cause.WRONG_DEVICE: "Deliver the device that status.allocation names. The scheduler chooses it, not the driver.",
    Cause.SAME_RESOURCE_ID: upstream.SAME_RESOURCE_ID.remedy,
    Cause.STILL_HELD: "The driver refuses a device that no prepared claim holds. Free it in your own records in "
    "NodeUnprepareResources.",
    Cause.CDI_SPEC_LEFT: "Remove the claim's CDI spec in NodeUnprepareResources.",
    Cause.FILE_LEFT: "In NodeUnprepareResources, remove the files and folders of the claim.",
    Cause.MOUNT_LEFT: "In NodeUnprepareResources, unmount what was mounted for the claim.",
    Cause.STATE_LEFT: "In NodeUnprepareResources, undo each of the changes that are listed.",
}

# Where a step of a call was disturbed. The clean run has shown that the usual advice does not apply.
UNDER_FAULT = {
    Cause.UNDELIVERED: "The call succeeded though a step of it had not. Return that step's error, and take the step "
    "again in the retry.",
    Cause.PREPARE_FAILED | Cause.STILL_HELD: "The disturbed call kept something that now stands in the way. Roll back "
    "what it reserved, also in memory, and replace files by renaming.",
    Cause.LEFT_BEHIND: "Let unprepare remove what a prepare has begun, even without a record of it. Return the error "
    "of a removal, and do no work for a call that has ended.",
}


def hint_for(symptom: Symptom, check: Check) -> str:
    if symptom.upstream:
        return upstream.FAULTS[symptom.upstream.id].remedy
    if symptom.hint:
        return symptom.hint
    if symptom.in_set_up:
        # The check never came to what its own hint is about.
        return BY_CAUSE.get(symptom.cause, IN_SET_UP) if symptom.cause else IN_SET_UP
    if symptom.after_restart:
        return AFTER_RESTART
    if symptom.cause is None or symptom.cause in check.provokes:
        return check.hint
    under_fault = (hint for causes, hint in UNDER_FAULT.items() if symptom.under_fault and symptom.cause in causes)
    return next(under_fault, BY_CAUSE.get(symptom.cause, check.hint))
