"""The public names for writing checks. Each is imported on first use, so that loading the plugin stays cheap."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dra_conformance.audit.cores import shared_cores as shared_cores
    from dra_conformance.checks import check as check
    from dra_conformance.cluster.base import Cluster as Cluster
    from dra_conformance.cluster.base import Node as Node
    from dra_conformance.cluster.needs import Feature as Feature
    from dra_conformance.cluster.needs import Needs as Needs
    from dra_conformance.fakes.device_plugin import DevicePlugin as DevicePlugin
    from dra_conformance.fakes.fake import FakeDriver as FakeDriver
    from dra_conformance.fakes.launcher import Drivers as Drivers
    from dra_conformance.kube.waiting import Deadline as Deadline
    from dra_conformance.kube.waiting import Signal as Signal
    from dra_conformance.kube.waiting import hold as hold
    from dra_conformance.kube.waiting import wait_for as wait_for
    from dra_conformance.plugin.gaps import KnownGap as KnownGap
    from dra_conformance.plugin.record import Measure as Measure
    from dra_conformance.under_test.subject import Subject as Subject
    from dra_conformance.workloads.claim import Claim as Claim
    from dra_conformance.workloads.namespace import Workloads as Workloads
    from dra_conformance.workloads.pod import Pod as Pod

_HOMES = {
    "audit.cores": ["shared_cores"],
    "checks": ["check"],
    "cluster.base": ["Cluster", "Node"],
    "cluster.needs": ["Feature", "Needs"],
    "fakes.device_plugin": ["DevicePlugin"],
    "fakes.fake": ["FakeDriver"],
    "fakes.launcher": ["Drivers"],
    "under_test.subject": ["Subject"],
    "kube.waiting": ["Deadline", "Signal", "hold", "wait_for"],
    "plugin.gaps": ["KnownGap"],
    "plugin.record": ["Measure"],
    "workloads.claim": ["Claim"],
    "workloads.namespace": ["Workloads"],
    "workloads.pod": ["Pod"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
