"""The scheduler must give out each device and each counter once, and must give out what is free."""

from dra_conformance import Cluster, Drivers, Feature, KnownGap, Needs, Workloads, check, expected, wait_for

_UPSTREAM = "https://github.com/kubernetes/kubernetes"
BURST, DEVICES_FOR_BURST = 48, 40


@check(
    "ACCT-016",
    "A partition is not allocated while a share of one that overlaps it is",
    source=f"{_UPSTREAM}/issues/139034",
    needs=Needs(features=(Feature.PARTITIONABLE_DEVICES, Feature.CONSUMABLE_CAPACITY)),
    wants="shares-consume-no-counters",
    takes=8,
)
def test_overlapping_shareable_partitions(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    driver = drivers.start_with_partitions(shareable=True)
    workloads.running_pod(claim=driver.claim(device="left", capacity={"slots": 1}))

    overlapping = workloads.pod(claim=driver.claim(device="whole", capacity={"slots": 1}))

    overlapping.wait_for_scheduler("cannot allocate all claims")
    with gap:
        overlapping.assert_unschedulable("cannot allocate all claims")


@check(
    "ACCT-017",
    "allocationMode: All takes every device that consumes counters",
    source=f"{_UPSTREAM}/pull/138885",
    # Where it fails, the scheduler panics.
    needs=Needs(features=(Feature.PARTITIONABLE_DEVICES,), outages=True),
    wants="all-devices-with-counters",
    takes=10,
)
def test_all_devices_with_counters(cluster: Cluster, drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    driver = drivers.start_with_partitions()
    driver.publish_only("left", "right")
    cluster.control_plane.restart("kube-scheduler", may_exit=True)
    workloads.running_pod()
    claim = driver.claim(every_device=True)

    workloads.pod(claim=claim)

    with gap:
        names = sorted(device.name for device in claim.wait_until_allocated())
        assert names == ["left", "right"], expected(f"{claim} to be allocated left and right", names)


@check(
    "ACCT-018",
    "A pod is scheduled with a claim of its own beside an allocated one that spans nodes",
    source=f"{_UPSTREAM}/pull/139363",
    needs=Needs(nodes=2),
    wants="allocated-claim-breaks-scoring",
    takes=14,
)
def test_shared_claim_beside_own(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    driver, _ = drivers.start_with_device_for_all_nodes()
    shared, own = driver.claim(device="fabric"), driver.template(device="dev-1")
    first = workloads.running_pod(claims=[shared, driver.template(device="dev-0")])

    # Both nodes have dev-1 free. The scheduler scores nodes only when it has a choice.
    second = workloads.pod(claims=[shared, own])

    second.wait_for_scheduling_attempt()
    with gap:
        message = second.condition("PodScheduled").get("message", "")
        assert "running Score plugins" not in message, expected(
            f"the scheduler to score the nodes for {second} without an error", message
        )
        # Not until it runs: beside the first pod, some kubelets never prepare its own claim (kubernetes issue 135901).
        second.wait_until_scheduled()
        users = shared.reserved_for()
        assert sorted(users) == sorted([first.name, second.name]), expected(
            f"{shared} to be reserved for {first} and {second}", users
        )


@check(
    "ACCT-020",
    "allocationMode: All takes every device also as the second choice of a prioritized list",
    source="https://github.com/kubernetes/enhancements/issues/4816",
    needs=Needs(features=(Feature.PRIORITIZED_LIST,)),
    wants="second-choice-is-not-all",
)
def test_all_devices_as_second_choice(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    driver = drivers.start(devices=3)
    unmet = {"name": "unmet", "deviceClassName": driver.name, "selectors": [{"cel": {"expression": "false"}}]}
    every = {"name": "every", "deviceClassName": driver.name, "allocationMode": "All"}
    claim = workloads.claim({"devices": {"requests": [{"name": "device", "firstAvailable": [unmet, every]}]}})

    workloads.pod(claim=claim)

    devices = claim.wait_until_allocated()
    with gap:
        names = sorted(device.name for device in devices)
        assert names == driver.devices, expected(f"{claim} to be allocated all three devices", names)


@check(
    "ACCT-019",
    "A burst of pods gets distinct devices, and those beyond the last device stay Pending",
    source=f"{_UPSTREAM}/pull/136269",
    needs=Needs(fills_node=True),
    wants="device-allocated-twice",
    takes=12,
)
def test_burst(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    workloads.require_room(pods=BURST)
    # With no driver to prepare for them, the pods cost the node no containers.
    template = drivers.start(devices=DEVICES_FOR_BURST, registered=False).template()
    pods = [workloads.gated_pod(claim=template) for _ in range(BURST)]
    wait_for("a claim for each pod", workloads.claim_names, lambda names: len(names) == BURST)

    for pod in pods:
        pod.lift_scheduling_gates()

    wait_for(
        f"{DEVICES_FOR_BURST} claims to be allocated",
        workloads.allocated_devices,
        lambda devices: len(devices) >= DEVICES_FOR_BURST,
    )
    for pod in pods:
        pod.wait_for_scheduler("cannot allocate all claims")
    devices = workloads.allocated_devices()
    # The harness's own clean-up would first register the driver, and all the pods would start.
    workloads.clear()
    with gap:
        assert len(set(devices)) == len(devices) == DEVICES_FOR_BURST, expected(
            f"{DEVICES_FOR_BURST} devices, each allocated once", sorted(device.name for device in devices)
        )
