"""A small conformance suite and runs of it, so that tests of the statement do not rest on the checks that ship."""

from contextlib import contextmanager
from unittest import mock

import msgspec

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.conformance_features import ConformanceFeature
from dra_conformance.report import older
from dra_conformance.verdict import rule, statement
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


def made_up(id, feature, **declared):
    check = checks.declared_on(checks.check(id, "Made up", **declared)(lambda: None))
    return msgspec.structs.replace(check, suite=checks.CONFORMANCE, feature=ConformanceFeature(feature))


CATALOGUE = [
    made_up("REG-1", "core"),
    made_up("REG-2", "core"),
    made_up("REG-3", "core", level="should"),
    made_up("REG-4", "core", slow=True),
    made_up("ADMIN-1", "admin-access"),
    made_up("ADMIN-2", "admin-access", level="should"),
    made_up("STAT-1", "device-status"),
    made_up("ROLL-1", "upgrade"),
    made_up("ROLL-2", "upgrade", slow=True),
]


@contextmanager
def stating_by(catalogue):
    with (
        mock.patch.object(statement, "catalogue", return_value=catalogue),
        mock.patch.object(older, "catalogue", return_value=catalogue),
    ):
        yield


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
        deselected_features={check.id: check.feature.value for check in left_out},
    )
    return rule.judged(report)
