"""The conformance suite against the fake driver."""

from support.cli import NATIVE

from dra_conformance import checks


def test_the_fake_driver_passes_every_check(cli):
    cli.run("conformance", *NATIVE, timeout=1800).expect(0)

    # It writes no claim status. test_verdicts.py has one that does.
    expected = {check.id: "passed" for check in checks.select(["conformance"])} | {"API-003": "skipped"}
    assert cli.results().outcomes == expected
