"""A world as a manifest that `kubectl apply` reproduces."""

from textwrap import wrap

from dra_conformance.allocation.objects import Spelling
from dra_conformance.allocation.rules import Violation
from dra_conformance.allocation.world import World
from dra_conformance.kube import go_yaml
from dra_conformance.kube.kinds import Object

_STEP = "step"


def manifest(world: World, violation: Violation, spelling: Spelling, file: str) -> str:
    """Its comment says what goes wrong, and has the commands. Where pods must go in between, it is applied in steps."""
    objects = [spelling.namespace_object(), *map(spelling.node, world.nodes), spelling.device_class()]
    objects += spelling.slices(world)
    in_steps = any(pod.then_deleted for pod in world.pods)
    commands, step, labelled = [], 1, 0
    for pod in world.pods:
        objects += [*map(spelling.claim, pod.claims), spelling.pod(pod, world)]
        if in_steps and (pod.then_deleted or pod is world.pods[-1]):
            for one in objects[labelled:]:
                one["metadata"]["labels"][_STEP] = str(step)
            commands.append(f"kubectl apply -f {file} -l {_STEP}={step}")
            if names := " ".join(pod.then_deleted):
                commands.append(f"sleep 3; kubectl -n {spelling.namespace} delete pod {names} --force; sleep 3")
            step, labelled = step + 1, len(objects)
    said = [f"Kubernetes {spelling.kubernetes} breaks this rule: {violation.rule}.", *str(violation).splitlines()]
    comment = [*(line for text in said for line in wrap(text, 116)), "", "The Nodes need no kubelet. To reproduce:"]
    comment += [f"  {command}" for command in commands or [f"kubectl apply -f {file}"]]
    comment += [f"  kubectl -n {spelling.namespace} describe pods,resourceclaims"]
    head = "".join(f"# {line}".rstrip() + "\n" for line in comment)
    return head + go_yaml.dump(*map(_without_empty_labels, objects), default_flow_style=None, width=120)


def _without_empty_labels(one: Object) -> Object:
    return one | {"metadata": {name: value for name, value in one["metadata"].items() if value}}
