"""Holds the driver's rights and tokens against its requests, on a cluster where nothing but this check has used it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from dra_conformance.driver.discovered import DeviceKind
from dra_conformance.driver.launch import accounts
from dra_conformance.driver.launch.audit_trail import AuditTrail
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.launch.packaged import DRIVER_POD_LABEL, HOOK
from dra_conformance.driver.subject import Subject
from dra_conformance.explore.findings import CasesFailed
from dra_conformance.failures import Cause, set_up
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.rights import exercise, later_jobs, need, roles
from dra_conformance.rights.tokens import Holder, Tokens, used_ids
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.verdict.observation import Symptom
from dra_conformance.verdict.rights import Account, AllowedRequest, Right
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads import pod_templates

_CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)


class Findings(Protocol):
    """What the report gets, however the check ends."""

    rights: list[Right]

    def note(self, text: str) -> None: ...


class RightsInUse:
    """The `dra_rights` fixture."""

    def __init__(
        self, subject: Subject, report: Findings, kinds: Sequence[DeviceKind], turn_to: Callable[[DeviceKind], Subject]
    ) -> None:
        self._subject, self._report, self._kinds, self._turn_to = subject, report, kinds, turn_to
        self._client, self._api = subject.client, subject.client.api
        self._trail, self._objects = AuditTrail(subject.client), InstalledObjects(subject.client)
        self._tokens = Tokens(subject)
        self._has_seen_plugin = False

    def exercise_driver(self) -> None:
        """Its first start is already in the audit log."""
        subject = self._subject
        with set_up():
            subject.published()
            self._wait_for_pods()
            exercise.use_claims(subject)
            exercise.break_device(subject)
            exercise.restart(subject, self._look_at_tokens)
            for kind in self._kinds:
                if not (kind.left_out or kind.is_all_of_own_class(subject.profile)):
                    exercise.use_claims(self._turn_to(kind))
            self._wait_for_pods()

    def assert_none_beyond_need(self) -> None:
        """Fails with a finding for each account and resource."""
        __tracebackhide__ = True
        with_pods = {accounts.account_of(pod) for pod in [*self._pods(), self._subject.installation.pod()] if pod}
        held = self._report.rights = self._rights_of(with_pods)
        # Those of a hook, or of pods that the driver makes on demand, have had no cause to be used.
        for account in sorted({right.account for right in held} - with_pods):
            self._report.note(f"No lasting pod has {account}, so only its widest rights are judged.")
        judged = [right for right in held if right.account in with_pods or need.is_grave(right)]

        def look() -> list[need.Excess]:
            return need.excess_among(judged, self._requests())

        with suppress(WaitTimeout):
            wait_for(
                "the driver to use its rights",
                look,
                lambda found: all(right.is_wildcard for one in found for right in one.rights),
                Deadline.DRIVER_REACTION,
            )
        symptoms, open_questions = [], []
        for excess in look():
            if not excess.is_grave and (doubt := self._why_rights_may_rest(excess.account)):
                open_questions.append(f"{excess.account}: {excess.text} But {doubt}.")
            else:
                symptoms.append(_symptom(str(excess.account), excess.text, excess.cause, excess.target))
        self._conclude(symptoms, open_questions)

    def assert_each_token_is_used(self) -> None:
        """Fails with a finding for each container."""
        __tracebackhide__ = True

        def look() -> list[Holder]:
            used = used_ids(self._trail.since_launch())
            return [holder for holder in self._tokens.holders if not holder.token_ids & used]

        self._look_at_tokens()
        self._subject.require(self._tokens.holders, "no pod of the driver has a service account token")
        with suppress(WaitTimeout):
            wait_for("each container to use its token", look, lambda idle: not idle, Deadline.DRIVER_REACTION)
        idle = look()
        self._subject.require(idle != self._tokens.holders, "the audit log names none of the driver's tokens")
        held = self._rights_of({holder.account for holder in idle})
        reviewers = {right.account for right in held if right.resource == "tokenreviews"}
        symptoms, open_questions = [], self._doubts_about_used_tokens()
        for holder in idle:
            if not holder.has_worked:
                open_questions.append(f"{holder} has a token, and did not run.")
            elif not holder.token_ids:
                open_questions.append(f"{holder} has a token that could not be read on the node.")
            elif holder.has_ports and holder.account in reviewers:
                self._report.note(f"{holder} made no request. It has a port, and may review the tokens of its clients.")
            else:
                text = f"It has a token of {holder.account}, and made no request with it."
                symptoms.append(_symptom(str(holder), text, Cause.UNUSED_TOKEN, holder.target))
        self._conclude(symptoms, open_questions)

    def _doubts_about_used_tokens(self) -> list[str]:
        used = used_ids(self._trail.since_launch())
        doubts = [] if self._has_seen_plugin else ["The kubelet plugin's pod was not found."]
        return doubts + [
            f"{holder} has a token, and the audit log cannot tell its requests from those of {other.target}."
            for holder in self._tokens.holders
            if (other := self._tokens.mistakable_for(holder, used))
        ]

    def _conclude(self, symptoms: list[Symptom], open_questions: list[str]) -> None:
        __tracebackhide__ = True
        if symptoms:
            for question in open_questions:
                self._report.note(f"Not judged: {question}")
            raise CasesFailed(symptoms)
        if open_questions:
            raise CannotApply(SkipKind.UNVERIFIABLE, "\n".join(open_questions))

    def _rights_of(self, with_pods: set[Account]) -> list[Right]:
        made = accounts.made_by_launch(self._client, self._objects)
        return roles.rights_of(self._api, with_pods | made, self._objects.is_ours)

    def _requests(self) -> set[AllowedRequest]:
        return accounts.allowed_requests(self._trail.since_launch())

    def _why_rights_may_rest(self, account: Account) -> str | None:
        """Why the steps of the check may have left a part of the driver idle."""
        requests = [one for one in self._requests() if one.account == account]
        if need.grants_rights(requests):
            return "it makes roles or bindings, and must hold what they give"
        if stuck := [pod for pod in self._pods() if accounts.account_of(pod) == account and not _is_up(pod)]:
            return f"its pod {stuck[0]['metadata']['name']} does not run"
        if left_out := [kind for kind in self._kinds if kind.left_out and kind.skip]:
            return f"no pod was run on {left_out[0].name}"
        watched = {f"{one.resource}.{one.group}" for one in requests if one.verb in ("list", "watch")}
        for definition in self._api.all(_CRD):
            if (name := definition["metadata"]["name"]) in watched and not self._api.all(_kind_of(definition)):
                return f"it watches {name}, and the cluster has none"
        if job := self._later_jobs.get(account):
            return f"{job} has the same account, and may need that"
        return None

    @cached_property
    def _later_jobs(self) -> dict[Account, str]:
        return later_jobs.by_account(self._client)

    def _pods(self) -> list[Object]:
        """Those of the launch that are to stay."""
        return list(filter(_is_lasting, self._api.all(kinds.POD, labels=f"{DRIVER_POD_LABEL}={self._client.run_id}")))

    def _wait_for_pods(self) -> None:
        with suppress(WaitTimeout):
            wait_for("the driver's pods to run", self._pods, lambda pods: all(map(_is_up, pods)), Deadline.POD_START)

    def _look_at_tokens(self) -> None:
        pods = {pod["metadata"]["uid"]: pod for pod in self._pods()}
        # If an operator has made it, it is none of the launch's.
        if plugin := self._subject.installation.pod():
            pods[plugin["metadata"]["uid"]] = plugin
            self._has_seen_plugin = True
        for pod in pods.values():
            self._tokens.look_at(pod)


def _symptom(holder: str, text: str, cause: Cause, target: str) -> Symptom:
    return Symptom(done=holder, seen=text, cause=cause, target=target, blocks=False)


def _is_lasting(pod: Object) -> bool:
    metadata = pod["metadata"]
    is_of_job = any(owner["kind"] == kinds.JOB.name for owner in metadata.get("ownerReferences", []))
    has_ended = "deletionTimestamp" in metadata or objects.has_ended(pod)
    return not (is_of_job or has_ended or HOOK in metadata.get("annotations", {}))


def _is_up(pod: Object) -> bool:
    states = [status.get("state") or {} for status in pod_templates.container_statuses(pod)]
    return objects.phase(pod) == "Running" and not any("waiting" in state for state in states)


def _kind_of(definition: Object) -> Kind:
    spec = definition["spec"]
    version = next(version["name"] for version in spec["versions"] if version["served"])
    return Kind(f"{spec['group']}/{version}", spec["names"]["kind"], spec["names"]["plural"])
