"""The driver's writes that the API server has refused as invalid or forbidden, from the cluster's audit log."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from dra_conformance.cluster import agent_pod, audit_log
from dra_conformance.driver.launch import manifests, refusal_rules
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.failures import Cause, Failure
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.verdict.observation import RefusedWrite
from node_common.api import SCRIPTED_USER_AGENT

_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


class _Places(msgspec.Struct):
    """Lines of the log. A kept cluster also has the refusals of earlier builds."""

    launch: int
    read: int
    # For the lines after those that were read. It is kept here, since a check may have several subjects.
    is_excused: bool = False


class RefusedWrites:
    def __init__(self, client: NodeClient, objects: InstalledObjects, plugin_pod: Callable[[], Object | None]) -> None:
        self._client, self._objects, self._plugin_pod = client, objects, plugin_pod
        self._file = Path(client.cluster.handle.folder, f"driver-{client.run_id}.refusals")
        self._told: list[RefusedWrite] = []

    def begin(self) -> None:
        """Before the driver is launched."""
        if (lines := self._client.cluster.audit_log()) is not None:
            self._save(_Places(len(lines), len(lines)))

    def excuse(self) -> None:
        """For a check after whose steps a sound driver too may be refused."""
        if places := self._places():
            self._save(msgspec.structs.replace(places, is_excused=True))

    def assert_none_since_launch(self, resource: str) -> None:
        if not (places := self._places()):
            raise CannotApply(SkipKind.CLUSTER_SETTING, "only a cluster that the run starts has an audit log to read")
        self._assert_none(resource, places.launch)

    def assert_none_in_check(self, resource: str) -> None:
        """It asserts nothing on a cluster without an audit log."""
        if places := self._places():
            self._assert_none(resource, places.read)

    def take(self) -> list[RefusedWrite]:
        """The first for each resource, since the check before ended."""
        if not (places := self._places()):
            return []
        lines = self._client.cluster.audit_log(places.read) or []
        self._save(_Places(places.launch, places.read + len(lines)))
        return self._told + ([] if places.is_excused else self._among(lines))

    def _places(self) -> _Places | None:
        return msgspec.json.decode(self._file.read_bytes(), type=_Places) if self._file.exists() else None

    def _save(self, places: _Places) -> None:
        self._file.write_bytes(msgspec.json.encode(places))

    def _assert_none(self, resource: str, after_line: int) -> None:
        for refused in self._among(self._client.cluster.audit_log(after_line) or []):
            if refused.resource == resource:
                self._told.append(msgspec.structs.replace(refused, is_told=True))
                raise Failure(refused.text, Cause.WRITE_REFUSED, blocks=False)

    def _among(self, lines: list[str]) -> list[RefusedWrite]:
        refusals = list(filter(refusal_rules.is_refusal, _events(line for line in lines if '"code":4' in line)))
        if not refusals:
            return []
        users, everything = self._users(), list(_events(self._client.cluster.audit_log() or []))
        found: dict[str, RefusedWrite] = {}
        for event in refusals:
            resource = refusal_rules.resource_of(event)
            is_drivers = event["user"]["username"] in users and event.get("userAgent") != SCRIPTED_USER_AGENT
            if is_drivers and resource not in found and not self._was_too_early_or_late(event, everything):
                found[resource] = RefusedWrite(resource, refusal_rules.in_words(event))
        return list(found.values())

    def _users(self) -> set[str]:
        """A program is the node's agent or has an account of the launch. What comes `before` is not the driver."""
        client, launch = self._client, self._client.profile.launch
        accounts = {(one.namespace, one.name) for one in self._objects.entries(kinds.SERVICE_ACCOUNT)}
        if launch and launch.before:
            accounts -= {
                (body["metadata"].get("namespace") or launch.namespace, body["metadata"].get("name"))
                for body in manifests.from_files(client.loaded, launch.before)
                if body["kind"] == kinds.SERVICE_ACCOUNT.name
            }
        if pod := self._plugin_pod():
            accounts.add((pod["metadata"]["namespace"], pod["spec"]["serviceAccountName"]))
        if namespace := client.cluster.handle.details.get("agent_namespace"):
            accounts.add((namespace, agent_pod.CONTAINER))
        return {audit_log.NODE_USER, *(f"system:serviceaccount:{namespace}:{name}" for namespace, name in accounts)}

    def _was_too_early_or_late(self, refusal: Object, everything: list[Object]) -> bool:
        if not refusal_rules.is_for_lack_of_rights(refusal):
            return refusal_rules.lost_to_deallocation(refusal, everything)
        # A pod may start before its role is bound, or outlast it in a relaunch.
        user, target = refusal["user"], refusal["objectRef"]
        request = {name: target.get(name) for name in ("namespace", "resource", "subresource", "name")}
        request |= {"group": target.get("apiGroup"), "verb": refusal["verb"]}
        spec = {"user": user["username"], "groups": user.get("groups"), "resourceAttributes": request}
        return bool(self._client.api.request("POST", _REVIEWS, {"spec": spec})["status"]["allowed"])


def _events(lines: Iterable[str]) -> Iterator[Object]:
    for line in lines:
        # An API server that is killed may leave half a line.
        with suppress(ValueError):
            yield json.loads(line)
