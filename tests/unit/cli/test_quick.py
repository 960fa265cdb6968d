"""Which checks `run --quick` takes."""

import pytest

from dra_conformance.catalogue import checks
from dra_conformance.cli.session import selection_for
from dra_conformance.cluster.options import ClusterOptions
from dra_conformance.errors import UsageError
from dra_conformance.plugin.options import RunOptions

QUICK = [check.id for check in checks.catalogue() if check.quick]


def ids(*words, features=(), **options):
    chosen = selection_for(list(words), RunOptions(cluster=ClusterOptions(), **options), features, quick=True)
    return {check.id for check in chosen}


def test_it_stands_in_place_of_the_conformance_suite_and_named_checks_add_to_it():
    assert 20 < len(QUICK) < 40
    assert ids() == ids("conformance") == set(QUICK)
    assert ids("FILE-001") == {*QUICK, "FILE-001"}


@pytest.mark.parametrize(("asked", "flag"), [({"slow": True}, "--slow"), ({"features": ["core"]}, "--feature")])
def test_options_that_contradict_it_are_refused(asked, flag):
    with pytest.raises(UsageError, match=f"--quick does not go with {flag}"):
        ids(**asked)
