"""The conformance suite against the fake driver."""

from support.cli import NATIVE

from dra_conformance import checks

# `make shapes` has drivers that these are about, and test_drivers.py one in a pod.
OF_OTHER_SHAPES = [
    *("REG-004", "INV-012", "INV-013", "CAP-001", "CAP-002", "CAP-003", "PART-001", "PART-002", "PART-003", "PART-004"),
    *(
        "STAT-001",
        "STAT-002",
        "STAT-003",
        "DEV-006",
        "CPU-004",
        "META-001",
        "NODE-002",
        "NODE-003",
        "ROLL-001",
        "API-003",
    ),
]


def test_the_fake_driver_passes_every_check(cli):
    cli.run("conformance", *NATIVE, timeout=1800).expect(0)

    expected = {check.id: "passed" for check in checks.select(["conformance"])}
    assert cli.results().outcomes == expected | dict.fromkeys(OF_OTHER_SHAPES, "skipped")
