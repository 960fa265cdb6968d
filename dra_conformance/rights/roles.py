"""The rights that RBAC gives to service accounts, read from the cluster, where aggregated roles have their rules."""

from collections.abc import Callable, Collection, Iterator
from http import HTTPStatus
from itertools import product

from msgspec.structs import replace

from dra_conformance.kube import kinds
from dra_conformance.kube.api import Api, ApiError
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.verdict.rights import Account, Right

_ROLE = Kind(kinds.CLUSTER_ROLE.api_version, "Role", "roles")
_ROLE_BINDING = Kind(kinds.CLUSTER_ROLE.api_version, "RoleBinding", "rolebindings")


def rights_of(api: Api, accounts: Collection[Account], is_of_install: Callable[[Object], bool]) -> list[Right]:
    """Without those that the cluster gives to every account."""
    rights: set[Right] = set()
    for binding in [*api.all(kinds.CLUSTER_ROLE_BINDING), *api.all(_ROLE_BINDING)]:
        bound = [account for account in accounts if binds(binding, account, by_group=is_of_install(binding))]
        reference, namespace = binding["roleRef"], binding["metadata"].get("namespace", "")
        kind = _ROLE if reference["kind"] == _ROLE.name else kinds.CLUSTER_ROLE
        if bound and (role := api.get(kind, reference["name"], namespace)):
            origin = {"role": f"{kind.name} {reference['name']}", "role_is_of_install": is_of_install(role)}
            rights |= {replace(right, **origin) for account in bound for right in granted(role, account, namespace)}
    served = {group: _served_in(api, group) for group in {right.group for right in rights} - {"*"}}
    return sorted(replace(right, is_served=_is_served(right, served.get(right.group, []))) for right in rights)


def binds(binding: Object, account: Account, *, by_group: bool) -> bool:
    groups = ("system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{account.namespace}")
    for subject in binding.get("subjects") or []:
        kind, name = subject["kind"], subject["name"]
        namespace = subject.get("namespace") or binding["metadata"].get("namespace")
        if (kind, namespace, name) == ("ServiceAccount", *account) or (kind, name) == ("User", account.user):
            return True
        if by_group and kind == "Group" and name in groups:
            return True
    return False


def granted(role: Object, account: Account, namespace: str) -> Iterator[Right]:
    """By a binding in that namespace, or for the whole cluster."""
    for rule in role.get("rules") or []:
        names = tuple(sorted(rule.get("resourceNames") or []))
        for verb, group, resource in product(rule["verbs"], rule.get("apiGroups") or [], rule.get("resources") or []):
            yield Right(account, verb, group, resource, namespace, names)
        for verb, url in product(rule["verbs"], [] if namespace else rule.get("nonResourceURLs") or []):
            yield Right(account, verb, "", f"/{url.removeprefix('/')}")


def _served_in(api: Api, group: str) -> list[Object]:
    """The entries of its discovery documents."""
    versions = _discovered(api, f"/apis/{group}", "versions") if group else []
    paths = [f"/apis/{version['groupVersion']}" for version in versions] if group else ["/api/v1"]
    return [entry for path in paths for entry in _discovered(api, path, "resources")]


def _discovered(api: Api, path: str, key: str) -> list[Object]:
    try:
        return list(api.request("GET", path).get(key) or [])
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return []


def _is_served(right: Right, entries: list[Object]) -> bool:
    """A RoleBinding gives nothing on what has no namespace."""
    return any(
        entry["name"] == right.resource
        and right.verb in entry["verbs"]
        and (entry["namespaced"] or not right.namespace)
        for entry in entries
    )
