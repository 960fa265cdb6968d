"""Rewrites a demo's objects so that they reach only the node and the devices under test.

A pod is built from the fields that are known to be harmless, so one that Kubernetes adds later is left out.
"""

import copy
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from dra_conformance.driver.demos import forms
from dra_conformance.driver.devices.claim_specs import alternatives
from dra_conformance.driver.profile.model import Profile
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.workloads.pod_templates import containers_of, keep_to_node
from dra_conformance.workloads.specs import IDLE, POD_SETTINGS

# Any user can write to it, whatever the root file system allows.
EXIT_CODE_FILE = "/dev/termination-log"
# A vendor's runtime hands out devices by such a variable, past any claim. CUDA images set this one to "all".
NO_GPUS = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]
# The container outlives its command, so that it can be looked into.
_RUN_AND_STAY = f"""trap 'exit 0' TERM; ("$@"; echo $? > {EXIT_CODE_FILE}) & sleep 2147483647 & wait $!"""
# The oracle hides the names of claims and pods in what it compares, and a name such as gpu is part of much else.
_SUFFIX, _LONGEST_STEM = "demo", 240
_MOST_REPLICAS = 8
_OF_POD = ("nodeSelector", "resources", "restartPolicy", "hostname")
_OF_SECURITY = ("runAsUser", "runAsGroup", "supplementalGroups", "fsGroup", "readOnlyRootFilesystem")
_OWN_FIELDS = {"fieldRef", "resourceFieldRef"}


def renamed(name: str, number: int = 0) -> str:
    return f"{name[:_LONGEST_STEM].rstrip('-.')}-{_SUFFIX}{f'-{number}' if number else ''}"


def narrowing(profile: Profile) -> list[Object]:
    """Selectors for the driver's devices that are safe to test on."""
    expressions = [f'device.driver == "{profile.driver}"', *filter(None, [profile.claim.selector])]
    return [{"cel": {"expression": expression}} for expression in expressions]


def confined_class(device_class: Object, profile: Profile, extended_resource: str | None = None) -> Object:
    """The spec of a copy. It never offers the original's extended resource, which others' pods may ask for."""
    spec = {key: value for key, value in device_class["spec"].items() if key != "extendedResourceName"}
    spec["selectors"] = [*narrowing(profile), *spec.get("selectors", [])]
    return spec | ({"extendedResourceName": extended_resource} if extended_resource else {})


def confined_claim(claim: Object, profile: Profile, class_names: Mapping[str, str]) -> Object:
    """Of a ResourceClaim or a ResourceClaimTemplate."""
    confined = {"kind": claim["kind"], "spec": copy.deepcopy(claim["spec"])}
    for part in (part for one in forms.claim_spec(confined)["devices"]["requests"] for part in alternatives(one)):
        part["deviceClassName"] = class_names.get(part["deviceClassName"], part["deviceClassName"])
        # First, so that the demo's own are never evaluated for a device whose attributes they do not know.
        part["selectors"] = [*narrowing(profile), *part.get("selectors", [])]
        if profile.claim.tolerations:
            part["tolerations"] = [*part.get("tolerations", []), *profile.claim.tolerations]
    metadata = _only(claim["metadata"], ("labels", "annotations")) | {"name": renamed(forms.name_of(claim))}
    return confined | {"apiVersion": claim["apiVersion"], "metadata": metadata}


@dataclass(frozen=True)
class PodSetting:
    """What a demo's pods are fitted to."""

    driver: str
    node: str
    tolerations: list[Object]
    stand_in_image: str
    # The demo's images that the node has, and in which a shell runs.
    usable_images: Collection[str] = ()
    config_maps: Collection[str] = ()
    # The name that stands for each of the demo's extended resources.
    extended_resources: Mapping[str, str] | None = None


def confined_pods(workload: Object, setting: PodSetting) -> Iterator[Object]:
    """Those that its controller would make. No controller runs, so none replaces a pod that is being judged."""
    template, count = forms.pod_template(workload), min(forms.replicas(workload), _MOST_REPLICAS)
    written = template.get("metadata", {})
    notes = {key: text for key, text in written.get("annotations", {}).items() if _is_for(setting.driver, key)}
    for number in range(1, count + 1):
        name = renamed(forms.name_of(workload), number if count > 1 else 0)
        pod = kinds.POD.new(name, labels=written.get("labels"), spec=_pod_spec(template["spec"], setting))
        pod["metadata"]["annotations"] = notes
        yield pod


def without_devices(spec: Object) -> Object:
    bare: Object = copy.deepcopy(spec) | {"resourceClaims": []}
    for resources in (container["resources"] for container in containers_of(bare)):
        resources.pop("claims", None)
        for amounts in resources.values():
            for name in list(filter(forms.is_extended_resource, amounts)):
                del amounts[name]
    return bare


def runs_own_command(container: Object) -> bool:
    return _RUN_AND_STAY in container["command"]


def _only(fields: Object, names: Collection[str]) -> Object:
    return {name: copy.deepcopy(value) for name, value in fields.items() if name in names}


def _is_for(driver: str, annotation: str) -> bool:
    """Others, such as those of CDI, NRI and Multus, can attach devices that no claim selects."""
    vendor = ".".join(driver.lower().split(".")[-2:])
    own = driver.lower() if vendor in ("k8s.io", "kubernetes.io", "cncf.io", "nri.io") else vendor
    return "/" in annotation and f".{annotation.partition('/')[0]}".endswith(f".{own}")


def _pod_spec(written: Object, setting: PodSetting) -> Object:
    volumes = [one for one in written.get("volumes", []) if _is_own_volume(one, setting)]
    spec = _only(written, _OF_POD) | {
        "resourceClaims": [
            {key: renamed(name) if key in forms.KIND_OF_REFERENCE else name for key, name in entry.items()}
            for entry in written.get("resourceClaims", [])
        ],
        "volumes": volumes,
        "securityContext": _only(written.get("securityContext", {}), _OF_SECURITY),
        "affinity": _only(written.get("affinity", {}), ["nodeAffinity"]),
        "tolerations": [*written.get("tolerations", []), *setting.tolerations],
        **POD_SETTINGS,
    }
    for part in ("initContainers", "containers"):
        spec[part] = [_container(one, {volume["name"] for volume in volumes}, setting) for one in written.get(part, [])]
    keep_to_node(spec, setting.node)
    return spec


def _is_own_volume(volume: Object, setting: PodSetting) -> bool:
    sources = set(volume) - {"name"}
    has_config_map = sources == {"configMap"} and volume["configMap"].get("name") in setting.config_maps
    return has_config_map or sources <= {"emptyDir", "downwardAPI"}


def _container(written: Object, volumes: Collection[str], setting: PodSetting) -> Object:
    resources = _only(written.get("resources", {}), ("claims", "limits", "requests"))
    for part in resources.keys() - {"claims"}:
        resources[part] = {
            (setting.extended_resources or {})[name] if forms.is_extended_resource(name) else name: amount
            for name, amount in resources[part].items()
        }
    has_image = written.get("image") in setting.usable_images
    variables = [one for one in written.get("env", []) if set(one.get("valueFrom", {})) <= _OWN_FIELDS]
    kept = [one for one in variables if not one["name"].endswith("_VISIBLE_DEVICES")]
    container = _only(written, ("name", "restartPolicy")) | {
        "image": written["image"] if has_image else setting.stand_in_image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sh", "-c", IDLE],
        # The demo's PATH is that of its image.
        "env": [one for one in kept if has_image or one["name"] not in ("PATH", "LD_PRELOAD")] + NO_GPUS * has_image,
        "resources": resources,
        "securityContext": _only(written.get("securityContext", {}), _OF_SECURITY),
    }
    has_variables = variables == written.get("env", []) and not written.get("envFrom")
    has_volumes = all(mount["name"] in volumes for mount in written.get("volumeMounts", []))
    if has_image and has_variables and has_volumes and written.get("command"):
        command = ["sh", "-c", _RUN_AND_STAY, "sh", *written["command"], *written.get("args", [])]
        container |= _only(written, ("volumeMounts", "workingDir")) | {"command": command}
    return container
