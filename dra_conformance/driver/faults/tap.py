"""Controls the tap between the kubelet and the driver."""

import itertools

from dra_conformance.driver.node_client import NodeClient
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for
from node_agent import protocol
from node_common.calls import Call
from node_common.script import GRPC_METHODS, Method, TapAction


class Tap:
    """Records every call that the kubelet makes, and interferes with those for the check's own claims."""

    def __init__(self, client: NodeClient, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self._rules: dict[int, protocol.TapRule] = {}
        self._ids = itertools.count(1)

    def open(self, driver: protocol.Registration, kill_after_seconds: float) -> None:
        self._client.call(protocol.OpenTap(driver, kill_after_seconds))
        with harness_duty():
            wait_for(
                "the kubelet to register the tap",
                self.all_calls,
                lambda calls: any(call.method == "NotifyRegistrationStatus" and call.ok for call in calls),
            )

    def interfere(
        self, action: TapAction, method: Method = "prepare", times: int | None = 1, *, kill_at: float | None = 1
    ) -> int:
        """Add a rule for the next `times` calls, or with None for all. Returns its number.

        refuse             the kubelet gets an error, and the driver nothing
        drop-reply         the driver does the work, and the kubelet gets an error
        repeat             the driver gets the call twice, and the kubelet the second reply
        hold-call          the call is delayed until the rule is lifted
        kill-in-call       the driver is killed as it works; the kubelet gets an error when the rule is lifted
        kill-before-reply  the driver is killed once it has answered; the kubelet gets the reply when the rule is lifted
        """
        journal.note("faults", f"Tap {method}: {action}")
        number = next(self._ids)
        self._rules[number] = protocol.TapRule(number, action, GRPC_METHODS[method], self._namespace, times, kill_at)
        self._send_rules()
        return number

    def lift(self, rule: int) -> None:
        """End the rule, and let a call that it holds go on."""
        del self._rules[rule]
        self._send_rules()

    def release_held_calls(self) -> None:
        for number in [number for number, rule in self._rules.items() if rule.action == "hold-call"]:
            self.lift(number)

    def calls(self, method: Method) -> list[Call]:
        """The kubelet's calls for the check's own claims, oldest first."""
        ours = (call for call in self.all_calls() if any(claim.namespace == self._namespace for claim in call.claims))
        return [call for call in ours if call.method == GRPC_METHODS[method]]

    def wait_until_fired(self, rule: int) -> None:
        """Until the rule has done its work on a call, or is holding one."""
        holds_at_once = self._rules[rule].action == "hold-call"
        wait_for(
            f"a call to meet the tap's rule {self._rules[rule].action}",
            self.all_calls,
            lambda calls: any(rule in call.faults and (holds_at_once or call.ended or call.detail) for call in calls),
            Deadline.CALL_TIMEOUT,
        )

    def wait_until_answered(self, method: Method, *, successfully: bool = False, claim: str | None = None) -> None:
        """`claim` is the name of the one whose call counts."""
        wait_for(
            f"the driver to answer {GRPC_METHODS[method]}" + (" with success" if successfully else ""),
            lambda: [call for call in self.calls(method) if any(claim in (None, one.name) for one in call.claims)],
            lambda calls: any(call.ok if successfully else call.ended for call in calls),
            Deadline.CALL_TIMEOUT,
        )

    def killed_in_call(self, rule: int) -> bool:
        """Whether the rule's kill fell between a call and its reply."""
        return any(rule in call.faults and protocol.KILLED_IN_CALL in call.detail for call in self.all_calls())

    def fired(self) -> list[int]:
        """The rules that have met a call."""
        return sorted({rule for call in self.all_calls() for rule in call.faults})

    def all_calls(self) -> list[Call]:
        return self._client.call(protocol.TapCalls())

    def close(self) -> None:
        self._client.call(protocol.CloseTap())

    def _send_rules(self) -> None:
        self._client.call(protocol.SetTapRules(list(self._rules.values())))
