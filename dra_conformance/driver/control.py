"""Blame by control: before a failure is put on the driver, the cluster must be seen to work without it."""

import re
from contextlib import suppress

from dra_conformance.cluster import versions
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.subject import Subject
from dra_conformance.errors import HarnessError
from dra_conformance.kube.kinds import Object

# As the Go helper logs it.
_DROPPED = re.compile(r"dropped by the apiserver, probably because these features are disabled: ([\w ]+)")


def excuse(subject: Subject, client: NodeClient) -> str | None:
    """None if the scheduler binds a pod without a claim, it starts, a command runs in it, and no field is dropped."""
    if client.node.kubelet_stopped:
        return None
    try:
        pod = subject.pods.without_claim()
        # A refusal comes from the driver, by way of a runtime that works.
        subject.pods.refusal_of(pod)
        subject.pods.release(pod)
    except (AssertionError, HarnessError) as error:
        return f"The cluster does not run a pod without a claim either. {error}"
    with suppress(HarnessError):
        if unmet := subject.installation.unmet_set_up():
            return f"A part of the driver has never been run. {unmet}"
        # With --stock, what is dropped here is dropped for the driver's users too.
        is_stock = client.cluster.needs.stock_sync
        return _spec_too_new(subject, client) or (None if is_stock else dropped_fields(subject, client))
    return None


def _spec_too_new(subject: Subject, client: NodeClient) -> str | None:
    """To write a newer version of CDI than this runtime loads is no fault of the driver."""
    runtime = client.node.object()["status"]["nodeInfo"]["containerRuntimeVersion"]
    newest, before = versions.newest_cdi_version(runtime), subject.state.at_first
    specs = subject.delivery.specs()
    # On a cluster that people use, other drivers write specs too.
    own = [path for path, text in specs.texts.items() if client.cluster.dedicated or client.name in text]
    own += [path for path, text in specs.texts.items() if before and before.specs.get(path) != text]
    for path in own:
        if newest and (version := specs.published_version(path)) and version > newest:
            return (
                f"{path} has cdiVersion {version}, and {runtime.replace('://', ' ')} loads only up to {newest}. "
                "Judge this driver on a newer runtime: docs/clusters.md#environment-variables says how."
            )
    return None


def dropped_fields(subject: Subject, client: NodeClient) -> str | None:
    """What the API server silently drops from the driver's slices, because a gate that this version has is off."""
    handle = client.cluster.handle
    needs = versions.requirements(handle.kubernetes)
    off = {gate for feature in needs.keys() - handle.features.keys() for gate in needs[feature].gates}
    if not (off := off - {gate for gate, on in handle.gates.items() if on}):
        return None
    logged = {gate for found in _DROPPED.findall(subject.installation.output()) for gate in found.split()} & off
    fields = {name for found in subject.slices() for name in fields_written_and_dropped(found)}
    if not (logged or fields):
        return None
    return (
        f"The API server drops {', '.join(sorted(fields)) or 'fields'} from the driver's ResourceSlices, "
        f"and has these feature gates off: {', '.join(sorted(logged or off))}."
    )


def fields_written_and_dropped(found: Object) -> set[str]:
    """The API server notes who wrote a field before it drops it."""
    specs = (entry.get("fieldsV1", {}).get("f:spec", {}) for entry in found["metadata"].get("managedFields", []))
    written = {name.removeprefix("f:") for spec in specs for name in spec}
    return written - {".", "devices"} - set(found["spec"])
