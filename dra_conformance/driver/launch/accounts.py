"""The driver's service accounts, and what the audit log shows of their requests."""

from collections.abc import Iterable, Iterator
from http import HTTPStatus

from dra_conformance.driver.launch import manifests
from dra_conformance.driver.launch.audit_trail import events_in
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.launch.refusal_rules import is_for_lack_of_rights, resource_of
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.verdict.rights import Account, AllowedRequest

_CREDENTIAL_ID = "authentication.kubernetes.io/credential-id"


def made_by_launch(client: NodeClient, objects: InstalledObjects) -> set[Account]:
    """What comes `before` is not the driver."""
    launch = client.profile.launch
    accounts = {Account(one.namespace or "", one.name) for one in objects.entries(kinds.SERVICE_ACCOUNT)}
    if launch and launch.before:
        accounts -= {
            Account(body["metadata"].get("namespace") or launch.namespace, body["metadata"].get("name"))
            for body in manifests.from_files(client.loaded, launch.before)
            if body["kind"] == kinds.SERVICE_ACCOUNT.name
        }
    return accounts


def account_of(pod: Object) -> Account:
    return Account(pod["metadata"]["namespace"], pod["spec"].get("serviceAccountName") or "default")


def allowed_requests(lines: Iterable[str]) -> set[AllowedRequest]:
    """Those that RBAC let through, whatever came of them: to learn that an object is missing takes a right too."""
    found = set()
    for account, event in _of_accounts(lines):
        if (target := event.get("objectRef")) and not is_for_lack_of_rights(event):
            what = (target.get("apiGroup", ""), resource_of(event), target.get("namespace", ""), target.get("name", ""))
            if event.get("impersonatedUser"):
                found.add(AllowedRequest(account, "impersonate", "", "users"))
                continue
            found.add(AllowedRequest(account, event["verb"], *what))
            # A server-side apply that makes the object needs both verbs.
            if (event.get("responseStatus") or {}).get("code") == HTTPStatus.CREATED:
                found.add(AllowedRequest(account, "create", *what))
    return found


def token_ids(lines: Iterable[str]) -> set[str]:
    """The `jti` of each token that a request came with."""
    ids = (
        one for _, event in _of_accounts(lines) for one in (event["user"].get("extra") or {}).get(_CREDENTIAL_ID, [])
    )
    return {one.removeprefix("JTI=") for one in ids}


def _of_accounts(lines: Iterable[str]) -> Iterator[tuple[Account, Object]]:
    for event in events_in(lines):
        if account := Account.of_user(event["user"].get("username", "")):
            yield account, event
