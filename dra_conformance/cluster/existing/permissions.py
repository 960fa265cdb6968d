"""Asks the cluster whether the user holds the role in clusters/existing/rbac.yaml."""

from collections.abc import Iterator

import yaml

from dra_conformance.errors import HarnessError
from dra_conformance.kube.api import Api
from dra_conformance.paths import data_dir

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
ROLES_FILE = data_dir("clusters") / "existing/rbac.yaml"


def needed() -> Iterator[tuple[str, str, str]]:
    """Each API group, resource and verb."""
    for rule in next(yaml.safe_load_all(ROLES_FILE.read_text()))["rules"]:
        for resource in rule["resources"]:
            yield from ((rule["apiGroups"][0], resource, verb) for verb in rule["verbs"])


def require(api: Api) -> None:
    missing: dict[str, list[str]] = {}
    for group, resource, verb in needed():
        main, _, part = resource.partition("/")
        asked = {"group": group, "resource": main, "subresource": part, "verb": verb}
        if not api.request("POST", _REVIEWS, {"spec": {"resourceAttributes": asked}})["status"]["allowed"]:
            missing.setdefault(resource, []).append(verb)
    if missing:
        listed = "; ".join(f"{resource}: {', '.join(verbs)}" for resource, verbs in missing.items())
        raise HarnessError(f"The kubeconfig's user lacks permissions ({listed}). {ROLES_FILE} has a role with them.")
