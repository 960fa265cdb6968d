"""An owner, or the consumer of a claim, is named with its UID, which is known only once it has been made."""

from typing import NamedTuple

from dra_conformance.kube.kinds import Object
from dra_conformance.kube.manifest import name_of
from dra_conformance.workloads.applied import AppliedObject

_FIELDS = {"metadata": "ownerReferences", "status": "reservedFor"}


class _Withheld(NamedTuple):
    referrer: Object
    part: str
    reference: Object
    target: Object


class References:
    """Among the objects of one manifest. One to anything else stays as it was written."""

    def __init__(self, bodies: list[Object]) -> None:
        self._bodies = bodies
        # By the identity of the body.
        self._made: dict[int, AppliedObject] = {}
        self._withheld: list[_Withheld] = []

    def withhold(self, body: Object) -> None:
        """Fills in the references to what has been made, and takes out those to what is yet to be."""
        for part, field in _FIELDS.items():
            holder = body.get(part) or {}
            for reference in holder.pop(field, None) or []:
                target = self._target(body, reference)
                if target is None or id(target) in self._made:
                    holder.setdefault(field, []).append(reference | self._identity(target))
                else:
                    self._withheld.append(_Withheld(body, part, reference, target))

    def resolve(self, body: Object, made: AppliedObject) -> list[tuple[str, Object]]:
        """The paths and the strategic merge patches that put back the references to it."""
        self._made[id(body)] = made
        patches = []
        for one in (one for one in self._withheld if one.target is body):
            referrer = self._made[id(one.referrer)]
            path = referrer.kind.path(referrer.namespace, referrer.name) + "/status" * (one.part == "status")
            patches.append((path, {one.part: {_FIELDS[one.part]: [one.reference | self._identity(body)]}}))
        return patches

    def _identity(self, target: Object | None) -> Object:
        return {"name": self._made[id(target)].name, "uid": self._made[id(target)].uid} if target else {}

    def _target(self, referrer: Object, reference: Object) -> Object | None:
        kind = str(reference.get("kind") or reference.get("resource", "").removesuffix("s")).lower()
        places = (referrer["metadata"].get("namespace"), None)
        named = (
            body for body in self._bodies if (body["kind"].lower(), name_of(body)) == (kind, reference.get("name"))
        )
        return next((body for body in named if body["metadata"].get("namespace") in places), None)
