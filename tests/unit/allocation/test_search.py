"""Worlds, their shrinking and the search, against schedulers that fail wherever certain fields meet."""

import subprocess
import sys
from itertools import islice

import pytest
import yaml

from dra_conformance.allocation.generate import worlds
from dra_conformance.allocation.known_gaps import SHAPES
from dra_conformance.allocation.manifest import manifest
from dra_conformance.allocation.objects import Spelling
from dra_conformance.allocation.rules import Rule, Violation
from dra_conformance.allocation.search import Search
from dra_conformance.allocation.shapes import Shape
from dra_conformance.allocation.shrink import fields_of, shrink, without
from dra_conformance.allocation.world import World, tidied
from dra_conformance.catalogue.needs import Feature

WORLDS = list(islice(worlds(0, set(Feature)), 150))
TAINTS_WITH_COUNTERS = Shape("known", World(), (Rule.FITS,), dropped=("taints",), beside=("consumes_counters",))


def searched(faults, known=(), times=None):
    """`faults` has a rule for each set of fields. With `times`, only so many trials fail."""
    failures = []

    def judge(world):
        broken = [rule for fields, rule in faults.items() if set(fields) <= fields_of(world)]
        failures.extend(broken[:1])
        return Violation(broken[0], "") if broken and (times is None or len(failures) <= times) else None

    search = Search(lambda played, **_: list(map(judge, played)), known, lambda finding: None)
    search.run(enumerate(WORLDS, 1))
    return search


def test_a_seed_stands_for_the_same_worlds_in_another_process(tmp_path):
    program = (
        "from itertools import islice; from dra_conformance.allocation.generate import Feature, worlds;"
        "print(list(islice(worlds(0, set(Feature)), 20)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path)

    assert printed.strip() == repr(WORLDS[:20]) != repr(list(islice(worlds(1, set(Feature)), 20)))
    assert list(tmp_path.iterdir()) == []


def test_the_worlds_differ_and_use_each_field_of_the_known_gaps():
    assert len(set(WORLDS)) == len(WORLDS)
    assert set().union(*map(fields_of, WORLDS)) >= {name for one in SHAPES for name in (*one.dropped, *one.beside)}


def test_worlds_use_no_feature_that_is_off():
    for world in islice(worlds(0, ()), 50):
        assert Shape("", world, (), ()).needs == set()


def test_a_shrunk_world_has_only_what_the_failure_needs():
    needed = {"taints", "consumes_counters"}
    for world in [one for one in WORLDS if needed <= fields_of(one)][:5]:
        small = shrink(world, lambda tried: [needed <= fields_of(one) for one in tried])

        assert fields_of(small) == needed | {"shared_counters"}
        assert (len(small.pools) <= 2, small.pods, tidied(small)) == (True, (), small)


def test_a_fault_is_reported_once_however_many_worlds_meet_it():
    (finding,) = searched({("admin_access",): Rule.FITS}).findings

    assert fields_of(finding.world) == {"admin_access"}
    assert finding.number == next(n for n, one in enumerate(WORLDS, 1) if "admin_access" in fields_of(one))


def test_a_known_gap_is_counted_and_hides_no_other_fault_of_the_same_world():
    gap = ("taints", "consumes_counters")
    assert searched({gap: Rule.FITS}, [TAINTS_WITH_COUNTERS]).findings == []

    search = searched({gap: Rule.FITS, ("consumes_counters", "count"): Rule.FITS}, [TAINTS_WITH_COUNTERS])

    assert search.met["known"]
    assert [fields_of(one.world) for one in search.findings] == [{"shared_counters", "consumes_counters", "count"}]


def test_a_known_gap_excuses_no_other_rule():
    search = searched({("taints", "consumes_counters"): Rule.COUNTERS}, [TAINTS_WITH_COUNTERS])

    assert [one.violation.rule for one in search.findings] == [Rule.COUNTERS]


@pytest.mark.parametrize(("rule", "findings"), [(Rule.FITS, 0), (Rule.DEVICE_ONCE, 1)])
def test_a_failure_that_does_not_recur_counts_unless_a_stale_cache_explains_it(rule, findings):
    search = searched({("count",): rule}, times=1)

    assert (len(search.findings), len(search.passing)) == (findings, 1 - findings)


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.gap)
def test_the_example_of_a_known_gap_has_its_shape(shape):
    violation = Violation(shape.rules[0], f"({shape.words})")

    assert tidied(shape.example) == shape.example
    assert shape.matches(shape.example, violation)
    assert fields_of(shape.example) > fields_of(without(shape.example, shape.dropped))
    assert fields_of(shape.example) >= set(shape.beside)


def test_a_manifest_with_deletions_is_applied_in_steps_that_hold_each_object():
    world = next(one for one in WORLDS if any(pod.then_deleted for pod in one.pods[:-1]))

    text = manifest(world, Violation(Rule.FITS, "a\nb: [c"), Spelling("v1.37.0", ()), "world.yaml")

    steps = {one["metadata"]["labels"]["step"] for one in yaml.safe_load_all(text)}
    assert len(steps) == text.count("kubectl apply") > 1
    assert all(f"kubectl apply -f world.yaml -l step={step}" in text for step in steps)
