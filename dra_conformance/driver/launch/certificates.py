"""Does cert-manager's part in a launch, for a cluster that lacks it: a webhook's certificate, and the trust in it."""

import base64
from pathlib import Path

from dra_conformance import scratch
from dra_conformance.kube.kinds import Object

API_GROUP = "cert-manager.io"
_INJECT_FROM = f"{API_GROUP}/inject-ca-from"
_KINDS = ("Issuer", "ClusterIssuer", "Certificate")


def are_asked_for(bodies: list[Object]) -> bool:
    return any(map(_is_cert_managers, bodies))


def issued(bodies: list[Object], namespace: str) -> list[Object]:
    """The objects, with a Secret in place of each Certificate, and no issuers. One new authority signs them all."""
    from dra_conformance.cluster.pki import Authority

    with scratch.folder() as folder:
        authority = Authority(folder)
        bundle, kept = _encoded(authority.certificate), []
        for body in bodies:
            if not _is_cert_managers(body):
                kept.append(body)
                if _INJECT_FROM in (body["metadata"].get("annotations") or {}):
                    for client_config in _client_configs(body):
                        client_config["caBundle"] = bundle
            elif body["kind"] == "Certificate":
                spec, name = body["spec"], body["metadata"]["name"]
                hosts = (*(spec.get("dnsNames") or []), *(spec.get("ipAddresses") or []))
                certificate, key = authority.issue(str(len(kept)), (spec.get("commonName") or name)[:64], hosts=hosts)
                data = {"ca.crt": bundle, "tls.crt": _encoded(certificate), "tls.key": _encoded(key)}
                metadata = body["metadata"] | {"name": spec["secretName"]}
                metadata["namespace"] = metadata.get("namespace") or namespace
                kept.append(
                    {"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls"}
                    | {"metadata": metadata, "data": data}
                )
    return kept


def lacks_injection(configuration: Object) -> bool:
    """Of a webhook configuration that a real cert-manager has yet to complete."""
    wants = any(key.startswith(f"{API_GROUP}/inject-") for key in configuration["metadata"].get("annotations", {}))
    return wants and not all(config.get("caBundle") for config in _client_configs(configuration))


def _is_cert_managers(body: Object) -> bool:
    return body["apiVersion"].startswith(f"{API_GROUP}/") and body["kind"] in _KINDS


def _client_configs(body: Object) -> list[Object]:
    if body["kind"] == "APIService":
        return [body["spec"]]
    conversion = ((body.get("spec") or {}).get("conversion") or {}).get("webhook")
    return [hook["clientConfig"] for hook in [*(body.get("webhooks") or []), conversion] if hook]


def _encoded(file: Path) -> str:
    return base64.b64encode(file.read_bytes()).decode()
