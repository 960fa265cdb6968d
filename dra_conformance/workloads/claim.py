"""Claims and claim templates."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from dra_conformance.arguments import checks_arguments
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.api import Api
from dra_conformance.kube.kinds import Object
from dra_conformance.text import shown
from dra_conformance.waiting.waits import wait_for
from dra_conformance.workloads.rights import with_optional_right

_SCHEDULERS_FINALIZER = "resource.kubernetes.io/delete-protection"


@dataclass(frozen=True)
class AllocatedDevice:
    driver: str
    pool: str
    name: str


def devices_of(claim: Object) -> list[AllocatedDevice]:
    results = objects.allocation_results(claim)
    return [AllocatedDevice(result["driver"], result["pool"], result["device"]) for result in results]


@dataclass(frozen=True)
class ClaimTemplate:
    name: str

    def pod_entry(self) -> Object:
        return {"name": self.name, "resourceClaimTemplateName": self.name}


@checks_arguments
@dataclass(frozen=True)
class Claim:
    api: Api
    namespace: str
    name: str
    alias: str | None = None

    def __repr__(self) -> str:
        return f"claim {self.name}"

    def called(self, alias: str) -> "Claim":
        """The same claim, for a pod that refers to it by a name other than the object's."""
        return replace(self, alias=alias)

    def pod_entry(self) -> Object:
        return {"name": self.alias or self.name, "resourceClaimName": self.name}

    def object(self) -> Object | None:
        return self.api.get(kinds.CLAIM, self.name, self.namespace)

    def copy_for(self, pod: str, uid: str) -> "Claim":
        """Of a claim that the controller made from a template: what it would make for another pod."""
        model = self.object() or {}
        metadata = {key: model["metadata"][key] for key in ("namespace", "labels", "annotations")}
        metadata["ownerReferences"] = [model["metadata"]["ownerReferences"][0] | {"name": pod, "uid": uid}]
        copy = kinds.CLAIM.new("", spec=model["spec"]) | {"metadata": metadata | {"generateName": f"{pod}-"}}
        return replace(self, name=self.api.create(kinds.CLAIM, copy)["metadata"]["name"])

    def delete(self) -> None:
        self.api.delete(kinds.CLAIM, self.name, self.namespace)

    def allocate(
        self,
        results: list[Object],
        node: str,
        config: list[Object] | None = None,
        reserved_for: tuple[str, str] | None = None,
        *,
        protected: bool = True,
    ) -> None:
        """Write the allocation that the scheduler would. `reserved_for` is a pod's name and UID."""
        on_node = {
            "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]
        }
        allocation = {
            "devices": {"results": results, "config": config},
            "nodeSelector": on_node,
            # Without it, the 1.35 scheduler tries to add one, is refused, and never binds the claim's pod.
            "allocationTimestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        }
        users = [{"resource": "pods", "name": reserved_for[0], "uid": reserved_for[1]}] if reserved_for else None
        status = {"allocation": allocation, "reservedFor": users}
        self.api.patch(kinds.CLAIM, self.name, self.namespace, {"status": status}, "status")
        if protected:
            metadata = {"finalizers": [_SCHEDULERS_FINALIZER]}
            self.api.patch(kinds.CLAIM, self.name, self.namespace, {"metadata": metadata})

    @contextmanager
    def kept_allocated(self) -> Iterator[None]:
        """The controller deallocates only a claim that has the scheduler's finalizer."""

        def set_finalizer(*, present: bool) -> None:
            found = (self.object() or {})["metadata"].get("finalizers", [])
            finalizers = [one for one in found if one != _SCHEDULERS_FINALIZER] + [_SCHEDULERS_FINALIZER] * present
            self.api.patch(kinds.CLAIM, self.name, self.namespace, {"metadata": {"finalizers": finalizers}})

        set_finalizer(present=False)
        yield
        set_finalizer(present=True)

    def devices(self) -> list[AllocatedDevice]:
        """Empty unless the claim is allocated."""
        return devices_of(self.object() or {})

    def reserved_for(self) -> list[str]:
        return [user["name"] for user in self._status().get("reservedFor", [])]

    def revision(self) -> str:
        return str((self.object() or {})["metadata"]["resourceVersion"])

    def reservations_since(self, revision: str) -> list[list[str]]:
        """`reservedFor` after each later write, however short-lived."""
        query = {
            "watch": True,
            "resourceVersion": revision,
            "timeoutSeconds": 1,
            "fieldSelector": f"metadata.name={self.name}",
        }
        with with_optional_right("watch resourceclaims"):
            lines = self.api.raw("GET", kinds.CLAIM.path(self.namespace), query=query).splitlines()
        events = list(map(json.loads, lines))
        if errors := [event["object"] for event in events if event["type"] == "ERROR"]:
            raise HarnessError(f"Cannot watch {self}: {errors[0].get('message')}")
        return [[user["name"] for user in event["object"].get("status", {}).get("reservedFor", [])] for event in events]

    def device_conditions(self) -> dict[str, str]:
        """What drivers wrote into `status.devices`: the status of each condition, by type."""
        devices = self._status().get("devices", [])
        return {found["type"]: found["status"] for device in devices for found in device.get("conditions") or []}

    def wait_until_allocated(self) -> list[AllocatedDevice]:
        return wait_for(
            f"claim {self.name} to be allocated", self.devices, describe=lambda _: self._describe("allocation")
        )

    def wait_until_reserved_for(self, pods: list[str]) -> str:
        """Returns the revision at which it was."""
        found = wait_for(
            f"{self} to be reserved for {', '.join(pods)} alone",
            lambda: self.object() or {},
            lambda claim: [user["name"] for user in claim.get("status", {}).get("reservedFor", [])] == pods,
            describe=lambda _: self._describe("reservedFor"),
        )
        return str(found["metadata"]["resourceVersion"])

    def wait_until_released(self) -> None:
        """Until it is neither allocated nor reserved, or is gone."""
        wait_for(
            f"claim {self.name} to be released",
            self._status,
            lambda status: not (status.get("allocation") or status.get("reservedFor")),
            describe=lambda _: self._describe("reservedFor", "allocation"),
        )

    def wait_until_gone(self) -> None:
        wait_for(
            f"claim {self.name} to be deleted",
            self.object,
            lambda claim: claim is None,
            describe=objects.describe_deletion,
            however_brief=True,
        )

    def _describe(self, *fields: str) -> str:
        """With its pods, since the scheduler tells them why it does not allocate the claim."""
        if (claim := self.object()) is None:
            return f"{self} is gone"
        awaited = (f"status.{name}: {shown(objects.field(claim, ('status', name)))}" for name in fields)
        pods = [pod for pod in self.api.each(kinds.POD, self.namespace) if self.name in objects.claim_names(pod)]
        return "\n  ".join([*awaited, *(list(map(objects.describe_pod, pods)) or ["no pod uses it"])])

    def _status(self) -> Object:
        return dict((self.object() or {}).get("status", {}))
