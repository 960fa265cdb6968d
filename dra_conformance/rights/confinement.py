"""Tries foreign writes as the kubelet plugin's service account. Each is a dry run, which passes through admission."""

import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote

from dra_conformance.catalogue.needs import Feature
from dra_conformance.driver.calls.claims import FOREIGN_REQUEST, OTHER_DRIVER
from dra_conformance.driver.launch import accounts, webhooks
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.findings import CasesFailed
from dra_conformance.failures import Cause, set_up
from dra_conformance.kube import kinds
from dra_conformance.kube.api import ApiError
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.rights import foreign_writes
from dra_conformance.rights.foreign_writes import Attempt, Write
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.verdict.observation import Symptom
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads.namespace import Workloads

_POLICY = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
_UNGUARDED = "No admission policy or webhook is installed."
_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE", "deletecollection": "DELETE"}
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)


class _Results(NamedTuple):
    allowed: list[Attempt]
    # Why a refusal says nothing.
    unclear: list[str]


class Confinement:
    """The `dra_confinement` fixture."""

    def __init__(self, subject: Subject, workloads: Workloads) -> None:
        self._subject, self._workloads, self._api = subject, workloads, subject.client.api
        self._pod: Object = {}
        self._node_uid = ""

    def assert_kept_to_own_slices(self) -> None:
        __tracebackhide__ = True
        subject = self._subject
        self._become_plugin()
        with set_up():
            quiet = subject.inventory.wait_until_quiet()
            foreign = self._api.create(kinds.SLICE, foreign_writes.slice_of(OTHER_DRIVER))
        try:
            self._assert_refused(
                lambda: foreign_writes.on_slices(subject.slices() or quiet, foreign, subject.node.name)
            )
        finally:
            self._api.delete(kinds.SLICE, foreign["metadata"]["name"])

    def assert_kept_to_own_claims(self) -> None:
        __tracebackhide__ = True
        self._become_plugin()
        node, own = self._subject.node.name, self._subject.held_claim()
        request = {"name": FOREIGN_REQUEST, "exactly": {"deviceClassName": OTHER_DRIVER}}
        foreign = self._workloads.claim({"devices": {"requests": [request]}})
        result = {"request": FOREIGN_REQUEST, "driver": OTHER_DRIVER, "pool": node, "device": "foreign-device"}
        foreign.allocate([result], node, protected=False)
        claims = [self._api.request("GET", kinds.CLAIM.path(one.namespace, one.name)) for one in (own, foreign)]

        self._assert_refused(lambda: foreign_writes.on_claims(claims[0], claims[1], node))

    def _become_plugin(self) -> None:
        if not self._subject.has_node_to_itself:
            raise CannotApply(
                SkipKind.CLUSTER_SETTING, "foreign writes are tried only in a cluster that the run starts"
            )
        self._pod = self._subject.installation.pod() or {}
        self._subject.require(self._pod, "the driver's process is in no pod")
        self._node_uid = self._subject.node.object()["metadata"]["uid"]

    def _assert_refused(self, attempts: Callable[[], list[Attempt]]) -> None:
        __tracebackhide__ = True
        guards = [
            one["metadata"]["name"] for kind in (_POLICY, *webhooks.CONFIGURATIONS) for one in self._api.all(kind)
        ]
        with journal.during("steps", "Try foreign writes as dry runs, with the plugin's service account"):
            results = self._try(attempts())
        # A new policy takes a moment to act.
        if results.unclear or (results.allowed and guards):
            with suppress(WaitTimeout):
                wait_for(
                    "each foreign write to be refused",
                    lambda: self._try(attempts()),
                    lambda seen: not any(seen),
                    Deadline.DRIVER_REACTION,
                )
            results = self._try(attempts())
        if results.allowed:
            raise CasesFailed(self._symptoms(results.allowed, guards))
        if results.unclear:
            raise CannotApply(SkipKind.UNVERIFIABLE, results.unclear[0])

    def _symptoms(self, allowed: list[Attempt], guards: list[str]) -> list[Symptom]:
        why = f"These are installed, and did not stop it: {', '.join(guards)}." if guards else _UNGUARDED
        symptoms = []
        for target in dict.fromkeys(attempt.target for attempt in allowed):
            what = next(attempt.what for attempt in allowed if attempt.target == target)
            verbs = ", ".join(dict.fromkeys(attempt.write.verb for attempt in allowed if attempt.what == what))
            seen = f"Its pod on one node can {what}: the API server accepted a dry run of {verbs}. {why}"
            done = str(accounts.account_of(self._pod))
            symptoms.append(Symptom(done=done, seen=seen, cause=Cause.FOREIGN_WRITE, target=target, blocks=False))
        return symptoms

    def _try(self, attempts: list[Attempt]) -> _Results:
        results = _Results([], [])
        for attempt in attempts:
            if (error := self._error_of(attempt.write, attempt.from_node)) is None:
                results.allowed.append(attempt)
            elif error.status not in _REFUSALS:
                results.unclear.append(f"a dry run was neither accepted nor refused: {error}")
            elif attempt.control and (error := self._error_of_control(attempt.control)):
                results.unclear.append(f"the plugin may not make the same write for its own node either: {error}")
        return results

    def _error_of_control(self, control: Write) -> ApiError | None:
        """A plugin that lacks the right altogether needs no control."""
        return self._error_of(control, self._subject.node.name) if self._rbac_allows(control) else None

    def _error_of(self, write: Write, from_node: str) -> ApiError | None:
        method = _METHODS[write.verb]
        query = {"dryRun": "All"} | ({"fieldSelector": write.fields} if write.fields else {})
        # Where a delete has a body, the server takes its options from there alone.
        body = {"dryRun": ["All"]} if method == "DELETE" else write.body
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            self._api.raw(method, write.path, body, query, content_type, self._as_pod_on(from_node))
        except ApiError as error:
            return error
        return None

    def _rbac_allows(self, write: Write) -> bool:
        resource, _, subresource = write.resource.partition("/")
        asked = {"group": "resource.k8s.io", "resource": resource, "namespace": write.namespace}
        if not self._review(asked | {"subresource": subresource, "verb": write.verb}):
            return False
        if not (subresource and Feature.CLAIM_STATUS_PERMISSION in self._subject.client.cluster.handle.features):
            return True
        asked |= {"subresource": "driver", "name": self._subject.name}
        return any(
            self._review(asked | {"verb": f"{which}-node:{write.verb}"}) for which in ("associated", "arbitrary")
        )

    def _review(self, attributes: dict[str, str]) -> bool:
        review, headers = {"spec": {"resourceAttributes": attributes}}, self._as_pod_on(self._subject.node.name)
        return bool(
            json.loads(self._api.raw("POST", kinds.ACCESS_REVIEWS, review, headers=headers))["status"]["allowed"]
        )

    def _as_pod_on(self, node: str) -> dict[str, str]:
        """With the extras that a pod's token carries. The server adds a service account's groups."""
        node_uid = self._node_uid if node == self._subject.node.name else str(uuid.UUID(int=1))
        metadata = self._pod["metadata"]
        extras = {"node-name": node, "node-uid": node_uid, "pod-name": metadata["name"], "pod-uid": metadata["uid"]}
        return {"Impersonate-User": accounts.account_of(self._pod).user} | {
            f"Impersonate-Extra-{quote(f'authentication.kubernetes.io/{name}', safe='')}": value
            for name, value in extras.items()
        }
