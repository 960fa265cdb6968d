"""The objects of small demos, and profiles that name them."""

import yaml

from dra_conformance.driver.demos.confining import PodSetting
from dra_conformance.driver.profile import reading

DRIVER = "gpu.example.com"
SETTING = PodSetting(DRIVER, "node-1", [], "stand-in", usable_images=["at-hand"])


def _object(api_version, kind, name, namespace, spec):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def claim(name="gpu", namespace=None, **exactly):
    requests = [{"name": "device", "exactly": {"deviceClassName": DRIVER} | exactly}]
    return _object("resource.k8s.io/v1", "ResourceClaim", name, namespace, {"devices": {"requests": requests}})


def template(name="gpu"):
    return _object("resource.k8s.io/v1", "ResourceClaimTemplate", name, None, {"spec": claim()["spec"]})


def device_class(name, **spec):
    return _object("resource.k8s.io/v1", "DeviceClass", name, None, spec)


def opaque(parameters, driver=DRIVER):
    return {"opaque": {"driver": driver, "parameters": parameters}}


def pod(namespace=None, claims=None, container=None, **fields):
    """`claims` has the name of each claim, by the pod's name for it."""
    claims = {"own": "gpu"} if claims is None else claims
    main = {"name": "main", "image": "ubuntu", "resources": {"claims": [{"name": name} for name in claims]}}
    entries = [{"name": name, "resourceClaimName": of_claim} for name, of_claim in claims.items()]
    spec = {"containers": [main | (container or {})], "resourceClaims": entries}
    return _object("v1", "Pod", "pod", namespace, spec | fields)


def workload(kind, of_pod, **fields):
    api_version = "batch/v1" if "Job" in kind else "apps/v1"
    return _object(api_version, kind, "work", None, {"template": {"spec": of_pod["spec"]}, **fields})


def save(folder, documents):
    """By path without its ending: a list of objects, text or bytes."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in documents.items():
        file, text = folder / f"{name}.yaml", yaml.safe_dump_all(content) if isinstance(content, list) else content
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())


def profile_with(folder, documents, **fields):
    save(folder / "demo", documents)
    save(folder, {"profile": [{"driver": DRIVER, "deviceClass": DRIVER, "demos": "demo"} | fields]})
    return reading.load(folder / "profile.yaml")
