"""A finding says which feature gates it needs that users have off."""

from types import SimpleNamespace

import pytest

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.cluster import versions
from dra_conformance.driver.discovered import Discovered
from dra_conformance.failures import Cause
from dra_conformance.plugin.context import CheckContext
from dra_conformance.verdict.observation import Ending, Observation, Symptom
from dra_conformance.verdict.settle import results_of


def result_of(check_id, version, cause=None, has=()):
    (check,) = checks.select([check_id])
    context = SimpleNamespace(
        cluster=SimpleNamespace(needs=check.needs, handle=SimpleNamespace(kubernetes=version)),
        requires=check.requires,
        subject=SimpleNamespace(discovered=Discovered(features=dict.fromkeys(has, True))),
    )
    symptom = CheckContext.with_gates(context, Symptom(seen="it broke", cause=cause))
    return results_of([Observation(check=check, ending=Ending(symptoms=(symptom,), of_driver=True))], [check], {})[0]


@pytest.mark.parametrize(
    ("check", "version", "cause", "gates"),
    [
        ("DEV-001", "v1.34.3", None, ["ResourceHealthStatus"]),
        ("DEV-001", "v1.36.0", None, []),
        ("CAP-001", "v1.35.12", None, ["DRAConsumableCapacity"]),
        ("CPU-004", "v1.37.3", None, ["DRANodeAllocatableResources"]),
        ("LIFE-015", "v1.34.3", Cause.SAME_RESOURCE_ID, ["ResourceHealthStatus"]),
        ("RPC-001", "v1.34.3", None, []),
    ],
)
def test_the_gates_of_a_finding(check, version, cause, gates):
    result = result_of(check, version, cause)

    assert result.findings[0].gates == gates
    assert ("off by default" in result.reason) == bool(gates)
    assert all(gate in result.reason for gate in gates)


def test_a_core_failure_with_shares_may_rest_on_their_gate():
    result = result_of("RPC-001", "v1.34.3", has=[DriverFeature.CONSUMABLE_CAPACITY])

    assert result.findings[0].gates == []
    assert "DRAConsumableCapacity. --stock shows" in result.reason


@pytest.mark.parametrize(
    ("runtime", "newest"),
    [("containerd://1.7.24~ds1", "0.7.0"), ("containerd://2.1.9+unknown", "1.0.0"), ("containerd://v2.3.4", "1.1.0")],
)
def test_the_newest_cdi_version_that_a_runtime_loads(runtime, newest):
    assert str(versions.newest_cdi_version(runtime)) == newest
    assert versions.newest_cdi_version("cri-o://1.34.0") is None
