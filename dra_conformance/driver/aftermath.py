"""What follows every check of the driver under test: its clean-up, which ends in the state oracle."""

from contextlib import suppress
from typing import NamedTuple

from dra_conformance.driver.oracles import state_rules
from dra_conformance.driver.subject import Subject
from dra_conformance.waiting.waits import WaitTimeout


class Leak(NamedTuple):
    text: str
    # Files that are left trouble no later check. A device that is held or missing does.
    spoils_node: bool


def restore(subject: Subject) -> None:
    """Put the driver back as the check found it, and unprepare what was prepared behind the kubelet's back."""
    subject.disruptions.restore()
    for claim in list(subject.wire.outstanding.values()):
        if subject.wire.unprepare(claim).errors:
            # What it then still holds is for the oracle to find.
            with suppress(WaitTimeout):
                subject.wire.unprepare_with_retries(claim)
    subject.claims.drop_placeholders()


def find_leak(subject: Subject) -> Leak | None:
    """Once the check's pods and claims are gone. A crash meanwhile fails the check."""
    subject.assert_survived()
    if subject.disruptions.spoilt:
        return None
    if found := subject.state.differences(hopeless=subject.discovered.unrestored):
        harmless = set(found) <= {state_rules.SPECS, state_rules.FILES, state_rules.MOUNTS}
        return Leak(f"The node is not as it was:{state_rules.in_words(found)}", spoils_node=not harmless)
    try:
        subject.state.assert_used_devices_free()
    except AssertionError as error:
        subject.assert_survived()
        return Leak(str(error), spoils_node=True)
    return None
