"""What follows a check, and each kind of device within one: its objects go, and the state oracle looks for leaks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from dra_conformance.errors import HarnessError, MetKnownGap
from dra_conformance.failures import Failure
from dra_conformance.plugin.observing import observe
from dra_conformance.plugin.record import Record
from dra_conformance.verdict.control import explained

if TYPE_CHECKING:
    from dra_conformance.plugin.context import CheckContext


def clean_up(context: CheckContext, record: Record) -> bool:
    """Whether the cluster is fit for another check."""
    try:
        context.cluster.confirm_alive()
        if record.ending.step:
            return False
        context.clear()
        if context.subject is None or record.went_wrong or record.cut_short:
            return True
        if (leak := context.subject.aftermath.find_leak()) is None:
            return True
        # Whether it fails the check is settled with all results in hand. If it is not the driver's, that shows now.
        seen = explained(observe(Failure(leak.text), context))
        if seen.error:
            raise HarnessError(seen.error.text)
        record.leak = f"On {context.kind.name}: {leak.text}" if context.kind else leak.text
        record.ending = msgspec.structs.replace(record.ending, evidence=seen.evidence)
        context.clear()
    except (AssertionError, HarnessError, MetKnownGap) as error:
        record.take(error)
        raise
    return not leak.spoils_node
