"""`run` and plain pytest choose the same checks from the same options."""

import re

import pytest

from dra_conformance.catalogue import checks
from dra_conformance.errors import UsageError
from dra_conformance.options.table import RunOptions
from dra_conformance.options.values import Shard
from dra_conformance.plugin.selection import checks_for
from tools.checkout import BIN, CHECKOUT

BY_ID = {check.id: check for check in checks.catalogue()}
QUICK = {check.id for check in checks.catalogue() if check.quick}


def ids(*words, **options):
    return {check.id for check in checks_for(list(words), RunOptions(**options))}


def plain_pytest(cli, words, *flags):
    paths = [BY_ID[word].location if word in BY_ID else CHECKOUT / "suites" / word for word in words]
    return cli(*paths, "-q", "-pno:cacheprovider", *flags, program=[BIN / "pytest"])


def test_quick_stands_in_place_of_the_conformance_suite_and_named_checks_add_to_it():
    assert 20 < len(QUICK) < 40
    assert ids(quick=True) == ids("conformance", quick=True) == QUICK
    assert ids("FILE-001", quick=True) == {*QUICK, "FILE-001"}


@pytest.mark.parametrize(("asked", "flag"), [({"slow": True}, "--slow"), ({"features": ("core",)}, "--feature")])
def test_options_that_contradict_quick_are_refused(asked, flag):
    with pytest.raises(UsageError, match=f"--quick does not go with {flag}"):
        RunOptions(quick=True, **asked)


@pytest.mark.parametrize(
    ("words", "flags", "options"),
    [
        (["conformance"], ["--dra-quick"], {"quick": True}),
        (["health", "FILE-001", "conformance"], ["--dra-quick"], {"quick": True}),
        (["conformance", "health"], ["--dra-shard=2/3", "--dra-slow"], {"shard": Shard(2, 3), "slow": True}),
        (["FILE-001"], ["--dra-case=any"], {"case": "any"}),
    ],
)
def test_plain_pytest_collects_what_run_selects(cli, words, flags, options):
    collected = plain_pytest(cli, words, "--collect-only", *flags).expect(0).stdout

    selected = [BY_ID[name].location.removeprefix(f"{CHECKOUT}/suites/") for name in ids(*words, **options)]
    assert sorted(re.findall(r"\w+/test_\w+\.py::\w+", collected)) == sorted(selected)


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_plain_pytest_refuses_a_case_without_one_sweep(cli, workers):
    refused = plain_pytest(cli, ["FILE-001", "FILE-002"], "--dra-case=any", workers).expect(2)

    assert "--case goes with the id of one sweep" in refused.stdout
    assert not cli.state.exists()
