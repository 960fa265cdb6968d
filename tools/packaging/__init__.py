"""The fake driver's manifests, changed in ways that bear on its rights. The methods can be chained."""

import json
from pathlib import Path
from typing import Self

import yaml

from tools.checkout import CHECKOUT
from tools.driver_run import Json

_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io/v1"
ACCOUNT, NAMESPACE = "fake-driver", "dra-driver"
_TOKEN_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
_UNTIL_SIGTERM = "import signal; signal.signal(signal.SIGTERM, lambda *_: exit()); signal.pause()"

OWN_NODE = 'request.userInfo.extra["authentication.kubernetes.io/node-name"]'
ON_OWN_NODE = f"oldObject.status.allocation.nodeSelector.nodeSelectorTerms[0].matchFields[0].values[0] in {OWN_NODE}"


def has_devices_of(driver: str) -> str:
    return f'oldObject.status.allocation.devices.results.exists(result, result.driver == "{driver}")'


def rule(verbs: str, resource: str, group: str = "", *names: str) -> Json:
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs.split(), "resourceNames": list(names)}


def call(method: str, path: str, body: object = None) -> str:
    """A line of a container's script. An object that is missing, or is there already, does not stop it."""
    return f"with suppress(NodeApiError): NodeApi().raw({method!r}, {path!r}, json.loads({json.dumps(body)!r}))"


class Packaged:
    def __init__(self, driver: str, *flags: str) -> None:
        self._objects: list[Json] = list(
            yaml.safe_load_all((CHECKOUT / "examples/fake-driver/manifests.yaml").read_text())
        )
        self._pod = self._first("DaemonSet")["spec"]["template"]["spec"]
        self._plugin = self._pod["containers"][0]
        self._plugin["command"][-1:] = [f"--name={driver}", *flags]

    def launch(self) -> Json:
        return {"helm": {"chart": str(Path(__file__).with_name("chart")), "values": {"objects": self._objects}}}

    def may(self, *rules: Json) -> Self:
        self._first("ClusterRole")["rules"] += rules
        return self

    def may_in_namespace(self, *rules: Json) -> Self:
        self._add(f"{_RBAC}/v1", "Role", "local", rules=list(rules))
        return self.bound_to("local", "Role", "RoleBinding")

    def may_by_aggregation(self, *rules: Json) -> Self:
        labels = {"dra-conformance.test/aggregate": "true"}
        self._add(f"{_RBAC}/v1", "ClusterRole", "part", rules=list(rules))["metadata"]["labels"] = labels
        self._add(
            f"{_RBAC}/v1", "ClusterRole", "whole", aggregationRule={"clusterRoleSelectors": [{"matchLabels": labels}]}
        )
        return self.bound_to("whole")

    def bound_to(self, role: str, kind: str = "ClusterRole", by: str = "ClusterRoleBinding") -> Self:
        subjects = [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": NAMESPACE}]
        reference = {"apiGroup": _RBAC, "kind": kind, "name": role}
        self._add(f"{_RBAC}/v1", by, f"{ACCOUNT}-{role}", roleRef=reference, subjects=subjects)
        return self

    def without_policy(self) -> Self:
        self._objects = [one for one in self._objects if one["apiVersion"] != _ADMISSION]
        return self

    def policy_matches(self, **changes: list[str]) -> Self:
        self._first("ValidatingAdmissionPolicy")["spec"]["matchConstraints"]["resourceRules"][0].update(changes)
        return self

    def policy_asks(self, expression: str) -> Self:
        self._first("ValidatingAdmissionPolicy")["spec"]["validations"] = [{"expression": expression}]
        return self

    def with_claim_policy(self, *expressions: str) -> Self:
        status = {"apiGroups": ["resource.k8s.io"], "apiVersions": ["*"], "resources": ["resourceclaims/status"]}
        spec = self._first("ValidatingAdmissionPolicy")["spec"] | {
            "matchConstraints": {"resourceRules": [status | {"operations": ["UPDATE"]}]},
            "validations": [{"expression": expression} for expression in expressions],
        }
        self._add(_ADMISSION, "ValidatingAdmissionPolicy", "claims", spec=spec)
        binding = {"policyName": "claims", "validationActions": ["Deny"]}
        self._add(_ADMISSION, "ValidatingAdmissionPolicyBinding", "claims", spec=binding)
        return self

    def with_container(self, name: str, *lines: str, is_init: bool = False) -> Self:
        imports = "import json, os, time; from contextlib import suppress; from node_common.api import *"
        script = "\n".join([imports, *lines, *([] if is_init else [_UNTIL_SIGTERM])])
        container = {key: self._plugin[key] for key in ("image", "imagePullPolicy", "env")}
        container |= {"name": name, "command": ["python", "-c", script]}
        self._pod.setdefault("initContainers" if is_init else "containers", []).append(container)
        return self

    def with_token_only_in(self, *containers: str) -> Self:
        self._first("ServiceAccount")["automountServiceAccountToken"] = False
        sources = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
        return self._mount({"name": "token", "projected": {"sources": sources}}, *containers)

    def with_token_for(self, audience: str, container: str) -> Self:
        sources = [{"serviceAccountToken": {"path": "token", "audience": audience}}]
        return self._mount({"name": audience, "projected": {"sources": sources}}, container)

    def with_token_of_secret(self, container: str) -> Self:
        secret = self._add("v1", "Secret", "lasting-token", type="kubernetes.io/service-account-token")
        secret["metadata"]["annotations"] = {"kubernetes.io/service-account.name": ACCOUNT}
        return self._mount({"name": "lasting-token", "secret": {"secretName": "lasting-token"}}, container)

    def _mount(self, token: Json, *containers: str) -> Self:
        self._pod["volumes"].append(token)
        for container in [*self._pod.get("initContainers", []), *self._pod["containers"]]:
            if container["name"] in containers:
                container.setdefault("volumeMounts", []).append({"name": token["name"], "mountPath": _TOKEN_FOLDER})
        return self

    def _first(self, kind: str) -> Json:
        return next(one for one in self._objects if one["kind"] == kind)

    def _add(self, api_version: str, kind: str, name: str, **fields: object) -> Json:
        self._objects.append({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields})
        return self._objects[-1]
