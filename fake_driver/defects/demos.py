"""Defects that only the shapes of claim and pod in a vendor's demos bring out."""

from typing import Any, ClassVar

from msgspec.structs import replace

from fake_driver.defects.tools import crash, fetch, refusing
from fake_driver.hooks import Claims, DriverHooks, Holdings, Prepare, Unprepare
from node_common.checkpoint import MODES, Grant, read_checkpoint, write_checkpoint
from node_common.home import write_atomically
from node_common.protos import dra_pb2


def _has_count(claim: Any) -> bool:
    requests = claim["spec"]["devices"]["requests"] if claim else []
    return any(request.get("exactly", {}).get("count", 1) > 1 for request in requests)


class IgnoresCount(DriverHooks):
    """It keeps a claim's devices by request, so the last of each stands for all."""

    def deliver(self, grants: list[Grant]) -> list[Grant]:
        last = {grant.request: grant.device for grant in grants}
        return [replace(grant, device=last[grant.request]) for grant in grants]


class CrashesOnCount(DriverHooks):
    def read_claim(self, claim: Any) -> None:
        if _has_count(claim):
            crash()


class NeverUnpreparesCount(DriverHooks):
    def unprepare(self, claims: Claims, honest: Unprepare) -> dra_pb2.UnprepareReply:
        return refusing(claims, honest, lambda claim: _has_count(fetch(self, claim)), "the group is still in use")


class LeavesFileForCount(DriverHooks):
    def cdi_spec(self, spec: dict[str, Any], claim: Any) -> None:
        if _has_count(claim):
            write_atomically(self.home.plugin_folder / f"group-{claim['metadata']['uid']}", b"")


class OneClaimForEachPod(DriverHooks):
    def prepare(self, claims: Claims, honest: Prepare) -> dra_pb2.PrepareReply:
        def has_other_claims(claim: dra_pb2.Claim) -> bool:
            owners = (fetch(self, claim) or {}).get("metadata", {}).get("ownerReferences", [])
            pods = (self.api.find(f"/api/v1/namespaces/{claim.namespace}/pods/{one['name']}") for one in owners)
            return any(pod and len(pod["spec"].get("resourceClaims", [])) > 1 for pod in pods)

        return refusing(claims, honest, has_other_claims, "the pod already has a claim")


class DeliversFirstClaimOnly(DriverHooks):
    needs: ClassVar[dict[str, object]] = {"nri_only": True}

    def through_nri(self, holdings: Holdings) -> list[Grant]:
        claims = [claim.grants for claim in read_checkpoint(self.home).values()]
        first = next((grants for grants in claims if holdings.container and holdings.container[0] in grants), [])
        return [grant for grant in holdings.container if grant in first]


class ForgetsModesAtRestart(DriverHooks):
    """Its checkpoint has room for one mode for each claim."""

    def on_start(self) -> None:
        prepared = read_checkpoint(self.home)
        for claim in prepared.values():
            if len({grant.mode for grant in claim.grants} - {MODES[0]}) > 1:
                claim.grants = [replace(grant, mode=claim.grants[0].mode) for grant in claim.grants]
                write_checkpoint(self.home, prepared)
