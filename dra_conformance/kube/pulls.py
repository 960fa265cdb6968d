"""A node's pull of an image takes as long as the network makes it, which is nobody's fault."""

from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import Api
from dra_conformance.kube.kinds import Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, not_counted, wait_for


def wait_while_pulling(api: Api, pod: Object) -> None:
    """The time does not count towards the deadline of a wait that calls this."""
    metadata = pod["metadata"]

    def under_way() -> list[str]:
        events = api.all(kinds.EVENT, metadata["namespace"], fields=f"involvedObject.uid={metadata['uid']}")
        ended = {_container(event) for event in events if event.get("reason") in ("Pulled", "Failed")}
        pulls = [one["message"] for one in events if one.get("reason") == "Pulling" and _container(one) not in ended]
        # Events outlive their pod.
        return pulls if pulls and api.get(kinds.POD, metadata["name"], metadata["namespace"]) else []

    if objects.phase(pod) == "Pending" and under_way():
        with not_counted(), harness_duty():
            wait_for(f"the images of pod {metadata['name']}", under_way, lambda left: not left, Deadline.IMAGE_DOWNLOAD)


def _container(event: Object) -> str:
    return str(event["involvedObject"].get("fieldPath"))
