"""Grouping devices into kinds, choosing them by CEL, and which of them are tested."""

import re
from collections import defaultdict
from decimal import Decimal
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dra_conformance.catalogue.coverage import Coverage
from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.driver.calls.every_device import EveryDevice
from dra_conformance.driver.devices import traits
from dra_conformance.driver.devices.claim_ref import ClaimRef
from dra_conformance.driver.devices.claim_specs import joined
from dra_conformance.driver.devices.sample import sample
from dra_conformance.driver.devices.selectors import look_alike, selector_for
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.discovery import device_kinds
from dra_conformance.driver.profile.model import Profile
from dra_conformance.kube.quantity import parse_quantity

DRIVER = "a.test"


def device(capacity=None, **attributes):
    types = {str: "string", int: "int", bool: "bool"}
    listing = {"attributes": {name: {types[type(value)]: value} for name, value in attributes.items()}}
    return listing | ({"capacity": {"memory": {"value": capacity}}} if capacity else {})


def named(listings):
    return {("node-1", f"gpu-{number}"): listing for number, listing in enumerate(listings)}


class Quantity(Decimal):
    def compareTo(self, other):
        return self.compare(other)


def matches(expression, listing):
    """The little of CEL that the selectors use. Real schedulers get them in the mutants and shapes."""
    parts = {"attributes": defaultdict(dict), "capacity": defaultdict(dict)}
    for part, by_domain in parts.items():
        for name, entry in listing.get(part, {}).items():
            domain, _, bare = name.rpartition("/")
            (value,) = entry.values()
            by_domain[domain or DRIVER][bare] = Quantity(parse_quantity(value)) if part == "capacity" else (value,)
    operators = {"&&": "and", "||": "or", "!(": "not ("}
    python = re.sub(r'"(?:[^"\\]|\\.)*"|&&|\|\||!\(', lambda found: operators.get(found[0], found[0]), expression)
    names = {"dyn": lambda value: (value,), "quantity": Decimal, "true": True, "false": False}
    return eval(python, names | {"device": SimpleNamespace(driver=DRIVER, **parts)})


LISTINGS = st.lists(
    st.builds(
        lambda capacity, attributes: device(capacity, **attributes),
        st.sampled_from([None, "1Gi", "2G"]),
        st.dictionaries(st.sampled_from(["type", "index", "b.test/in"]), st.sampled_from([2, 3, 'a" || "', "", True])),
    ),
    min_size=1,
    max_size=8,
)


@given(LISTINGS, st.data())
def test_a_selector_matches_the_chosen_and_only_what_looks_like_them(listings, data):
    devices = named(listings)
    chosen = data.draw(st.lists(st.sampled_from(list(devices)), min_size=1, unique=True))

    selector = selector_for(DRIVER, chosen, devices)

    for listing in listings:
        assert matches(selector, listing) == any(look_alike(listing, devices[one]) for one in chosen)


def test_a_selector_fits_the_api_servers_limit_and_leaves_out_changing_attributes():
    devices = named(device(uuid=f"{number:036}", load=number) for number in range(2000))
    chosen = list(devices)[::2]

    selector = selector_for(DRIVER, chosen, devices, changing={"load"})

    assert len(selector) < 10240
    assert "load" not in selector
    assert matches(selector, devices[chosen[0]])
    assert not matches(selector, devices["node-1", "gpu-1"])


@pytest.mark.parametrize(
    ("listings", "kinds"),
    [
        ([device(uuid="a", index=0, driverVersion="1"), device(uuid="b", index=1, driverVersion="2")], [""]),
        (
            [device(type="gpu"), device(type="mig", parentUUID="a")],
            ["type=mig, has parentUUID", "type=gpu, no parentUUID"],
        ),
        ([device(coreType="p"), device(coreType="e")], ["coreType=e", "coreType=p"]),
        ([device(sriov=True), device(sriov=False)], ["sriov=false", "sriov=true"]),
        ([device("1Gi"), device("2Gi")], ["memory=1Gi", "memory=2Gi"]),
        ([device(f"{size}Gi", type="ab"[size % 2]) for size in range(1, 9)], ["type=a", "type=b"]),
    ],
)
def test_kinds_and_their_names(listings, kinds):
    devices = named(listings)

    groups = list(traits.grouped(devices, traits.fitting_detail(devices)))

    assert [traits.in_words(group, groups) for group in groups] == kinds


@given(LISTINGS, st.randoms())
def test_kinds_do_not_depend_on_the_order_of_devices_and_have_names_of_their_own(listings, random):
    devices = named(listings)
    shuffled = dict(random.sample(list(devices.items()), len(devices)))

    groups = traits.grouped(devices, traits.fitting_detail(devices))

    assert list(traits.grouped(shuffled, traits.fitting_detail(shuffled)).items()) == list(groups.items())
    assert len({traits.in_words(group, list(groups)) for group in groups}) == len(groups)


@given(st.sets(st.integers(0, 300), min_size=1), st.integers(1, 70))
def test_a_sample_has_the_first_the_last_and_one_after_each_gap(numbers, most):
    chosen = [int(name[4:]) for _, name in sample([[("pool", f"gpu-{number}") for number in numbers]], most)]

    edges = {min(numbers), max(numbers), *(number for number in numbers if number - 1 not in numbers)}
    assert chosen == sorted(set(chosen))
    assert len(chosen) == min(most, len(numbers))
    assert edges <= set(chosen) if len(edges) <= most else set(chosen) <= edges


def test_a_sample_has_every_kind_and_names_that_start_alike():
    many, few = [("pool", f"gpu-{number}") for number in range(100)], [("pool", "vf-0")]

    assert {"vf-0", "gpu-1", "gpu-10", "gpu-99"} <= {name for _, name in sample([many, few], 8)}


def test_claims_joined_keep_each_ones_configuration_and_constraints_to_its_own_requests():
    spec = {"devices": {"requests": [{"name": "gpu"}], "constraints": [{"matchAttribute": "a.test/x"}]}}
    claims = [
        ClaimRef("ns", name, results=({"request": "gpu", "device": name},), spec=spec, config=({"opaque": name},))
        for name in "ab"
    ]

    both = joined(claims)

    assert [(one["request"], one["device"]) for one in both.results] == [("gpu", "a"), ("gpu-b", "b")]
    assert both.config == ({"opaque": "a", "requests": ["gpu"]}, {"opaque": "b", "requests": ["gpu-b"]})
    assert [one["requests"] for one in both.spec["devices"]["constraints"]] == [["gpu"], ["gpu-b"]]


class Cluster:
    """Stands for the claims, the inventory and the scheduler, which gives the first free device that is `allowed`."""

    def __init__(self, listings, allowed=lambda _: True, dedicated=True):
        self.known, self.allowed, self.held_now, self.written = named(listings), allowed, [], []
        self.client = SimpleNamespace(
            name=DRIVER,
            registration=lambda: None,
            node=SimpleNamespace(name="node-1"),
            cluster=SimpleNamespace(dedicated=dedicated),
            profile=Profile.model_validate({"driver": DRIVER, "deviceClass": "gpus"}),
        )

    def wait_until_published(self, _=None):
        return set(self.known)

    def name_in_report(self, name):
        return name[1]

    def devices(self):
        return self.known

    def held_if_it_fits(self, selector=None, size=None):
        taken = {name for claim in self.held_now for name in claim.device_names}
        for (pool, name), listing in self.known.items():
            if (pool, name) not in taken and self.allowed(listing) and (not selector or matches(selector, listing)):
                self.held_now.append(ClaimRef("ns", name, results=({"pool": pool, "device": name},)))
                return self.held_now[-1]
        return None

    held = held_if_it_fits

    def twin(self, claim):
        self.written.append(claim.devices_in_words)
        self.held_now.append(ClaimRef("ns", "twin", results=claim.results))
        return self.held_now[-1]

    def delete(self, *claims):
        self.held_now = [claim for claim in self.held_now if claim not in claims]

    def walk(self, most, **found):
        self.coverage, batches = Coverage(), []
        every = EveryDevice(self.client, self, self, Discovered(**{"fit": 8, "more_fit": True} | found), self.coverage)
        for batch in every.batches(most):
            every.count(batch)
            batches.append([claim.devices_in_words for claim in batch])
            self.delete(*batch)
        return batches


def test_no_device_is_used_that_the_profile_rules_out():
    cluster = Cluster([device(index=number) for number in range(4)], lambda one: one["attributes"]["index"]["int"] % 2)

    assert cluster.walk(64) == [["gpu-1", "gpu-3"]]
    assert not cluster.written
    reasons = cluster.coverage.reasons()["devices"]
    assert [name for name, why in reasons.items() if why] == ["gpu-0", "gpu-2"]


def test_a_sample_that_the_profile_rules_out_is_made_up_for():
    cluster = Cluster([device(index=n) for n in range(16)], lambda one: 5 <= one["attributes"]["index"]["int"] <= 7)

    assert cluster.walk(8) == [["gpu-5", "gpu-6", "gpu-7"]]


def test_a_kind_that_others_hold_is_listed():
    cluster = Cluster([device(type="a"), device(type="b")], lambda one: one["attributes"]["type"]["string"] == "a")

    kinds = device_kinds.of_class(cluster.client, cluster, cluster, Discovered(fit=1), [("node-1", "gpu-1")])

    assert [(kind.name, bool(kind.left_out)) for kind in kinds] == [("gpus", False), ("gpus (type=b)", True)]


def test_the_last_of_devices_that_look_alike_is_reached():
    (batch,) = Cluster([device()] * 100).walk(4)

    assert "gpu-99" in batch


def test_on_an_existing_cluster_only_the_scheduler_allocates_and_two_at_a_time():
    cluster = Cluster([device(index=number // 3) for number in range(6)], dedicated=False)

    batches = cluster.walk(64, fit=2)

    assert not cluster.written
    assert max(map(len, batches)) == 2


def test_a_driver_that_pins_cores_keeps_one_free():
    features = dict.fromkeys((DriverFeature.CPU_PINNING, DriverFeature.EXCLUSIVE_DEVICES), True)

    batches = Cluster([device(core=number) for number in range(10)]).walk(64, features=features)

    assert list(map(len, batches)) == [9, 1]


@pytest.mark.parametrize(
    ("allowed", "found", "names"),
    [
        ("abc", Discovered(fit=2), ["gpus (type=a)", "gpus (type=b)", "gpus (type=c)"]),
        ("b", Discovered(fit=1), ["gpus"]),
        ("abc", Discovered(fit=1, claim_devices=3), ["gpus"]),
        ("ac", Discovered(), ["gpus (type=a)", "gpus (type=c)"]),
    ],
)
def test_a_class_has_the_kinds_that_the_scheduler_gives_it(allowed, found, names):
    cluster = Cluster([device(type=one) for one in "abc"], lambda one: one["attributes"]["type"]["string"] in allowed)

    kinds = device_kinds.of_class(cluster.client, cluster, cluster, found)

    assert [kind.name for kind in kinds] == names
    assert not cluster.held_now


def test_a_class_without_devices_is_left_out():
    cluster = Cluster([device()], lambda _: False)

    (kind,) = device_kinds.of_class(cluster.client, cluster, cluster, Discovered())

    assert "no device" in kind.left_out


def test_another_class_keeps_the_selector_and_nothing_else_that_was_said_of_the_first():
    profile = Profile.model_validate(
        {
            "driver": DRIVER,
            "deviceClass": "gpus",
            "claim": {
                "selector": "safe // a comment",
                "template": {"devices": {"requests": [{"name": "a", "exactly": {}}]}},
            },
            "probe": {"command": ["true"]},
            "configs": {"valid": [{"mode": "fast"}]},
            "delivery": "both",
            "otherDeviceClasses": ["vfio", {"name": "links", "driver": "b.test", "probe": {"command": ["ip"]}}],
        }
    )

    vfio, links = profile.for_class("vfio", DRIVER), profile.for_class("links", "b.test", "narrow")

    assert vfio.claim.selector == "safe // a comment"
    assert (vfio.claim.template, vfio.probe, vfio.delivery, vfio.configs.valid) == (None, None, None, [])
    assert (links.driver, links.probe.command) == ("b.test", ["ip"])
    assert links.claim.selector == "(safe // a comment\n) && (narrow\n)"


def test_a_selector_goes_by_what_a_device_is_before_its_state():
    devices = named([device(driver="xe", model="B580"), device(driver="i915", model="Flex")])

    selector = selector_for(DRIVER, list(devices)[:1], devices)

    assert matches(selector, device(driver="vfio-pci", model="B580"))
