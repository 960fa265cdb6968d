"""The public names for writing checks. Each is imported on first use, so that loading the plugin stays cheap."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dra_conformance.audit.cores import shared_cores
    from dra_conformance.catalogue.checks import check
    from dra_conformance.catalogue.conformance_features import ConformanceFeature
    from dra_conformance.catalogue.driver_features import DriverFeature
    from dra_conformance.catalogue.needs import Feature, Needs
    from dra_conformance.cluster.base import Cluster, Node
    from dra_conformance.driver.subject import Subject
    from dra_conformance.fakes.device_plugin import DevicePlugin
    from dra_conformance.fakes.fake import FakeDriver
    from dra_conformance.fakes.launcher import Drivers
    from dra_conformance.plugin.gaps import KnownGap
    from dra_conformance.plugin.record import Measure
    from dra_conformance.waiting.deadlines import Deadline
    from dra_conformance.waiting.waits import Signal, hold, wait_for
    from dra_conformance.workloads.claim import Claim
    from dra_conformance.workloads.namespace import Workloads
    from dra_conformance.workloads.pod import Pod

__all__ = [
    "Claim",
    "Cluster",
    "ConformanceFeature",
    "Deadline",
    "DevicePlugin",
    "DriverFeature",
    "Drivers",
    "FakeDriver",
    "Feature",
    "KnownGap",
    "Measure",
    "Needs",
    "Node",
    "Pod",
    "Signal",
    "Subject",
    "Workloads",
    "check",
    "hold",
    "shared_cores",
    "wait_for",
]

# The cheapest first, since the search for a name imports each in turn.
_MODULES = (
    "catalogue.driver_features",
    "catalogue.conformance_features",
    "catalogue.needs",
    "catalogue.checks",
    "audit.cores",
    "waiting.waits",
    "plugin.record",
    "cluster.base",
    "plugin.gaps",
    "workloads.namespace",
    "fakes.launcher",
    "driver.subject",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module in _MODULES if name in __all__ else ():
            if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
                return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
