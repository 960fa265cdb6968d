"""Puts a check's faults, calls, pod states, health and events on one axis."""

import datetime
import time
from collections.abc import Iterator
from contextlib import suppress

from dra_conformance.cluster.node import Node
from dra_conformance.errors import HarnessError
from dra_conformance.kube import kinds, objects
from dra_conformance.plugin.context import CheckContext
from dra_conformance.waiting.journal import JournalEntry
from node_agent.protocol import Clock
from node_common.calls import Call

_MOST_ENTRIES = 300
_LONGEST_LABEL = 300


def draw(context: CheckContext) -> list[dict[str, object]]:
    """Times are seconds since the check began. What can no longer be read is left out."""
    entries, now = list(context.journal), time.time()
    with suppress(HarnessError):
        if not context.cluster.diagnose():
            entries += _events(context)
            for driver in context.drivers.started:
                entries += _calls(driver.node, driver.calls(), now)
            if context.subject and (tap := context.subject.disruptions.open_tap):
                entries += _calls(context.subject.node, tap.all_calls(), now)
    entries.sort(key=lambda entry: entry.at)
    if (excess := len(entries) - _MOST_ENTRIES) > 0:
        middle = _MOST_ENTRIES // 2
        # The page opens at the step that failed, which in a long wait is far from the end.
        failed = [one for one in entries[middle : middle + excess] if one.bad and one.lane in ("steps", "faults")][-1:]
        note = JournalEntry("steps", f"[{excess - len(failed)} entries were cut here]", entries[middle].at)
        entries[middle : middle + excess] = [note, *failed]

    def since_start(moment: float) -> float:
        return round(min(max(moment, context.began), now) - context.began, 3)

    return [
        {
            "lane": entry.lane,
            "label": entry.label[:_LONGEST_LABEL].encode(errors="replace").decode(),
            "at": since_start(entry.at),
            "until": entry.until and since_start(entry.until),
            "bad": entry.bad,
        }
        for entry in entries
    ]


def bookings(context: CheckContext) -> list[dict[str, object]]:
    """How the node stands now, for each resource that the check has asked about."""
    with suppress(HarnessError):
        found = {resource: context.workloads.booking(resource) for resource in sorted(context.workloads.booked)}
        return [
            {"resource": name} | {part: float(amount) for part, amount in vars(one).items()}
            for name, one in found.items()
        ]
    return []


def _events(context: CheckContext) -> Iterator[JournalEntry]:
    for event in context.cluster.api.each(kinds.EVENT, context.workloads.namespace):
        stamp = event.get("eventTime") or event.get("firstTimestamp") or event["metadata"]["creationTimestamp"]
        # Most are stamped to the second, so the middle of it is the best guess.
        at = datetime.datetime.fromisoformat(stamp).timestamp() + (0 if "." in stamp else 0.5)
        yield JournalEntry("events", objects.describe_event(event), at, bad=event.get("type") == "Warning")


def _calls(node: Node, calls: list[Call], now: float) -> Iterator[JournalEntry]:
    skew = node.agent.call(Clock()) - time.time()
    last_report = None
    for call in calls:
        label = str(call).partition(" ")[2]
        if call.method == "HealthReport":
            if call.detail != last_report:
                yield JournalEntry("health", label, call.started - skew, bad="Unhealthy" in call.detail.values())
            last_report = call.detail
        elif call.method != "NodeWatchResources":
            yield JournalEntry(
                "calls", label, call.started - skew, call.ended - skew if call.ended else now, not call.ok
            )
