"""The conformance suite against the fake driver."""

from support.cli import NATIVE

from dra_conformance import checks


def test_the_fake_driver_passes_every_check(cli):
    cli.run("conformance", *NATIVE).expect(0)

    assert cli.results().outcomes == {check.id: "passed" for check in checks.select(["conformance"])}
