"""Launches of tests/data/chart."""

import shutil

from dra_conformance.driver.launch import webhooks
from dra_conformance.kube import kinds
from dra_conformance.kube.kinds import Kind
from tools.checkout import CHECKOUT

NAME = "whole.dra-conformance.test"
FOLDER = CHECKOUT / "tests/data/chart"
# Only its webhook refuses the first, and only the plugin the second.
CONFIGS = {"invalid": [{"mode": "denied"}, {"mode": "backwards"}]}
_INSTALLED = (
    *webhooks.CONFIGURATIONS,
    Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False),
    Kind("v1", "Secret", "secrets"),
    Kind("v1", "Service", "services"),
    kinds.DAEMON_SET,
    kinds.DEPLOYMENT,
    kinds.JOB,
    kinds.CLUSTER_ROLE,
)


def launch(**values):
    """The hooks' image is made from this machine's bash, which is dynamically linked and has another name there."""
    binaries = {"binaries": {"example.test/whole/tools": shutil.which("bash")}} if values.get("hooks") else {}
    return {"namespace": "default", "helm": {"chart": str(FOLDER), "values": values}} | binaries


def installed(api):
    names = {(kind.name, one["metadata"]["name"]) for kind in _INSTALLED for one in api.each(kind)}
    return names | {repr(node["metadata"][part]) for node in api.each(kinds.NODE) for part in ("labels", "annotations")}
