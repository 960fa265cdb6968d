"""Groups the objects of the vendor's files into demos: pods that run together, with all that they refer to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from dra_conformance.driver.demos import files, forms
from dra_conformance.driver.demos.files import Source
from dra_conformance.driver.devices.claim_specs import alternatives
from dra_conformance.driver.profile.model import LoadedProfile
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads.pod_templates import containers_of

_IMPLICIT_RESOURCE = "deviceclass.resource.kubernetes.io/"
_DATA_KINDS = ("ConfigMap", "Secret")
_FIELDS_OF_A_POD_GROUP = ("schedulingGroup", "workloadRef")


@dataclass
class Demo:
    """The pods of one file and namespace, or a claim that no pod uses."""

    name: str
    workloads: list[Object] = field(default_factory=list)
    # ResourceClaims and ResourceClaimTemplates.
    claims: list[Object] = field(default_factory=list)
    # The DeviceClasses that the files define for it. It finds any other in the cluster.
    classes: list[Object] = field(default_factory=list)
    # ConfigMaps, Secrets and custom resources of its file, which the pods or the driver may read.
    companions: list[Object] = field(default_factory=list)
    # The kinds of its file's other objects, which are never created.
    left_out: list[str] = field(default_factory=list)
    # Why it can run on no cluster.
    problem: str | None = None

    @property
    def requests(self) -> list[Object]:
        """Each `exactly` and each subrequest."""
        requests = (request for claim in self.claims for request in forms.claim_spec(claim)["devices"]["requests"])
        return [part for request in requests for part in alternatives(request)]

    @property
    def class_names(self) -> list[str]:
        return sorted({part["deviceClassName"] for part in self.requests})

    @property
    def containers(self) -> list[Object]:
        return [one for workload in self.workloads for one in containers_of(forms.pod_template(workload)["spec"])]

    @property
    def extended_resources(self) -> list[str]:
        return sorted({name for workload in self.workloads for name in forms.extended_resources(workload)})


def demos_of(loaded: LoadedProfile) -> Sequence[Demo]:
    """They are read once in each process, and are not to be changed."""
    return _demos_at(tuple(map(loaded.path, loaded.profile.demos)), loaded.folder, loaded.profile.device_class)


def serves(device_class: Object, resource: str) -> bool:
    """Whether a pod gets its devices by that extended resource."""
    names = (device_class["spec"].get("extendedResourceName"), _IMPLICIT_RESOURCE + forms.name_of(device_class))
    return resource in names


@cache
def _demos_at(entries: tuple[Path, ...], folder: Path, device_class: str) -> Sequence[Demo]:
    sources = {source.path: source for entry in entries for source in files.sources_in(entry, folder)}
    demos, seen = _Grouping(list(sources.values()), device_class).demos(), Counter[str]()
    for demo in demos:
        seen[demo.name] += 1
        demo.name += f"#{seen[demo.name]}" * (seen[demo.name] > 1)
    return tuple(demos)


class _Grouping:
    def __init__(self, sources: list[Source], device_class: str) -> None:
        self._sources, self._device_class = sources, device_class

    def demos(self) -> list[Demo]:
        of_pods = [list(self._of_pods(source)) for source in self._sources]
        used = {id(claim) for found in of_pods for demo in found if not demo.problem for claim in demo.claims}
        demos = []
        for source, found in zip(self._sources, of_pods, strict=True):
            demos += [Demo(source.name, problem=source.problems[0])] if source.problems and not found else found
            unused = (one for one in source.objects if _is_claim(one) and id(one) not in used)
            demos += [self._of_claim(claim, source) for claim in unused]
        return demos

    def _of_pods(self, source: Source) -> Iterator[Demo]:
        by_namespace: dict[str, list[Object]] = {}
        for body in filter(forms.asks_for_devices, source.objects):
            by_namespace.setdefault(_namespace_of(body), []).append(body)
        for namespace, users in by_namespace.items():
            name = source.name + f"#{namespace or 'default'}" * (len(by_namespace) > 1)
            demo = Demo(name, list(filter(forms.is_workload, users)))
            problems = [*source.problems, *filter(None, map(_why_not_runnable, users))]
            for kind, wanted in dict.fromkeys(one for workload in demo.workloads for one in _references(workload)):
                if claim := self._nearest_claim(kind, wanted, namespace, source):
                    demo.claims.append(claim)
                else:
                    problems.append(f"no file has a valid {kind} {wanted} for it")
            demo.problem = next(iter(problems), None)
            yield self._completed(demo, namespace, source)

    def _of_claim(self, claim: Object, source: Source) -> Demo:
        name = forms.name_of(claim)
        reference = next(key for key, kind in forms.KIND_OF_REFERENCE.items() if kind == claim["kind"])
        container = {"name": "main", "resources": {"claims": [{"name": "claim"}]}}
        spec = {"containers": [container], "resourceClaims": [{"name": "claim", reference: name}]}
        demo = Demo(f"{source.name}#{name}", [kinds.POD.new("pod", spec=spec)], [claim])
        return self._completed(demo, _namespace_of(claim), source)

    def _completed(self, demo: Demo, namespace: str, source: Source) -> Demo:
        names, resources = demo.class_names, demo.extended_resources
        for other in self._by_distance_from(source):
            is_near = other is source or other.path.parent in source.path.parents
            for body in (one for one in other.objects if one["kind"] == kinds.DEVICE_CLASS.name):
                name = forms.name_of(body)
                is_wanted = name in names or any(serves(body, resource) for resource in resources)
                # Another demo's idea of the driver's own class is not this one's.
                is_meant = is_near or name != self._device_class
                if is_wanted and is_meant and name not in map(forms.name_of, demo.classes):
                    demo.classes.append(body)
        for body in source.objects:
            if forms.asks_for_devices(body) or body["kind"] in (*forms.DRA_KINDS, kinds.NAMESPACE.name):
                continue
            if body["kind"] not in _DATA_KINDS and not forms.is_custom(body):
                demo.left_out += [body["kind"]] * (body["kind"] not in demo.left_out)
            elif _can_meet(_namespace_of(body), namespace):
                demo.companions.append(body)
        return demo

    def _nearest_claim(self, kind: str, name: str, namespace: str, source: Source) -> Object | None:
        for other in self._by_distance_from(source):
            found = [
                one for one in filter(_is_claim, other.objects) if (one["kind"], forms.name_of(one)) == (kind, name)
            ]
            found.sort(key=lambda one: _namespace_of(one) != namespace)
            if found and _can_meet(_namespace_of(found[0]), namespace):
                return found[0]
        return None

    def _by_distance_from(self, source: Source) -> list[Source]:
        def distance(other: Source) -> tuple[bool, int, int]:
            shared = set(source.path.parents) & set(other.path.parents)
            return other is not source, -len(shared), len(other.path.parts)

        return sorted(self._sources, key=distance)


def _namespace_of(body: Object) -> str:
    return str(body["metadata"].get("namespace") or "")


def _can_meet(one: str, other: str) -> bool:
    """An object that names no namespace goes wherever the user applies it."""
    return one == other or not (one and other)


def _is_claim(body: Object) -> bool:
    """One with an allocation was printed from a cluster, to show what the result looks like."""
    is_printed = isinstance(status := body.get("status"), dict) and "allocation" in status
    return body["kind"] in forms.KIND_OF_REFERENCE.values() and not is_printed


def _references(workload: Object) -> list[tuple[str, str]]:
    entries = forms.pod_template(workload)["spec"].get("resourceClaims", [])
    return [(kind, entry[key]) for entry in entries for key, kind in forms.KIND_OF_REFERENCE.items() if key in entry]


def _why_not_runnable(user: Object) -> str | None:
    in_group = forms.is_workload(user) and any(
        key in forms.pod_template(user)["spec"] for key in _FIELDS_OF_A_POD_GROUP
    )
    if in_group or user["kind"] == "PodGroup":
        return "the suite runs no PodGroup"
    return None if forms.is_workload(user) else f"the suite runs no {user['kind']}"
