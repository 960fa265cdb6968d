"""The driver beyond one node, and devices that need nothing of a node."""

from dra_conformance import Cause, ConformanceFeature, Deadline, DriverFeature, Needs, Subject, check, sources, wait_for

TWO_NODES = Needs(nodes=2, touches_driver=True)
WORKS = ("LIFE-006",)


def clashes_in(subject: Subject, pools: set[str]) -> list[str]:
    """A pool may span nodes, if its slices together keep the rules of one pool."""
    slices = subject.inventory.slices_of_all_nodes().of_pools(pools)
    return slices.repeated_devices() + slices.wrong_slice_counts() + slices.mixed_generations()


@check(
    "NODE-001",
    "On two nodes at once, the driver publishes pools that do not clash, and serves pods on both",
    source=sources.EACH_NODE_HAS_ITS_POOL,
    hint="Put the node's name into the names of its pools and slices, and touch only your own node's slices. The "
    "scheduler takes pools of one name for one pool.",
    needs=TWO_NODES,
    requires=(DriverFeature.NODE_LOCAL_SLICES,),
    feature=ConformanceFeature.SEVERAL_NODES,
    after=WORKS,
    takes=25,
)
def test_two_nodes(subject: Subject) -> None:
    published, pools = subject.published(), subject.slices().node_local().pools()

    with subject.on_second_node() as other:
        other.inventory.wait_until_quiet()

        shared = pools & other.slices().node_local().pools()
        wait_for(
            f"the pools that both nodes publish ({', '.join(sorted(shared))}) to be consistent",
            lambda: clashes_in(subject, shared),
            lambda problems: not problems,
            Deadline.DRIVER_REACTION,
            describe="; ".join,
        )
        subject.inventory.wait_for_devices(published, Deadline.DRIVER_REACTION)
        # One at a time, since nodes on one machine may see the same hardware.
        for instance in (other, subject):
            pod = instance.pod()
            instance.assert_has_device(pod)
            instance.release(pod)


@check(
    "NODE-002",
    "A device that several nodes can use serves a pod on one, and then on another",
    source=sources.POOL_SERVES_ITS_NODES,
    hint="The plugin of each node that a slice selects must prepare its devices, whichever process published them.",
    needs=TWO_NODES,
    requires=(DriverFeature.MULTI_NODE_POOLS,),
    feature=ConformanceFeature.MULTI_NODE_POOLS,
    after=WORKS,
    takes=25,
    provokes=Cause.PREPARE_FAILED | Cause.NOT_DELIVERED,
)
def test_device_moves(subject: Subject) -> None:
    first = subject.running_pod()
    devices = subject.claims.of(first).device_names
    subject.profile_offers(
        devices <= subject.inventory.multi_node_devices(), "the profile has a claim for one node's devices"
    )
    subject.release(first)

    with subject.on_second_node() as other:
        pod = other.pod()
        other.scheduling.skip_unless_slices_select_node(pod)

        other.assert_has_device(pod)
        other.release(pod)


@check(
    "NODE-003",
    "A device with skipNodeOperations serves one pod after another, and leaves nothing on the node",
    source=sources.OPERATIONS_CAN_BE_SKIPPED,
    hint="Skip only the calls in which the driver has nothing to do. What prepare makes, only unprepare can remove.",
    requires=(DriverFeature.SKIPS_NODE_OPERATIONS,),
    feature=ConformanceFeature.OPTIONAL_NODE_OPERATIONS,
    after=("LIFE-003",),
    takes=8,
    provokes=Cause.LEFT_BEHIND,
    needs_plugin=False,
)
def test_skipped_operations(subject: Subject) -> None:
    first = subject.running_pod()
    skips = any(result.get("skipNodeOperations") for result in subject.claims.of(first).results)
    subject.profile_offers(skips, "the profile has a claim that gets a device without skipNodeOperations")

    second = subject.pods.replacement_for(first)

    subject.assert_has_device(second)
    subject.release(second)
    subject.state.assert_as_before()
