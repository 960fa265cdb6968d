"""Asks the cluster whether the user holds the role in clusters/existing/rbac.yaml."""

from collections.abc import Collection, Iterator

from dra_conformance.catalogue.needs import Feature
from dra_conformance.errors import HarnessError
from dra_conformance.kube import go_yaml
from dra_conformance.kube.api import Api
from dra_conformance.kube.kinds import ACCESS_REVIEWS
from dra_conformance.paths import data_dir

# Versions without the claim-status permission never ask for these.
_GRANULAR = ("resourceclaims/binding", "resourceclaims/driver")
_OPENSHIFT = "security.openshift.io"
ROLES_FILE = data_dir("clusters") / "existing/rbac.yaml"


def needed(features: Collection[Feature]) -> Iterator[tuple[str, str, str]]:
    """Each API group, resource and verb."""
    for rule in go_yaml.load(ROLES_FILE.read_bytes())["rules"]:
        for resource in rule["resources"] if rule["apiGroups"] != [_OPENSHIFT] else ():
            if resource not in _GRANULAR or Feature.CLAIM_STATUS_PERMISSION in features:
                yield from ((rule["apiGroups"][0], resource, verb) for verb in rule["verbs"] if verb != "watch")


def require(api: Api, features: Collection[Feature]) -> None:
    missing: dict[str, list[str]] = {}
    for group, resource, verb in needed(features):
        main, _, part = resource.partition("/")
        asked = {"group": group, "resource": main, "subresource": part, "verb": verb}
        if not api.request("POST", ACCESS_REVIEWS, {"spec": {"resourceAttributes": asked}})["status"]["allowed"]:
            missing.setdefault(resource, []).append(verb)
    if missing:
        listed = "; ".join(f"{resource}: {', '.join(verbs)}" for resource, verbs in missing.items())
        raise HarnessError(f"The kubeconfig's user lacks permissions ({listed}). {ROLES_FILE} has a role with them.")
