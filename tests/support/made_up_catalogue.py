"""A small conformance suite and runs of it, so that tests of the statement do not rest on the checks that ship."""

import msgspec

from dra_conformance import checks
from dra_conformance.conformance_features import ConformanceFeature
from dra_conformance.verdict import rule
from dra_conformance.verdict.model import CheckResult, Environment, Report

ENVIRONMENT = {
    "backend": "native",
    "kubernetes": "v1.34.3",
    "harness": "0.9.0",
    "driver": "gpu.example.com",
    "driver_version": "v1.2.3",
    "driver_digest": f"sha256:{'a1' * 32}",
    "driver_artifact": "program plugin",
}


def _check(id, feature, **declared):
    check = checks.declared_on(checks.check(id, "Made up", **declared)(lambda: None))
    return msgspec.structs.replace(check, suite=checks.CONFORMANCE, feature=ConformanceFeature(feature))


CATALOGUE = [
    _check("REG-1", "core"),
    _check("REG-2", "core"),
    _check("REG-3", "core", level="should"),
    _check("REG-4", "core", slow=True),
    _check("ADMIN-1", "admin-access"),
    _check("ADMIN-2", "admin-access", level="should"),
    _check("STAT-1", "device-status"),
    _check("ROLL-1", "upgrade"),
    _check("ROLL-2", "upgrade", slow=True),
]


def result(id, **fields):
    return CheckResult(
        **{"id": id, "suite": "conformance", "title": "t", "level": "must", "outcome": "passed"} | fields
    )


def run_of(ends=None, *, problem=None, **environment):
    """`ends` has, by id, the fields of a result, or None for a check that did not run. The other checks pass."""
    ends = {check.id: {} for check in CATALOGUE} | (ends or {})
    left_out = [check for check in CATALOGUE if ends[check.id] is None and not check.slow]
    report = Report(
        verdict="error",
        problem=problem,
        environment=Environment(**ENVIRONMENT | environment),
        checks=[result(**check.described() | ends[check.id]) for check in CATALOGUE if ends[check.id] is not None],
        deselected=[check.id for check in left_out],
        deselected_must=[check.id for check in left_out if check.level == "must"],
    )
    return rule.judged(report)
