"""Reading facts out of pods and claims."""

from collections.abc import Iterable
from typing import Any

from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown

# The reasons for which a container waits when its image cannot be had.
IMAGE_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


def field(holder: Any, path: Iterable[str | int]) -> Any:
    """None if it is not there."""
    for step in path:
        if isinstance(holder, list) and isinstance(step, int):
            holder = holder[step] if -len(holder) <= step < len(holder) else None
        else:
            holder = holder.get(step) if isinstance(holder, dict) else None
    return holder


def phase(pod: Object) -> str:
    return str(pod.get("status", {}).get("phase", "Pending"))


def has_ended(pod: Object) -> bool:
    return phase(pod) in ("Succeeded", "Failed")


def condition(subject: Object, name: str) -> Object:
    """The status condition of this type, or an empty dict."""
    return next((found for found in subject.get("status", {}).get("conditions") or [] if found["type"] == name), {})


def allocation_results(claim: Object) -> list[Object]:
    return list(claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results") or [])


def claim_names(pod: Object) -> list[str]:
    """The ResourceClaims that the pod uses, those made from templates included once they exist."""
    entries = [*pod["spec"].get("resourceClaims", []), *pod.get("status", {}).get("resourceClaimStatuses", [])]
    entries.append(pod.get("status", {}).get("extendedResourceClaimStatus", {}))
    return [entry["resourceClaimName"] for entry in entries if entry.get("resourceClaimName")]


def describe_pod(pod: Object | None) -> str:
    if pod is None:
        return "the pod is gone"
    status = pod.get("status", {})
    facts = [phase(pod), status.get("reason"), status.get("message")]
    facts.append("being deleted" if "deletionTimestamp" in pod["metadata"] else None)
    node = pod["spec"].get("nodeName")
    facts.append(
        f"on {node}" if node else f"not scheduled ({condition(pod, 'PodScheduled').get('message', 'no verdict')})"
    )
    for container in [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]:
        for state, detail in container["state"].items():
            facts.append(
                " ".join(filter(None, [container["name"], state, detail.get("reason"), detail.get("message")]))
            )
    return f"pod {pod['metadata']['name']}: {', '.join(filter(None, facts))}"


def describe_deletion(found: Object | None) -> str:
    """What keeps an object from going."""
    if found is None:
        return "it is gone"
    metadata = found["metadata"]
    facts = ", ".join(f"{name}: {shown(metadata.get(name))}" for name in ("deletionTimestamp", "finalizers"))
    return f"{found.get('kind', '')} {metadata['name']} has {facts}".strip()


def describe_event(event: Object) -> str:
    subject, count = event["involvedObject"].get("name"), event.get("count") or 1
    return f"{subject}: {event.get('reason')} x{count}: {event.get('message')}"
