"""The rights that the driver holds, the requests that checks saw it make, and the list of those that it never used."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import msgspec

_USER_PREFIX = "system:serviceaccount:"


class Account(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def of_user(cls, user: str) -> "Account | None":
        namespace, _, name = user.removeprefix(_USER_PREFIX).partition(":")
        return cls(namespace, name) if user.startswith(_USER_PREFIX) else None

    @property
    def user(self) -> str:
        return f"{_USER_PREFIX}{self.namespace}:{self.name}"

    def __str__(self) -> str:
        return f"ServiceAccount {self.namespace}/{self.name}"


class AllowedRequest(msgspec.Struct, frozen=True, order=True):
    account: Account
    verb: str
    group: str
    # With its subresource.
    resource: str
    namespace: str = ""
    name: str = ""


class Right(msgspec.Struct, frozen=True, order=True):
    """One verb on one resource."""

    account: Account
    verb: str
    group: str
    # With its subresource. A URL starts with a slash.
    resource: str
    # Each is empty if it holds for all.
    namespace: str = ""
    names: tuple[str, ...] = ()
    # Such as "ClusterRole view".
    role: str = ""
    role_is_of_install: bool = True
    # The API server has the verb for that resource, so its use would be in the audit log.
    is_served: bool = True

    @property
    def is_wildcard(self) -> bool:
        if self.resource.startswith("/") and self.resource.endswith("*"):
            return True
        return "*" in (self.verb, self.group) or self.resource.startswith("*")

    def reaches(self, request: AllowedRequest) -> bool:
        """Whatever the verb and the resource."""
        is_named = not (self.names and request.name) or request.name in self.names
        is_within = self.namespace in ("", request.namespace)
        return (self.account, self.group) == (request.account, request.group) and is_within and is_named

    def is_used_by(self, requests: Iterable[AllowedRequest]) -> bool:
        return any((one.verb, one.resource) == (self.verb, self.resource) and self.reaches(one) for one in requests)


def in_words(rights: Iterable[Right]) -> str:
    """`get, list pods; patch nodes`"""
    verbs: dict[str, set[str]] = {}
    for right in rights:
        names = f" named {', '.join(right.names)}" if right.names else ""
        place = f" in {right.namespace}" if right.namespace else ""
        verbs.setdefault(f"{qualified(right)}{names}{place}", set()).add(right.verb)
    return "; ".join(f"{', '.join(sorted(verbs[what]))} {what}" for what in sorted(verbs))


def qualified(right: Right) -> str:
    """As `kubectl auth can-i --list` spells it."""
    resource, slash, subresource = right.resource.partition("/")
    return f"{resource}{'.' * bool(right.group)}{right.group}{slash}{subresource}"


def notes_on_use(
    rights: Collection[Right], in_check: Collection[AllowedRequest], in_run: Collection[AllowedRequest]
) -> list[str]:
    """For the check that lists the rights. They change no outcome, which must not depend on the other checks."""
    notes = []
    for account in sorted({right.account for right in rights}):
        own = [right for right in rights if right.account == account and not right.is_wildcard]
        unused = [right for right in own if right.is_served and not right.is_used_by(in_check)]
        lists = {
            "never used in this run": [right for right in unused if not right.is_used_by(in_run)],
            "used only in other checks": [right for right in unused if right.is_used_by(in_run)],
            "holds rights whose use this cluster cannot show": [right for right in own if not right.is_served],
        }
        notes += [f"{account} {what}: {in_words(listed)}." for what, listed in lists.items() if listed]
    return notes
