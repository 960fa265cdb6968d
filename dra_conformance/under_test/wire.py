"""Calls on the driver's own socket, made as the kubelet would make them."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from dra_conformance.errors import HarnessError
from dra_conformance.kube import journal
from dra_conformance.kube.kinds import Object
from dra_conformance.under_test.health import HealthReport, HealthStream
from dra_conformance.under_test.launch.installation import Installation
from fake_driver.script import HEALTH_VERSIONS, health_service
from node_agent import protocol

PREPARE, UNPREPARE = "NodePrepareResources", "NodeUnprepareResources"
KUBELET_CALL_SECONDS = 45


@dataclass(frozen=True)
class ClaimRef:
    """All that a call says of a claim, and what the check knows was allocated to it."""

    namespace: str
    name: str
    uid: str = field(default_factory=lambda: str(uuid.uuid4()))
    results: tuple[Object, ...] = field(default=(), compare=False, repr=False)

    @property
    def device_names(self) -> set[tuple[str, str]]:
        return {(result["pool"], result["device"]) for result in self.results}

    @property
    def is_exclusive(self) -> bool:
        return not any(result.get("shareID") or result.get("adminAccess") for result in self.results)

    def with_another_uid(self) -> "ClaimRef":
        return ClaimRef(self.namespace, self.name)


@dataclass(frozen=True)
class Answer:
    asked: Sequence[ClaimRef]
    seconds: float
    # The gRPC status, if the call as a whole failed.
    code: str | None
    message: str
    # By claim UID.
    entries: dict[str, Object]

    def error_for(self, claim: ClaimRef) -> str | None:
        if self.code:
            return f"{self.code}: {self.message}"
        return self.entries[claim.uid].get("error") if claim.uid in self.entries else "it is missing from the reply"

    @property
    def errors(self) -> list[str]:
        """Empty if the call succeeded for every claim."""
        return [f"{claim.name}: {error}" for claim in self.asked if (error := self.error_for(claim))]

    @property
    def devices(self) -> list[Object]:
        return [device for entry in self.entries.values() for device in entry.get("devices", [])]

    @property
    def device_names(self) -> list[tuple[str, str]]:
        return sorted((device.get("pool_name", ""), device.get("device_name", "")) for device in self.devices)

    @property
    def request_names(self) -> list[str]:
        return [name for device in self.devices for name in device.get("request_names", [])]

    @property
    def cdi_ids(self) -> list[str]:
        return [cdi_id for device in self.devices for cdi_id in device.get("cdi_device_ids", [])]

    def __repr__(self) -> str:
        return f"{self.code}: {self.message}" if self.code else repr(self.entries)


class Wire:
    def __init__(self, installation: Installation) -> None:
        self._installation, self._site = installation, installation.site
        # The claims that may be prepared now, for clean-up.
        self.outstanding: dict[str, ClaimRef] = {}
        self.transcript: list[str] = []

    def prepare(self, *claims: ClaimRef, version: str | None = None, seconds: float = KUBELET_CALL_SECONDS) -> Answer:
        return self._at_once([(PREPARE, claims)], version, seconds)[0]

    def unprepare(self, *claims: ClaimRef, version: str | None = None) -> Answer:
        return self._at_once([(UNPREPARE, claims)], version)[0]

    def prepare_at_once(self, claims: Sequence[ClaimRef]) -> list[Answer]:
        """One call for each, all at the same time."""
        return self._at_once([(PREPARE, [claim]) for claim in claims])

    def unprepare_at_once(self, claims: Sequence[ClaimRef]) -> list[Answer]:
        return self._at_once([(UNPREPARE, [claim]) for claim in claims])

    def _at_once(
        self,
        calls: Sequence[tuple[str, Sequence[ClaimRef]]],
        version: str | None = None,
        seconds: float = KUBELET_CALL_SECONDS,
    ) -> list[Answer]:
        requests = [
            protocol.DraCall(
                method,
                [{"namespace": claim.namespace, "name": claim.name, "uid": claim.uid} for claim in claims],
                seconds,
            )
            for method, claims in calls
        ]
        self.outstanding |= {claim.uid: claim for method, claims in calls if method == PREPARE for claim in claims}
        running = self._installation.running
        assert running is not None, "The driver is not running."
        assert running.dra_versions, f"The driver lists no DRA service: {running.supported_versions}"
        began = time.time()
        replies = self._call(protocol.CallDriver(running.endpoint, version or running.dra_versions[0], requests))
        answers = []
        for (method, claims), reply in zip(calls, replies, strict=True):
            answer = Answer(claims, reply.seconds, reply.code, reply.message, reply.claims)
            self.transcript.append(
                f"{method}({', '.join(claim.name for claim in claims)}) {answer.seconds:.3f} s: {answer}"
            )
            journal.add(journal.Entry("calls", self.transcript[-1], began, began + answer.seconds, bool(answer.errors)))
            if method == UNPREPARE and not answer.errors:
                for claim in claims:
                    self.outstanding.pop(claim.uid, None)
            answers.append(answer)
        return answers

    def health(self, reports: int, seconds: float) -> HealthStream | None:
        """Listen for this many reports. None if the driver serves no health."""
        running = self._installation.running
        assert running is not None, "The driver is not running."
        for service in map(health_service, HEALTH_VERSIONS):
            heard = self._call(protocol.WatchHealth(running.endpoint, service, reports, seconds))
            self.transcript.append(f"{service}: {heard}")
            declined = heard.code in ("UNIMPLEMENTED", "OK") and not heard.reports
            if not declined:
                return HealthStream(service, list(map(HealthReport.from_wire, heard.reports)), heard.code)
        return None

    def _call(self, request: protocol.Request[protocol.Reply]) -> protocol.Reply:
        if not self._site.cluster.needs.touches_driver:
            raise HarnessError("A check that calls the driver's socket must declare Needs(touches_driver=True).")
        return self._site.agent.call(request)
