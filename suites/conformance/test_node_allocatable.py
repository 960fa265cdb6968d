"""For drivers whose devices stand for the node's own resources."""

from dra_conformance import ConformanceFeature, DriverFeature, Subject, check, hinting, shown, sources, wait_for


@check(
    "CPU-004",
    "A mapping to the node's allocatable resources names a capacity of the device, and gives what the container gets",
    source=sources.MAPPING_GIVES_THE_AMOUNT,
    hint="The scheduler books the mapped amount against the node. Make the capacity key and the multiplier come to "
    "the CPUs that a claim really takes.",
    requires=(DriverFeature.NODE_ALLOCATABLE,),
    feature=ConformanceFeature.NODE_ALLOCATABLE,
    after=("INV-001",),
    needs_plugin=False,
)
def test_mapping(subject: Subject) -> None:
    subject.published()
    problems = subject.slices().dangling_capacity_keys()
    with hinting("A mapping's capacityKey must name one of the same device's capacities."):
        assert not problems, "; ".join(problems[:10])

    pod = subject.running_pod()

    is_mapped = subject.inventory.has_mapped(subject.claims.of(pod).device_names)
    subject.profile_offers(is_mapped, "the profile has a claim that gets no mapped device")
    amounts = wait_for(f"the status of {pod} to say what its claim takes of the node", pod.claimed_total)
    if "cpu" in amounts and subject.has(DriverFeature.CPU_PINNING):
        cores = sorted(pod.allowed_cores())
        assert len(cores) == amounts["cpu"], (
            f"The claim is booked as {shown(amounts['cpu'])} CPUs, and has the cores {shown(cores)}"
        )
