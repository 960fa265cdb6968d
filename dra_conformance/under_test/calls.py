"""Steps that call the driver's own socket."""

from collections.abc import Sequence
from contextlib import suppress

from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, wait_for
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.under_test.cdi import Edits
from dra_conformance.under_test.core import SET_UP_FAILED, Core, set_up
from dra_conformance.under_test.health import DEFAULT_HEALTH_TIMEOUT, HealthReport
from dra_conformance.under_test.wire import Answer, ClaimRef

# The agent's answer must come within the time allowed for a call to it.
_LONGEST_LISTEN_SECONDS = 60


class CallSteps(Core):
    def held_claim(self, *, spare: bool = False, configs: Sequence[Object] = ()) -> ClaimRef:
        """For set-up: allocated and reserved, but not prepared. With `spare`, the check needs a second device."""
        with set_up():
            return self.claims.held(spare=spare, configs=configs)

    def held_claims(self, at_most: int) -> list[ClaimRef]:
        held = [self.held_claim()]
        with suppress(CannotApply):
            while len(held) < at_most:
                held.append(self.held_claim(spare=True))
        return held

    def prepared(self, claim: ClaimRef) -> Answer:
        """For set-up."""
        answer = self.wire.prepare(claim)
        assert not answer.errors, f"{SET_UP_FAILED}prepare failed: {answer.errors}"
        return answer

    def unprepared(self, claim: ClaimRef) -> None:
        """For set-up."""
        errors = self.wire.unprepare(claim).errors
        assert not errors, f"{SET_UP_FAILED}unprepare failed: {errors}"

    def free(self, claim: ClaimRef) -> None:
        """Give the claim's device back, whatever came of preparing it."""
        self.wire.unprepare(claim)
        self.claims.delete(claim)

    def edits_over_repeats(self, configs: Sequence[Object], times: int) -> list[Edits]:
        """The CDI edits of one claim, prepared afresh each time."""
        claim, edits = self.held_claim(configs=configs), []
        for _ in range(times):
            cdi_ids = self.prepared(claim).cdi_ids
            edits.append(self.access.specs().edits(cdi_ids))
            self.unprepared(claim)
        self.claims.delete(claim)
        return edits

    def unresolved(self, answer: Answer) -> list[str]:
        specs = self.access.specs()
        return [problem for cdi_id in answer.cdi_ids if (problem := specs.problem_with(cdi_id))]

    def leftovers(self) -> list[str]:
        """CDI files that still name one of the check's claims."""
        specs = self.access.specs()
        return sorted({file for uid in self.claims.uids for file in specs.files_mentioning(uid)})

    def hardware_state(self) -> str:
        """What the profile's inspect hook prints, if it has one."""
        return self.site.hook("inspect", self.profile.hooks.inspect) if self.profile.hooks.inspect else ""

    def assert_nothing_left(self, state_before: str) -> None:
        patience = Deadline.DRIVER_REACTION
        wait_for("the claims' CDI files to be removed", self.leftovers, lambda files: not files, patience)
        wait_for(f"inspect to print {state_before!r} again", self.hardware_state, state_before.__eq__, patience)

    def health_service(self) -> str:
        # A driver that lacks the service says so at once.
        stream = self.wire.health(1, Deadline.LEAK.seconds)
        if stream is None:
            raise CannotApply(SkipKind.NOT_OFFERED, "it does not serve device health")
        return stream.service

    def health_reports(self, count: int) -> list[HealthReport]:
        """The first reports on a new stream, each awaited for as long as the kubelet would believe the one before."""
        self.health_service()
        patience: float = DEFAULT_HEALTH_TIMEOUT
        reports: list[HealthReport] = []
        for wanted in sorted({1, count}):
            if patience * (wanted - 1) > _LONGEST_LISTEN_SECONDS:
                raise CannotApply(
                    SkipKind.UNVERIFIABLE, f"its health time-out of {patience:g} s is too long to sit out"
                )
            # A second's grace, for a driver whose period is the time-out itself.
            stream = self.wire.health(wanted, (reports[0].at if reports else 0) + patience * max(1, wanted - 1) + 1)
            reports = stream.reports if stream else []
            ended = stream and stream.code
            assert len(reports) == wanted, f"{len(reports)} of {wanted} health reports came in {patience:g} s ({ended})"
            patience = reports[0].timeout
        return reports

    def marks_on(self, device: tuple[str, str]) -> set[str]:
        """Each way in which the driver now says that something is wrong with the device."""
        specs = (found["spec"] for found in self.slices() if found["spec"]["pool"]["name"] == device[0])
        listed = [entry for spec in specs for entry in spec.get("devices") or [] if entry["name"] == device[1]]
        marks = {f"tainted {taint['key']}" for entry in listed for taint in entry.get("taints", [])}
        stream = self.wire.health(1, Deadline.LEAK.seconds)
        if stream and any(report.states.get(device) == "UNHEALTHY" for report in stream.reports):
            marks.add("unhealthy")
        return marks if listed else marks | {"withdrawn"}
