"""The driver's ResourceSlices. The API server enforces their form; these are the rules that span slices or time."""

from dra_conformance import Deadline, Measure, Needs, Subject, check, sources, wait_for
from dra_conformance.audit import inventory

PUBLISHED = ("INV-001",)


@check(
    "INV-001",
    "It publishes devices for its node",
    source=sources.KEP_4381,
    hint="Create a ResourceSlice with the driver's name and the node's. Look for refused writes in its output.",
    after=("REG-001",),
    takes=2,
)
def test_publishes(subject: Subject, measure: Measure) -> None:
    measure("devices", len(subject.wait_until_published(Deadline.DRIVER_START)))


@check(
    "INV-002",
    "No device is listed twice in a pool",
    source=sources.API_TYPES,
    hint="Give each device a name that is unique across all slices of its pool.",
    after=PUBLISHED,
    takes=1,
)
def test_unique_devices(subject: Subject) -> None:
    subject.assert_slices_settle("each device to be listed once", inventory.repeated_devices)


@check(
    "INV-003",
    "Every pool is complete: resourceSliceCount is the true count",
    source=sources.API_TYPES,
    hint="Set pool.resourceSliceCount to the number of slices in the pool, in each of them.",
    after=PUBLISHED,
    takes=1,
)
def test_complete_pools(subject: Subject) -> None:
    subject.assert_slices_settle("every pool to be complete", inventory.wrong_slice_counts)


@check(
    "INV-004",
    "The slices of a pool agree on its generation",
    source=sources.API_TYPES,
    hint="When a pool changes, update or delete every one of its slices.",
    after=PUBLISHED,
    takes=1,
)
def test_one_generation(subject: Subject) -> None:
    subject.assert_slices_settle("each pool to have one generation", inventory.mixed_generations)


@check(
    "INV-005",
    "The API server refuses none of its slices",
    level="should",
    source=sources.PLUGIN_HELPER,
    hint="Keep within the API's limits: 64 characters a value, 32 attributes a device, 128 devices a slice.",
    after=PUBLISHED,
    takes=2,
)
def test_no_refused_slices(subject: Subject) -> None:
    subject.published()

    refused = subject.refused_slice_writes()

    assert refused == 0, f"The API server refused {refused} writes of a slice. {subject.last_words()}"


@check(
    "INV-006",
    "A pool that is local to a node is named after it",
    level="should",
    source=sources.KEP_5055,
    hint="Put the node's name in the pool's, so that a taint rule can pick out one node's devices.",
    after=PUBLISHED,
    takes=1,
)
def test_pool_names(subject: Subject) -> None:
    subject.published()

    assert inventory.pools_not_named_after_node(subject.slices()) == []


@check(
    "INV-007",
    "It uses the standard attribute names where they fit",
    level="should",
    source=sources.KEP_4381,
    hint="Publish resource.kubernetes.io/pcieRoot, so that claims can match it across drivers.",
    after=PUBLISHED,
    takes=1,
)
def test_standard_attributes(subject: Subject) -> None:
    subject.published()

    assert inventory.private_names_for_standard_attributes(subject.slices()) == []


@check(
    "INV-008",
    "The same devices are published after a claim has come and gone",
    source=sources.KEP_4381,
    hint="Unprepare must undo whatever prepare did to the inventory.",
    after=("LIFE-005",),
)
def test_inventory_returns(subject: Subject) -> None:
    before = subject.published()

    subject.release(subject.running_pod())

    # A pod's start is time enough for a change that unprepare set off to reach the slices.
    subject.pod_without_claim()
    wait_for(f"the devices {sorted(before)}", subject.device_names, before.__le__, Deadline.REPUBLISH)


@check(
    "INV-009",
    "It publishes its slices again after they are wiped",
    source=sources.KUBELET_PLUGIN_MANAGER,
    hint="Watch your slices and recreate them: the kubelet deletes them whenever it starts or loses the driver.",
    needs=Needs(touches_driver=True),
    after=PUBLISHED,
    takes=33,
)
def test_republishes(subject: Subject) -> None:
    before = subject.published()
    subject.offers(
        any(found["spec"].get("nodeName") for found in subject.slices()), "it has no slices of the node's own"
    )

    subject.wipe_slices()

    wait_for("the wiped devices to be published again", subject.device_names, before.__le__, Deadline.REPUBLISH)
