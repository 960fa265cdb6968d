"""What a reader needs to understand a failure: objects, events, the call log and the matching log lines."""

from collections.abc import Callable
from functools import partial

from dra_conformance.errors import HarnessError
from dra_conformance.fakes.process import ScriptedProcess
from dra_conformance.kube import go_yaml, kinds, objects
from dra_conformance.plugin.context import CheckContext

_MOST_CHARACTERS = 200_000
_LAST_LINES = 200


def gather(context: CheckContext, *, whole_logs: bool) -> dict[str, str]:
    """Text by file name. `whole_logs` is for a cluster that broke, whose cause may name nothing of the check's."""
    sources: dict[str, Callable[[], str]] = {
        "objects.yaml": partial(_objects, context),
        "events.txt": partial(_events, context),
    }
    for driver in context.drivers.started:
        sources[f"calls-{driver.process_name}-{driver.node.name}.txt"] = partial(_calls, driver)
    if subject := context.subject:
        installation = subject.installation
        sources["driver-output.txt"] = installation.output
        sources["stand-ins-output.txt"] = installation.stand_ins.output
        sources["direct-calls.txt"] = lambda: "\n".join(subject.wire.transcript + subject.health.transcript)
        sources["tapped-calls.txt"] = lambda: "\n".join(
            map(str, tap.all_calls() if (tap := subject.disruptions.open_tap) else [])
        )
    found = {name: _attempt(source) for name, source in sources.items()}
    try:
        logs = context.cluster.logs()
    except HarnessError as error:
        logs = {"components": str(error)}
    for component, log in logs.items():
        lines = log.splitlines()
        kept = lines[-_LAST_LINES:] if whole_logs else [line for line in lines if context.workloads.namespace in line]
        found[f"{component}.log"] = "\n".join(kept)
    return {name: cut(text) for name, text in found.items() if text}


def cut(text: str) -> str:
    excess = len(text) - _MOST_CHARACTERS
    return text if excess <= 0 else f"[{excess} earlier characters were cut]\n{text[excess:]}"


def _attempt(source: Callable[[], str]) -> str:
    try:
        return source()
    except HarnessError as error:
        return f"Could not be read: {error}"


def _objects(context: CheckContext) -> str:
    api, namespace = context.cluster.api, context.workloads.namespace
    found: list[kinds.Object] = [
        {"kind": kind.name} | item for kind in (kinds.POD, kinds.CLAIM) for item in api.each(kind, namespace)
    ]
    for name in dict.fromkeys(driver.name for driver in (*context.drivers.started, context.subject) if driver):
        found += [{"kind": kinds.SLICE.name} | item for item in api.each(kinds.SLICE, fields=f"spec.driver={name}")]
    for item in found:
        item["metadata"].pop("managedFields", None)
    return go_yaml.dump(*found)


def _events(context: CheckContext) -> str:
    events = context.cluster.api.all(kinds.EVENT, context.workloads.namespace)
    lines = (f"{event['metadata']['creationTimestamp']} {objects.describe_event(event)}" for event in events)
    return "\n".join(sorted(lines))


def _calls(driver: ScriptedProcess) -> str:
    return "\n".join([*map(str, driver.calls()), driver.output()])
