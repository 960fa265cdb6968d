"""Which rights are beyond need. One that only a rare path uses, such as the clean-up of own objects, is not."""

from collections.abc import Collection
from typing import NamedTuple

from dra_conformance.failures import Cause
from dra_conformance.verdict.rights import Account, AllowedRequest, Right, in_words, qualified

RBAC_GROUP = "rbac.authorization.k8s.io"
READS = {"get", "list", "watch"}
_CHANGES = {"create", "update", "patch"}
_LEASES = ("coordination.k8s.io", "leases")
_SIGNERS = ("certificates.k8s.io", "signers")
_ROLES_THAT_EDIT_ALL = ("ClusterRole edit", "ClusterRole admin")
# The kubelet authorizes its own API by subresources of nodes, which discovery does not list. These give no more than
# figures and pod specs, or nothing at all with a verb that the API server lacks for them.
_HARMLESS_OF_NODES = ("healthz", "metrics", "pods", "stats", "finalizers", "status", "proxy", "*")
_GUARDED_URLS = ("/debug", "/logs")
# By group and resource, the verbs that need not be seen in use.
_ALWAYS_FAIR = {
    # Only trouble may cause one.
    ("", "events"): _CHANGES,
    ("events.k8s.io", "events"): _CHANGES,
    _LEASES: READS,
    # To let a scraper of metrics in.
    ("authentication.k8s.io", "tokenreviews"): {"create"},
    ("authorization.k8s.io", "subjectaccessreviews"): {"create"},
    # The Go helper's, depending on its options.
    ("", "nodes"): {"get"},
    ("resource.k8s.io", "resourceclaims"): {"get"},
}
# For a verb, those whose use accounts for it. Whoever makes objects may also have to change and remove them.
_GOES_WITH = {
    "update": _CHANGES,
    "patch": _CHANGES,
    "delete": {"create", "delete", "deletecollection"},
    "deletecollection": {"create", "delete", "deletecollection"},
}


class Excess(NamedTuple):
    """One finding."""

    account: Account
    cause: Cause
    target: str
    rights: list[Right]

    @property
    def is_grave(self) -> bool:
        return any(map(is_grave, self.rights))

    @property
    def text(self) -> str:
        roles = " and ".join(sorted({right.role for right in self.rights}))
        if self.cause == Cause.BROAD_ROLE:
            some = in_words(self.rights[:3]) + (f"; and {len(self.rights) - 3} more" if self.rights[3:] else "")
            return f"It is bound to {roles}, which gives rights beyond its need: {some}."
        why = "No request of the driver's needed that."
        if self.cause == Cause.WILDCARD:
            why = "A wildcard also gives whatever is added later."
        elif any(map(_is_for_all_secrets, self.rights)):
            why = "That holds in every namespace, and no request of the driver's needed it outside its own."
        return f"{roles} allows {in_words(self.rights)}. {why}"


def excess_among(rights: Collection[Right], requests: Collection[AllowedRequest]) -> list[Excess]:
    groups: dict[tuple[Account, Cause, str], list[Right]] = {}
    for right in sorted(rights):
        if not is_needed(right, requests):
            groups.setdefault((right.account, *_finding_of(right)), []).append(right)
    found = (Excess(account, cause, f"{account.name}/{what}", own) for (account, cause, what), own in groups.items())
    return sorted(found, key=lambda one: (one.target, one.cause.id))


def is_grave(right: Right) -> bool:
    """No path that the check has missed would make it sound."""
    edits_all = right.role in _ROLES_THAT_EDIT_ALL and not right.role_is_of_install
    return right.is_wildcard or _is_for_all_secrets(right) or edits_all


def is_needed(right: Right, requests: Collection[AllowedRequest]) -> bool:
    if right.is_wildcard:
        return False
    own = [one for one in requests if one.account == right.account]
    if right.verb == "impersonate":
        return any(one.verb == right.verb for one in own)
    if right.verb in ("escalate", "bind"):
        return grants_rights(own)
    if not right.is_served:
        return _is_fair_unseen(right, own)
    if right.verb in _ALWAYS_FAIR.get((right.group, right.resource), ()):
        return True
    if (right.group, right.resource) == _LEASES:
        # A single replica may elect no leader. But a right to all leases reaches those of nodes and the control plane.
        return bool(right.namespace or right.names) or any((one.group, one.resource) == _LEASES for one in own)
    reached = list(filter(right.reaches, own))
    if _is_for_all_secrets(right):
        reached = [one for one in reached if one.namespace != right.account.namespace]
    return _follows_from(right, reached)


def grants_rights(requests: Collection[AllowedRequest]) -> bool:
    return any(one.group == RBAC_GROUP and one.verb in _CHANGES for one in requests)


def _is_fair_unseen(right: Right, requests: list[AllowedRequest]) -> bool:
    """What discovery does not list is an API that this cluster lacks, unless something else authorizes by it."""
    resource, _, subresource = right.resource.partition("/")
    if right.namespace:
        return True
    if (right.group, resource) == _SIGNERS:
        return any(one.group == right.group and one.verb in _CHANGES for one in requests)
    if (right.group, resource) == ("", "nodes") and subresource:
        return subresource in _HARMLESS_OF_NODES
    return not right.resource.startswith(_GUARDED_URLS)


def _follows_from(right: Right, requests: list[AllowedRequest]) -> bool:
    verbs = {one.verb for one in requests if one.resource == right.resource}
    resource, _, subresource = right.resource.partition("/")
    if subresource not in ("", "status"):
        # The verb of pods/exec, for one, depends on the client's protocol.
        return bool(verbs)
    if right.verb not in READS:
        return bool(verbs & _GOES_WITH.get(right.verb, {right.verb}))
    if (right.group, resource) == ("", "secrets") and right.verb != "get":
        # To list them is to read them all.
        return bool(verbs & {"list", "watch"})
    return any(one.resource.partition("/")[0] == resource for one in requests)


def _is_for_all_secrets(right: Right) -> bool:
    return (right.group, right.resource) == ("", "secrets") and not (right.namespace or right.names)


def _finding_of(right: Right) -> tuple[Cause, str]:
    if not right.role_is_of_install:
        return Cause.BROAD_ROLE, right.role.partition(" ")[2]
    if right.is_wildcard:
        return Cause.WILDCARD, qualified(right)
    return Cause.UNUSED_READ if right.verb in READS else Cause.UNUSED_WRITE, qualified(right)
