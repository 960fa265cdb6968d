"""For drivers whose devices stand for the node's own resources."""

from dra_conformance import ConformanceFeature, DriverFeature, Subject, check, wait_for
from dra_conformance.catalogue import sources
from dra_conformance.driver.devices import slice_rules
from dra_conformance.failures import hinting
from dra_conformance.text import shown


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
    problems = slice_rules.dangling_capacity_keys(subject.slices())
    with hinting("A mapping's capacityKey must name one of the same device's capacities."):
        assert not problems, "; ".join(problems[:10])

    pod = subject.running_pod()

    devices = (subject.inventory.known[device] for device in subject.claims.of(pod).device_names)
    subject.profile_offers(
        any(map(slice_rules.capacity_keys, devices)), "the profile has a claim that gets no mapped device"
    )
    amounts = wait_for(f"the status of {pod} to say what its claim takes of the node", pod.claimed_total)
    if "cpu" in amounts and subject.has(DriverFeature.CPU_PINNING):
        cores = sorted(pod.allowed_cores())
        assert len(cores) == amounts["cpu"], (
            f"The claim is booked as {shown(amounts['cpu'])} CPUs, and has the cores {shown(cores)}"
        )
