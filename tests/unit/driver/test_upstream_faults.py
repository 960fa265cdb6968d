"""A fault is put on the Go helper only with its evidence. A vendor's own bug with the same symptom stays theirs."""

from types import SimpleNamespace

import pytest

from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.oracles.upstream_faults import UpstreamFaults
from dra_conformance.errors import HarnessError
from dra_conformance.failures import Cause
from dra_conformance.verdict import upstream
from dra_conformance.verdict.observation import Symptom, Upstream
from dra_conformance.waiting.waits import WaitTimeout

LOGGED = 'E0101 "Failed to write device metadata" err="no space" claim="ns/claim-1"'
LOCK = "serialize.lock"


class Inventory:
    """Its one device is gone."""

    def __init__(self, returns_when_prompted):
        self.known, self._returns, self._prompted = {("pool", "gpu-0"): {}}, returns_when_prompted, False

    def devices(self):
        return self.known if self._returns and self._prompted else {}

    def prompt_publisher(self, pool):
        self._prompted = pool == "pool"

    def wait_for_devices(self, *_):
        if not self.devices():
            raise WaitTimeout("no devices")


def behind(cause, *, version="v0.36.1", returns=True, output=LOGGED, stalled_at=None, may_touch=True):
    """`version` is None for a fork, and for a driver without the helper."""

    def call(_):
        if isinstance(version, Exception):
            raise version
        return version

    cluster = SimpleNamespace(
        needs=SimpleNamespace(touches_driver=may_touch), handle=SimpleNamespace(kubernetes="v1.34.3")
    )
    installation = SimpleNamespace(registration=SimpleNamespace(pid=1), output=lambda: output)
    claims = SimpleNamespace(allocated={f"uid-{n}": ClaimRef("ns", f"claim-{n}", f"uid-{n}") for n in (1, 2)})
    faults = UpstreamFaults(SimpleNamespace(call=call, cluster=cluster), installation, Inventory(returns), claims)
    return faults.behind(Symptom(seen="", cause=cause, claims=frozenset({"uid-1"})), stalled_at=stalled_at)


FAULTS = [
    (Cause.SLICES_MISSING, None, upstream.UPDATED_SLICE_LOST),
    (Cause.METADATA_MISSING, None, upstream.METADATA_ERROR_DROPPED),
    (Cause.CDI_SPEC_LEFT, LOCK, upstream.ABANDONED_CALL_GOES_ON),
    (Cause.STILL_HELD, LOCK, upstream.ABANDONED_CALL_GOES_ON),
]


@pytest.mark.parametrize(("cause", "stalled_at", "fault"), FAULTS)
def test_a_fault_is_the_helpers_only_where_its_version_is_known(cause, stalled_at, fault):
    assert behind(cause, stalled_at=stalled_at) == Upstream(fault.id, "v0.36.1")
    assert behind(cause, stalled_at=stalled_at, version=None) is None
    assert behind(cause, stalled_at=stalled_at, version=HarnessError("no agent")) is None


@pytest.mark.parametrize(
    ("version", "has_it"),
    [
        ("v0.34.0", True),
        ("v0.36.2-0.20260101000000-abcdefabcdef", True),
        ("v0.37.0-alpha.1", True),
        ("v0.37.0-rc.0", False),
        ("v0.37.0", False),
        ("v0.100.0", False),
        ("(devel)", False),
    ],
)
def test_a_helper_with_the_fix_is_not_blamed_for_a_lost_slice(version, has_it):
    assert bool(behind(Cause.SLICES_MISSING, version=version)) == has_it


@pytest.mark.parametrize(
    ("cause", "seen"),
    [
        (Cause.SLICES_MISSING, {"returns": False}),
        (Cause.SLICES_MISSING, {"may_touch": False}),
        (Cause.SLICES_CHANGED, {}),
        (Cause.METADATA_MISSING, {"output": 'Prepared claim="ns/claim-1"'}),
        (Cause.METADATA_MISSING, {"output": LOGGED.replace("claim-1", "claim-2")}),
        (Cause.METADATA_MISSING, {"output": LOGGED.replace("claim-1", "claim-10")}),
        (Cause.CDI_SPEC_LEFT, {"stalled_at": "checkpoint.json"}),
        (Cause.EXITED, {"stalled_at": LOCK}),
        (None, {"stalled_at": LOCK}),
    ],
)
def test_the_same_symptom_without_the_evidence_is_the_vendors(cause, seen):
    assert behind(cause, **seen) is None


def test_a_repeated_resource_id_is_the_kubelets_with_any_driver():
    assert behind(Cause.SAME_RESOURCE_ID, version=None) == Upstream(upstream.SAME_RESOURCE_ID.id, "v1.34.3")
