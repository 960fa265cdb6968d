"""Which events of the audit log are writes that the API server refused through the writer's own fault."""

from collections.abc import Iterable
from http import HTTPStatus
from urllib.parse import parse_qs, urlsplit

from dra_conformance.kube.kinds import Object

CLAIM_STATUS = "resourceclaims/status"
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
_WRITES = ("create", "update", "patch", "delete", "deletecollection")
_PRECONDITIONS = ("metadata.uid", "metadata.resourceVersion")
_NOT_ALLOCATED = "must be an allocated device"


def resource_of(event: Object) -> str:
    target = event.get("objectRef") or {}
    return "/".join(filter(None, [target.get("resource"), target.get("subresource")]))


def is_refusal(event: Object) -> bool:
    """As invalid or forbidden. A writer cannot help a namespace that ends, and it asks for what a precondition does."""
    code, causes = (event.get("responseStatus") or {}).get("code"), _causes(event)
    if code not in _REFUSALS or event["verb"] not in _WRITES or not resource_of(event):
        return False
    if "dryRun" in parse_qs(urlsplit(event["requestURI"]).query):
        return False
    # The `test` of a JSON patch fails so.
    if code == HTTPStatus.UNPROCESSABLE_ENTITY and event["verb"] == "patch" and not causes:
        return False
    return not any(one.get("reason") == "NamespaceTerminating" or one.get("field") in _PRECONDITIONS for one in causes)


def is_for_lack_of_rights(refusal: Object) -> bool:
    return bool((refusal.get("annotations") or {}).get("authorization.k8s.io/decision") == "forbid")


def lost_to_deallocation(refusal: Object, events: Iterable[Object]) -> bool:
    """Whether it names devices that the claim no longer had. The controller writes a status only to release it."""
    causes = _causes(refusal)
    return (
        resource_of(refusal) == CLAIM_STATUS
        and bool(causes)
        and all(_NOT_ALLOCATED in cause.get("message", "") for cause in causes)
        and any(
            event.get("userAgent", "").startswith("kube-controller-manager/")
            and _target(event) == _target(refusal)
            and event["requestReceivedTimestamp"] <= refusal["stageTimestamp"]
            for event in events
        )
    )


def in_words(refusal: Object) -> str:
    status = refusal["responseStatus"]
    how = "forbidden" if status["code"] == HTTPStatus.FORBIDDEN else "invalid"
    what = f"{refusal['verb']} of {resource_of(refusal)}"
    return f"The API server refused the driver's {what} as {how}: {status.get('message', '')[:1000]}"


def _causes(event: Object) -> list[Object]:
    return list(((event.get("responseStatus") or {}).get("details") or {}).get("causes") or [])


def _target(event: Object) -> tuple[str, str | None, str | None]:
    target = event.get("objectRef") or {}
    return resource_of(event), target.get("namespace"), target.get("name")
