"""All that another process needs to use a running cluster."""

import msgspec

from dra_conformance.catalogue.needs import Feature, Settings
from dra_conformance.options.table import STOCK_KUBELET_ROOT
from dra_conformance.options.values import ComponentFlag

# On every object that the harness makes. The value names the run.
RUN_LABEL = "dra-conformance.test/run"
# Also on the namespace of each check.
CHECK_LABEL = "dra-conformance.test/check"


class Handle(msgspec.Struct, frozen=True, kw_only=True):
    backend: str
    folder: str
    kubeconfig: str
    context: str | None = None
    settings: Settings
    nodes: list[str]
    kubernetes: str
    # If the harness built it from source.
    commit: str | None = None
    # What `--kubernetes` and `--feature-gates` were, so that further clusters of the run can match.
    asked_kubernetes: str | None = None
    asked_gates: dict[str, bool] = {}
    component_flags: tuple[ComponentFlag, ...] = ()
    gates: dict[str, bool] = {}
    # The version of each part that is not Kubernetes.
    components: dict[str, str] = {}
    # SHA-256 of each binary that came from the user's own build.
    own_binaries: dict[str, str] = {}
    # Each feature that is on, with its API version if it has one of its own.
    features: dict[Feature, str | None]
    workload_image: str
    kubelet_root: str = STOCK_KUBELET_ROOT
    start_seconds: float
    # What only the backend understands.
    details: dict[str, str] = {}
