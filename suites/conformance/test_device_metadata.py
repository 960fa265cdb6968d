"""For drivers that tell a container, in a file, which devices it has."""

from dra_conformance import ConformanceFeature, DriverFeature, Pod, Subject, check, hinting, sources


def assert_has_metadata(subject: Subject, pod: Pod) -> list[str]:
    """Returns the paths."""
    subject.pods.wait_until_started(pod)
    paths = subject.delivery.metadata_paths(pod)
    for request, path in paths.items():
        state = subject.pods.access_to(path, pod)
        assert state == "read-only", f"In the container, {path} is {state}"
        problems = subject.delivery.wrong_metadata(pod, request)
        with hinting("Write a DeviceMetadata for each version, newest first, with just the devices of that request."):
            assert not problems, f"{path} is wrong: {'; '.join(problems)}"
    return list(paths.values())


@check(
    "META-001",
    "Device metadata is at its standard path, read-only, names the allocated devices, and reaches no other container",
    source=sources.METADATA_HAS_ITS_PLACE,
    hint="Mount one file for each request, through that request's CDI ids. For a claim from a template, the path has "
    "the pod's name for the claim. The Go helper's EnableDeviceMetadata does all this.",
    requires=(DriverFeature.DEVICE_METADATA,),
    feature=ConformanceFeature.DEVICE_METADATA,
    after=("LIFE-004", "LIFE-005"),
    takes=10,
    each_kind=True,
)
def test_metadata(subject: Subject) -> None:
    named = subject.pods.with_sibling("sibling")
    paths = assert_has_metadata(subject, named)
    subject.pods.wait_until_started(named, "sibling")
    leaked = [path for path in paths if subject.pods.access_to(path, named, "sibling") != "missing"]
    with hinting("Mount the file through the CDI ids of its request, and not into what the pod's containers share."):
        assert not leaked, f"A container without the claim has {', '.join(leaked)}"
    subject.release(named)

    assert_has_metadata(subject, subject.pod(subject.claims.template()))
