"""The admission webhooks that a launch has installed."""

from dra_conformance.driver.launch import certificates
from dra_conformance.kube.api import Api
from dra_conformance.kube.kinds import Kind, Object

_API = "admissionregistration.k8s.io/v1"
CONFIGURATIONS = (
    Kind(_API, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", namespaced=False),
    Kind(_API, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", namespaced=False),
)
_SERVICE = Kind("v1", "Service", "services")
_ENDPOINTS = Kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")


def not_ready(api: Api, configurations: list[Object]) -> list[str]:
    """What the webhooks still lack. One that may fail unnoticed is not waited for."""
    lacking = [
        f"{one['metadata']['name']} has no caBundle" for one in filter(certificates.lacks_injection, configurations)
    ]
    for namespace, name in _services(configurations, ("Fail",)):
        slices = api.all(_ENDPOINTS, namespace, labels=f"kubernetes.io/service-name={name}")
        if not any(one["conditions"].get("ready") for found in slices for one in found.get("endpoints") or []):
            lacking.append(f"Service {namespace}/{name} has no ready pod")
    return lacking


def is_served_by(api: Api, configurations: list[Object], workload: Object) -> bool:
    labels = workload["spec"]["template"]["metadata"].get("labels", {})
    for namespace, name in _services(configurations, ("Fail", "Ignore")):
        selector = (api.get(_SERVICE, name, namespace) or {}).get("spec", {}).get("selector")
        if namespace == workload["metadata"]["namespace"] and selector and selector.items() <= labels.items():
            return True
    return False


def _services(configurations: list[Object], policies: tuple[str, ...]) -> list[tuple[str, str]]:
    hooks = (hook for one in configurations for hook in one.get("webhooks") or [] if hook["failurePolicy"] in policies)
    services = filter(None, (hook["clientConfig"].get("service") for hook in hooks))
    return sorted({(service["namespace"], service["name"]) for service in services})
