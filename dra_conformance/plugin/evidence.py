"""What a reader needs to understand a failure: objects, events, the call log and the matching log entries."""

from collections.abc import Callable
from functools import partial

from dra_conformance.errors import HarnessError
from dra_conformance.fakes.process import ScriptedProcess
from dra_conformance.kube import go_yaml, kinds, objects
from dra_conformance.plugin import involved, log_entries
from dra_conformance.plugin.context import CheckContext

_MOST_CHARACTERS = 200_000
_LAST_LINES = 200


def gather(context: CheckContext, *, whole_logs: bool) -> dict[str, str]:
    """Text by file name. `whole_logs` is for a cluster that broke, whose cause may name nothing of the check's."""
    sources: dict[str, Callable[[], str]] = {
        "objects.yaml": lambda: go_yaml.dump(*involved.in_namespaces(context)),
        "cluster-objects.yaml": lambda: go_yaml.dump(*involved.cluster_wide(context)),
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
    # The names of further namespaces, and of fake drivers, begin with that of the namespace.
    workloads = context.workloads
    names = {workloads.namespace, *(one.name for one in workloads.applier.made if not one.kind.namespaced)}
    for component, log in logs.items():
        found[f"{component}.log"] = (
            log_entries.ending(log, _LAST_LINES) if whole_logs else log_entries.about(log, names)
        )
    return {name: cut(text) for name, text in found.items() if text}


def cut(text: str) -> str:
    excess = len(text) - _MOST_CHARACTERS
    return text if excess <= 0 else f"[{excess} earlier characters were cut]\n{text[excess:]}"


def _attempt(source: Callable[[], str]) -> str:
    try:
        return source()
    except HarnessError as error:
        return f"Could not be read: {error}"


def _events(context: CheckContext) -> str:
    events = [one for name in context.workloads.namespaces for one in context.cluster.api.all(kinds.EVENT, name)]
    lines = (f"{event['metadata']['creationTimestamp']} {objects.describe_event(event)}" for event in events)
    return "\n".join(sorted(lines))


def _calls(driver: ScriptedProcess) -> str:
    return "\n".join([*map(str, driver.calls()), driver.output()])
