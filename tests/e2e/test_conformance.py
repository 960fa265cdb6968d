"""The conformance suite against the fake driver."""

import pytest

from dra_conformance.catalogue import checks
from tools.checkout import NATIVE

# `make shapes` has drivers that these are about, and test_drivers.py one in a pod.
OF_OTHER_SHAPES = [
    *("REG-004", "INV-012", "INV-013", "CAP-001", "CAP-002", "CAP-003", "PART-001", "PART-002", "PART-003", "PART-004"),
    *("STAT-001", "STAT-002", "STAT-003", "STAT-004", "STAT-005", "STAT-006"),
    *("DEV-006", "CPU-004", "META-001", "NODE-002", "NODE-003", "ROLL-001", "API-003", "CTRL-001"),
    "RACE-001",
    *("LIFE-019", "HW-001", "HW-002", "HW-003", "HW-004", "HW-005", "HW-006"),
    *("RBAC-001", "RBAC-002", "RBAC-003", "RBAC-004"),
]

# They follow from the driver, so they are the same on any machine.
REQUIRED = {"FILE-001": 32, "FILE-002": 20, "FILE-003": 20, "FILE-004": 10, "API-001": 6, "API-002": 8, "API-004": 1}
REQUIRED |= {"ORD-001": 138, "ORD-002": 6, "ORD-003": 3, "ORD-004": 5, "ORD-005": 2, "SOAK-001": 200, "DEMO-001": 1}


@pytest.mark.main_path
def test_the_fake_driver_passes_every_check_with_every_required_case(cli):
    cli.run("conformance", *NATIVE, timeout=1800).expect(0)

    expected = {check.id: "passed" for check in checks.select(["conformance"])}
    assert cli.results().outcomes == expected | dict.fromkeys(OF_OTHER_SHAPES, "skipped")
    counted = {id: check["cases"] for id, check in cli.results().checks.items() if check["cases"]}
    assert counted == {id: {"required": count, "run": count} for id, count in REQUIRED.items()}
