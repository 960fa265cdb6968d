"""How a device says that it stands for the node's own CPUs or memory (KEP-5517), in each version's spelling."""

from collections.abc import Mapping

from dra_conformance.kube.kinds import Object


def per_device(names: Mapping[str, str], resource: str) -> Object:
    """Each device is one unit of the resource."""
    return spelt(names, {resource: {"per-device": "1"}})


def per_capacity(names: Mapping[str, str], resource: str) -> Object:
    """Each unit consumed of the capacity of the same name is one unit of the resource."""
    return spelt(names, {resource: {"capacity-key": resource, "per-capacity": "1"}})


def spelt(names: Mapping[str, str], by_resource: Mapping[str, Mapping[str, str]]) -> Object:
    fields: Object = {}
    for resource, values in by_resource.items():
        for name, value in values.items():
            *parents, leaf = names[name].replace("*", resource).split(".")
            holder = fields
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[leaf] = value
    return fields
