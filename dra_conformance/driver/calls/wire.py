"""Calls on the driver's own socket, made as the kubelet would make them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from dra_conformance.driver.devices.claim_ref import ClaimRef, DeviceId
from dra_conformance.driver.devices.kubelet_checkpoint import PreparedDevice
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.failures import Cause, failing_as
from dra_conformance.kube.kinds import Object
from dra_conformance.text import as_json, shown
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline, timeout_scale
from dra_conformance.waiting.waits import wait_for
from node_agent import protocol

PREPARE, UNPREPARE = "NodePrepareResources", "NodeUnprepareResources"
KUBELET_CALL_SECONDS = 45
# A failed prepare waits for the pod's next resync, and a failed unprepare for the pod worker's back-off.
_STOCK_RETRY_SECONDS = {PREPARE: 60, UNPREPARE: 10}
_STOCK_RETRIES = 2
# The driver never judged the claim: it hung, it went away, or it lacks the method.
_NO_ANSWER = ("DEADLINE_EXCEEDED", "CANCELLED", "UNAVAILABLE", "UNIMPLEMENTED")
_CAUSES = {"DEADLINE_EXCEEDED": Cause.TIMED_OUT, "UNAVAILABLE": Cause.UNAVAILABLE, "UNIMPLEMENTED": Cause.UNIMPLEMENTED}


@dataclass(frozen=True)
class Answer:
    """The driver's reply to one call on its socket. In a message it shows as the request and the reply."""

    asked: Sequence[ClaimRef]
    seconds: float
    # The gRPC status, if the call as a whole failed.
    code: str | None
    message: str
    # By claim UID.
    entries: dict[str, Object]
    method: str = PREPARE
    # UNAVAILABLE is the driver's own word here, and not gRPC's for a lost connection.
    declined: bool = False

    @property
    def timed_out(self) -> bool:
        return self.code == "DEADLINE_EXCEEDED"

    def error_for(self, claim: ClaimRef) -> str | None:
        """Why the call did not succeed for this claim, if it did not."""
        if self.code:
            return self.reply
        return self.entries[claim.uid].get("error") if claim.uid in self.entries else "it is missing from the reply"

    def refuses(self, claim: ClaimRef) -> bool:
        """Whether the driver said no. A hang, a crash and a missing entry are no refusal."""
        if self.declined:
            return True
        return self.code not in _NO_ANSWER if self.code else bool(self.entries.get(claim.uid, {}).get("error"))

    @property
    def errors(self) -> list[str]:
        """Empty if the call succeeded for every claim."""
        return [f"{claim.name}: {error}" for claim in self.asked if (error := self.error_for(claim))]

    @property
    def devices(self) -> list[Object]:
        """Those of all claims, with the field names of api.proto."""
        return [device for entry in self.entries.values() for device in entry.get("devices", [])]

    def devices_for(self, claim: ClaimRef) -> tuple[PreparedDevice, ...]:
        return tuple(
            PreparedDevice(
                device.get("pool_name", ""),
                device.get("device_name", ""),
                tuple(device.get("request_names", ())),
                tuple(device.get("cdi_device_ids", ())),
            )
            for device in self.entries.get(claim.uid, {}).get("devices", [])
        )

    @property
    def device_names(self) -> list[DeviceId]:
        return sorted((device.get("pool_name", ""), device.get("device_name", "")) for device in self.devices)

    @property
    def request_names(self) -> list[str]:
        return [name for device in self.devices for name in device.get("request_names", [])]

    @property
    def cdi_ids(self) -> list[str]:
        """Those of all devices."""
        return [cdi_id for device in self.devices for cdi_id in device.get("cdi_device_ids", [])]

    @property
    def request(self) -> str:
        return f"{self.method} {as_json({'claims': list(map(_as_named, self.asked))})}"

    @property
    def reply(self) -> str:
        if self.timed_out:
            return f"{self.code}: no answer within {self.seconds:.3g} s"
        return f"{self.code}: {self.message}" if self.code else as_json({"claims": self.entries})

    def failure_for(self, claim: ClaimRef) -> str:
        """The error comes first, and as the driver wrote it."""
        return f"{self.error_for(claim)}\nRequest: {self.request}"

    def __repr__(self) -> str:
        return f"Request: {self.request}\nReply: {self.reply}"


class Wire:
    def __init__(self, client: NodeClient, installation: Installation) -> None:
        self._client, self._installation = client, installation
        # The claims that may be prepared now, by UID.
        self.outstanding: dict[str, ClaimRef] = {}
        self.transcript: list[str] = []
        self.retry_deadline = Deadline.DRIVER_REACTION
        self._unprepare_calls: Counter[str] = Counter()
        self._instance: protocol.Registration | None = None
        # Why the last call got no answer, unless it was given up on purpose.
        self.unanswered: Cause | None = None

    @contextmanager
    def to_instance(self, instance: protocol.Registration) -> Iterator[None]:
        """Within the block, calls go to this instance of the driver."""
        self._instance = instance
        try:
            yield
        finally:
            self._instance = None

    def prepare_on_each(self, claims: Sequence[ClaimRef], instances: Sequence[protocol.Registration]) -> list[Answer]:
        """One claim on each instance, all at the same time."""
        endpoints = [instance.endpoint for instance in instances]
        return self._at_once([(PREPARE, [claim]) for claim in claims], endpoints=endpoints)

    def prepare_unless_refused(self, claim: ClaimRef) -> Answer:
        """A success, or a refusal that was repeated. One error may be a passing one, and a hang is no refusal."""
        answer = self.prepare_for_refusal(claim)
        answer = self.prepare_for_refusal(claim) if answer.refuses(claim) else answer
        assert not answer.errors or answer.refuses(claim), f"{PREPARE} gave no answer for {claim.name}.\n{answer}"
        return answer

    def prepare_for_refusal(self, *claims: ClaimRef) -> Answer:
        """As `prepare`. The kubelet takes all codes alike, so UNAVAILABLE is a refusal if a live driver repeats it."""
        answer = self.prepare(*claims)
        if answer.code == "UNAVAILABLE":
            answer = self.prepare(*claims)
            self._installation.assert_survived()
            endpoint = (self._instance or self._installation.registration).endpoint
            if answer.code == "UNAVAILABLE" and self._client.call(protocol.IsListening(endpoint)):
                self.unanswered = None
                return replace(answer, declined=True)
        return answer

    def outstanding_claims(self) -> list[ClaimRef]:
        """Those that may be prepared now."""
        return list(self.outstanding.values())

    def stays_prepared(self, claim: ClaimRef) -> Callable[[], bool]:
        """A test of whether the claim holds what it holds now. Prepared anew, it may have another share."""
        calls = self._unprepare_calls[claim.uid]
        return lambda: self._unprepare_calls[claim.uid] == calls

    def may_be_dropped(self, claim: ClaimRef) -> None:
        """For a claim that was deleted while it was prepared: the driver may give what it held to another."""
        self._unprepare_calls[claim.uid] += 1

    def prepare(self, *claims: ClaimRef, version: str | None = None, seconds: float | None = None) -> Answer:
        """Without `seconds`, each claim gets the kubelet's time for a call."""
        return self._at_once([(PREPARE, claims)], version, seconds)[0]

    def unprepare(self, *claims: ClaimRef, version: str | None = None) -> Answer:
        return self._at_once([(UNPREPARE, claims)], version)[0]

    def call(
        self, method: str, claim: ClaimRef, *, give_up_at_stall: bool = False, seconds: float | None = None
    ) -> Answer:
        """With `give_up_at_stall`, it is cancelled as soon as the tracer or the API proxy stalls the driver."""
        return self._at_once([(method, [claim])], seconds=seconds, give_up_at_stall=give_up_at_stall)[0]

    def prepare_at_once(self, claims: Sequence[ClaimRef]) -> list[Answer]:
        """One call for each, all at the same time."""
        return self._at_once([(PREPARE, [claim]) for claim in claims])

    def unprepare_at_once(self, claims: Sequence[ClaimRef]) -> list[Answer]:
        return self._at_once([(UNPREPARE, [claim]) for claim in claims])

    def prepare_while_unpreparing(self, coming: ClaimRef, going: ClaimRef) -> list[Answer]:
        """The answers to both calls, in that order."""
        answers = self._at_once([(PREPARE, [coming]), (UNPREPARE, [going])])
        # Of two calls for one claim, either may have come last.
        self.outstanding[coming.uid] = coming
        return answers

    def prepare_and_give_up(self, claim: ClaimRef, usual_seconds: float) -> int:
        """Give calls up at several points of their work. Returns how many were indeed given up."""
        given_up = 0
        for part in (0.25, 0.5, 0.75, 0.1, 0.03, 0.01):
            if part < 0.25 and given_up:
                break
            if self.prepare(claim, seconds=usual_seconds * part).timed_out:
                given_up += 1
            elif not given_up:
                # A repeat would find the work done, and be quicker still.
                self.unprepare(claim)
        self.unanswered = None
        return given_up

    def prepare_with_retries(self, claim: ClaimRef) -> Answer:
        """As the kubelet does: a driver may refuse while it is busy, or has yet to see the allocation."""
        return self._with_retries(PREPARE, claim)

    def unprepare_with_retries(self, claim: ClaimRef) -> Answer:
        return self._with_retries(UNPREPARE, claim)

    def prepare_at_stock_pace(self, claim: ClaimRef) -> Answer:
        """With two retries, as far apart as those of a stock kubelet."""
        return self._at_stock_pace(PREPARE, claim)

    def unprepare_at_stock_pace(self, claim: ClaimRef) -> Answer:
        """With two retries, as far apart as those of a stock kubelet."""
        return self._at_stock_pace(UNPREPARE, claim)

    def _at_stock_pace(self, method: str, claim: ClaimRef) -> Answer:
        """The other retries here come within seconds, which hides a driver that relies on that."""
        answer = self.call(method, claim)
        for _ in range(_STOCK_RETRIES):
            if answer.errors:
                self._installation.assert_survived()
                with journal.during("steps", "Wait as long as a stock kubelet does before it retries"):
                    time.sleep(_STOCK_RETRY_SECONDS[method])
                answer = self.call(method, claim)
        with failing_as(Cause.PREPARE_FAILED if method == PREPARE else Cause.UNPREPARE_FAILED):
            assert not answer.errors, (
                f"{method} failed {_STOCK_RETRIES + 1} times, {_STOCK_RETRY_SECONDS[method]} s apart. The kubelet of a "
                f"production cluster retries no sooner.\n{answer.failure_for(claim)}"
            )
        return answer

    def _with_retries(self, method: str, claim: ClaimRef) -> Answer:
        def attempt() -> Answer:
            answer = self._at_once([(method, [claim])])[0]
            if answer.code:
                self._installation.assert_survived()
            return answer

        with failing_as(Cause.PREPARE_FAILED if method == PREPARE else Cause.UNPREPARE_FAILED):
            return wait_for(
                f"{method} to succeed for {claim.name} ({claim.devices_in_words})",
                attempt,
                lambda answer: not answer.errors,
                self.retry_deadline,
                describe=lambda answer: answer.failure_for(claim),
            )

    def _at_once(
        self,
        calls: Sequence[tuple[str, Sequence[ClaimRef]]],
        version: str | None = None,
        seconds: float | None = None,
        *,
        give_up_at_stall: bool = False,
        endpoints: Sequence[str | None] = (),
    ) -> list[Answer]:
        self._client.require_calls()
        # A driver may serve them one by one.
        turns = max(1, len({claim.uid for _, claims in calls for claim in claims}))
        seconds = seconds or KUBELET_CALL_SECONDS * timeout_scale() * turns
        requests = [
            protocol.DraCall(method, list(map(_as_named, claims)), seconds, give_up_at_stall, endpoint)
            for (method, claims), endpoint in zip(calls, endpoints or [None] * len(calls), strict=True)
        ]
        self.outstanding |= {claim.uid: claim for method, claims in calls if method == PREPARE for claim in claims}
        running = self._instance or self._installation.registration
        assert running.dra_versions, f"The driver lists no DRA service: {shown(running.supported_versions)}"
        began = time.time()
        replies = self._client.call(protocol.CallDriver(running.endpoint, version or running.dra_versions[0], requests))
        answers = []
        for (method, claims), reply in zip(calls, replies, strict=True):
            answer = Answer(claims, reply.seconds, reply.code, reply.message, reply.claims, method)
            line = f"{method}({', '.join(claim.name for claim in claims)}) {answer.seconds:.3f} s: {answer.reply}"
            self.transcript.append(line)
            journal.add(journal.JournalEntry("calls", line, began, began + answer.seconds, bool(answer.errors)))
            for claim in claims if method == UNPREPARE else ():
                self._unprepare_calls[claim.uid] += 1
                if not answer.error_for(claim):
                    self.outstanding.pop(claim.uid, None)
            answers.append(answer)
        self.unanswered = next((_CAUSES[one.code] for one in answers if one.code in _CAUSES), None)
        return answers


def _as_named(claim: ClaimRef) -> dict[str, str]:
    return {"namespace": claim.namespace, "name": claim.name, "uid": claim.uid}
