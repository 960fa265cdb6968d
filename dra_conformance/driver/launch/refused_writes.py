"""The driver's writes that the API server has refused as invalid or forbidden, from the cluster's audit log."""

from collections.abc import Callable

import msgspec

from dra_conformance.cluster import agent_pod, audit_log
from dra_conformance.driver.launch import accounts, refusal_rules
from dra_conformance.driver.launch.audit_trail import AuditTrail, events_in
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.failures import Cause, Failure
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.verdict.observation import RefusedWrite
from dra_conformance.verdict.rights import Account
from node_common.api import SCRIPTED_USER_AGENT

_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


class RefusedWrites:
    def __init__(self, client: NodeClient, objects: InstalledObjects, plugin_pod: Callable[[], Object | None]) -> None:
        self._client, self._objects, self._plugin_pod = client, objects, plugin_pod
        self.trail = AuditTrail(client)
        self._told: list[RefusedWrite] = []

    def begin(self) -> None:
        """Before the driver is launched."""
        self.trail.begin()

    def excuse(self) -> None:
        """For a check after whose steps a sound driver too may be refused."""
        self.trail.excuse()

    def assert_none_since_launch(self, resource: str) -> None:
        if not self.trail.exists:
            raise CannotApply(SkipKind.CLUSTER_SETTING, "only a cluster that the run starts has an audit log to read")
        self._assert_none(resource, self.trail.since_launch())

    def assert_none_in_check(self, resource: str) -> None:
        """It asserts nothing on a cluster without an audit log."""
        self._assert_none(resource, self.trail.of_check())

    def take(self) -> list[RefusedWrite]:
        """The first for each resource, since the check before ended."""
        is_excused, lines = self.trail.is_excused, self.trail.end_check()
        return self._told + ([] if is_excused else self._among(lines))

    def _assert_none(self, resource: str, lines: list[str]) -> None:
        for refused in self._among(lines):
            if refused.resource == resource:
                self._told.append(msgspec.structs.replace(refused, is_told=True))
                raise Failure(refused.text, Cause.WRITE_REFUSED, blocks=False)

    def _among(self, lines: list[str]) -> list[RefusedWrite]:
        refusals = list(filter(refusal_rules.is_refusal, events_in(line for line in lines if '"code":4' in line)))
        if not refusals:
            return []
        of_statuses = (line for line in self._client.cluster.audit_log() or [] if '"subresource":"status"' in line)
        users, status_writes = self._users(), list(events_in(of_statuses))
        found: dict[str, RefusedWrite] = {}
        for event in refusals:
            resource = refusal_rules.resource_of(event)
            is_drivers = event["user"]["username"] in users and event.get("userAgent") != SCRIPTED_USER_AGENT
            if is_drivers and resource not in found and not self._was_too_early_or_late(event, status_writes):
                found[resource] = RefusedWrite(resource, refusal_rules.in_words(event))
        return list(found.values())

    def _users(self) -> set[str]:
        """A program is the node's agent or has an account of the launch."""
        found = accounts.made_by_launch(self._client, self._objects)
        if pod := self._plugin_pod():
            found.add(accounts.account_of(pod))
        if namespace := self._client.cluster.handle.details.get("agent_namespace"):
            found.add(Account(namespace, agent_pod.CONTAINER))
        return {audit_log.NODE_USER, *(account.user for account in found)}

    def _was_too_early_or_late(self, refusal: Object, status_writes: list[Object]) -> bool:
        if not refusal_rules.is_for_lack_of_rights(refusal):
            return refusal_rules.lost_to_deallocation(refusal, status_writes)
        # A pod may start before its role is bound, or outlast it in a relaunch.
        user, target = refusal["user"], refusal["objectRef"]
        request = {name: target.get(name) for name in ("namespace", "resource", "subresource", "name")}
        request |= {"group": target.get("apiGroup"), "verb": refusal["verb"]}
        spec = {"user": user["username"], "groups": user.get("groups"), "resourceAttributes": request}
        return bool(self._client.api.request("POST", _REVIEWS, {"spec": spec})["status"]["allowed"])
