"""The driver's ResourceSlices. The API server enforces their form; these are the rules that span slices or time."""

from contextlib import suppress

from dra_conformance import (
    Cause,
    ConformanceFeature,
    Deadline,
    DiscoveryStep,
    DriverFeature,
    Measure,
    Needs,
    Slices,
    Subject,
    WaitTimeout,
    check,
    passing_of,
    sources,
    wait_for,
)

PUBLISHED = ("INV-001",)
# Go's maps give four devices in the same order again about five times in eight.
RESTARTS = 12


@check(
    "INV-001",
    "The driver publishes a ResourceSlice with devices for its node",
    source=sources.DEVICES_ARE_PUBLISHED,
    hint="Create a ResourceSlice with the driver's name and the node's. Look for refused writes in its output. If "
    "the node has no hardware for it, make some in the profile's `hooks.setUp`.",
    after=("REG-001",),
    takes=2,
    step=DiscoveryStep.PUBLISH,
    needs_plugin=False,
    quick=True,
)
def test_publishes(subject: Subject, measure: Measure) -> None:
    measure("devices", len(subject.inventory.wait_until_published(Deadline.DRIVER_START)))


@check(
    "INV-002",
    "No device is listed twice in a pool",
    source=sources.DEVICE_NAMES_ARE_UNIQUE,
    hint="Give each device a name that is unique across all slices of its pool.",
    after=PUBLISHED,
    takes=3,
    needs_plugin=False,
    quick=True,
)
def test_unique_devices(subject: Subject) -> None:
    subject.inventory.assert_rule_holds("each device to be listed once", Slices.repeated_devices)


@check(
    "INV-003",
    "Every pool is complete: resourceSliceCount is the true count",
    source=sources.SLICE_COUNT_IS_TRUE,
    hint="Set pool.resourceSliceCount to the number of slices in the pool, in each of them.",
    after=PUBLISHED,
    takes=3,
    needs_plugin=False,
    quick=True,
)
def test_complete_pools(subject: Subject) -> None:
    def wrong_counts(slices: Slices) -> list[str]:
        # A pool may span nodes.
        return subject.inventory.slices_of_all_nodes().of_pools(slices.pools()).wrong_slice_counts()

    subject.inventory.assert_rule_holds("every pool to be complete", wrong_counts)


@check(
    "INV-004",
    "The ResourceSlices of a pool agree on its generation",
    source=sources.POOL_HAS_ONE_GENERATION,
    hint="When a pool changes, update or delete every one of its slices.",
    after=PUBLISHED,
    takes=3,
    needs_plugin=False,
)
def test_one_generation(subject: Subject) -> None:
    subject.inventory.assert_rule_holds("each pool to have one generation", Slices.mixed_generations)


@check(
    "INV-005",
    "The API server refuses none of the driver's writes as invalid or forbidden, in this check or any other",
    level="should",
    source=sources.REFUSED_SLICES_ARE_HANDLED,
    hint="Keep within the API's limits, such as 64 characters a value, 32 attributes a device and 128 devices a "
    "slice, and give the driver's role the right to each write that it makes.",
    after=PUBLISHED,
    takes=3,
    provokes=Cause.WRITE_REFUSED,
    needs_plugin=False,
)
def test_no_refused_writes(subject: Subject) -> None:
    subject.inventory.wait_until_quiet()

    # Other writes are looked for after every check, and those that were refused fail this one.
    subject.installation.refused_writes.assert_none_since_launch("resourceslices")


@check(
    "INV-006",
    "A pool that is local to a node is named after it",
    level="should",
    source=sources.POOL_IS_NAMED_AFTER_NODE,
    hint="Put the node's name in the pool's, so that a taint rule can pick out one node's devices.",
    requires=(DriverFeature.NODE_LOCAL_SLICES,),
    after=PUBLISHED,
    takes=1,
    needs_plugin=False,
)
def test_pool_names(subject: Subject) -> None:
    subject.published()

    problems = subject.slices().pools_not_named_after_node()

    assert not problems, "; ".join(problems)


@check(
    "INV-007",
    "A device with a pcieRoot attribute has it under the standard name too",
    level="should",
    source=sources.STANDARD_ATTRIBUTES_ARE_USED,
    hint="Publish resource.kubernetes.io/pcieRoot, so that claims can match it across drivers.",
    after=PUBLISHED,
    takes=1,
    needs_plugin=False,
)
def test_standard_attributes(subject: Subject) -> None:
    subject.published()

    problems = subject.slices().private_names_for_standard_attributes()

    assert not problems, "; ".join(problems)


@check(
    "INV-008",
    "The same devices are published after a claim has come and gone",
    source=sources.UNPREPARE_UNDOES_PREPARE,
    hint="NodeUnprepareResources must undo whatever prepare did to the ResourceSlices.",
    after=("LIFE-005",),
    takes=9,
    provokes=Cause.LEFT_BEHIND,
    needs_plugin=False,
    finds_leaks=True,
)
def test_inventory_returns(subject: Subject) -> None:
    subject.inventory.wait_until_quiet()
    pod = subject.pod()
    subject.pods.wait_until_started(pod)

    subject.release(pod)

    subject.inventory.wait_until_quiet()
    subject.state.assert_slices_as_before()


@check(
    "INV-009",
    "The driver publishes its ResourceSlices again after they are wiped",
    source=sources.WIPED_SLICES_RETURN,
    hint="Watch your slices and recreate them: the kubelet deletes them whenever it starts or loses the driver.",
    needs=Needs(touches_driver=True),
    requires=(DriverFeature.NODE_LOCAL_SLICES,),
    after=PUBLISHED,
    takes=33,
    slow_to_fail=True,
)
def test_republishes(subject: Subject) -> None:
    before = subject.published()

    subject.disruptions.wipe_slices()

    subject.inventory.wait_for_devices(before, Deadline.REPUBLISH)


@check(
    "INV-010",
    "After each of 12 restarts, the ResourceSlices list the same devices in the same order",
    level="should",
    source=sources.SLICES_SURVIVE_RESTARTS,
    hint="Sort the devices, and name them by the hardware. In Go, do not range over a map to list them.",
    needs=Needs(touches_driver=True),
    requires=(DriverFeature.NODE_LOCAL_SLICES,),
    after=("INV-003",),
    takes=35,
)
def test_same_slices_after_restart(subject: Subject) -> None:
    before = subject.inventory.wait_until_quiet()

    for _ in range(RESTARTS):
        subject.disruptions.restart_without_slices()

        subject.state.assert_same_listing(before)


@check(
    "INV-011",
    "A device stays in the ResourceSlices while a pod uses it",
    level="should",
    source=sources.DEVICES_IN_USE_STAY_LISTED,
    hint="Go on listing a device that is prepared. The scheduler knows from the claims that it is taken, and an "
    "autoscaler takes the slices for what a new node would have.",
    after=("LIFE-003",),
    takes=12,
    needs_plugin=False,
)
def test_device_in_use_stays(subject: Subject) -> None:
    pod = subject.pod()
    subject.pods.wait_until_started(pod)
    in_use = subject.claims.of(pod).device_names

    wait_for("the driver to look at its devices again", passing_of(4 * Deadline.SETTLE.seconds).fired)

    # A pool may be in mid-update.
    with suppress(WaitTimeout):
        wait_for("the devices in use to be listed", subject.device_names, in_use.issubset, Deadline.SETTLE)
    missing = sorted(name for _, name in in_use - subject.device_names())
    assert not missing, f"While a pod uses its devices, the ResourceSlices lack {', '.join(missing)}"


@check(
    "INV-012",
    "Standard attributes have their standard form",
    source=sources.STANDARD_ATTRIBUTES_HAVE_FORMS,
    hint="Use the Go package deviceattribute. A constraint across drivers matches only values that are equal.",
    requires=(DriverFeature.STANDARD_ATTRIBUTES,),
    feature=ConformanceFeature.STANDARD_ATTRIBUTES,
    after=PUBLISHED,
    takes=1,
    needs_plugin=False,
    quick=True,
)
def test_standard_forms(subject: Subject) -> None:
    subject.published()

    problems = subject.slices().malformed_standard_attributes()

    assert not problems, "; ".join(problems[:10])


@check(
    "INV-013",
    "Each ResourceSlice of the node has an owner that the garbage collector can follow",
    level="should",
    source=sources.OWNER_IS_CLUSTER_SCOPED,
    hint="Name the Node, with its UID, as the owner of each slice, so that the slices go when the node does.",
    requires=(DriverFeature.OWNED_SLICES,),
    feature=ConformanceFeature.SLICE_OWNERSHIP,
    after=PUBLISHED,
    takes=1,
    needs_plugin=False,
    quick=True,
)
def test_owners(subject: Subject) -> None:
    subject.published()

    problems = subject.slices().wrong_owners(subject.node.object())

    assert not problems, "; ".join(problems[:10])


@check(
    "INV-014",
    "Devices that do not overlap share no UUID, serial or bus address",
    level="should",
    source=sources.IDENTIFIER_SELECTS_ONE_DEVICE,
    hint="Read each identifier from the device that it is published for. If the devices are parts of one card, "
    "have them consume its counters, or name the attribute after the parent, as in parentUUID.",
    after=PUBLISHED,
    takes=1,
    needs_plugin=False,
)
def test_distinct_identifiers(subject: Subject) -> None:
    subject.published()

    problems = subject.slices().shared_identifiers()

    assert not problems, "; ".join(problems[:10])
