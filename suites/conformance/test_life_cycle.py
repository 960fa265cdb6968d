"""A claim's life through the real scheduler and kubelet. With REG-001 and INV-001, these are KEP-5970's seven."""

from dra_conformance import Subject, check, sources

RUNS = ("LIFE-003",)
DELIVERS_AND_RELEASES = ("LIFE-004", "LIFE-005")


@check(
    "LIFE-001",
    "A claim for the class is allocated one of the driver's devices",
    source=sources.KEP_5970,
    hint="Check that the class selects the devices, and that the profile tolerates any taints on them.",
    after=("INV-001", "INV-002", "INV-003"),
    takes=3,
)
def test_allocate(subject: Subject) -> None:
    published = subject.published()

    claim = subject.claims.held()

    assert {(result["pool"], result["device"]) for result in claim.results} <= published | subject.device_names()


@check(
    "LIFE-002",
    "The kubelet's prepare succeeds",
    source=sources.KEP_5970,
    hint="The pod's FailedPrepareDynamicResources event holds the driver's error.",
    after=("LIFE-001",),
)
def test_prepare(subject: Subject) -> None:
    pod = subject.pod()

    subject.wait_until_prepared(pod)


@check(
    "LIFE-003",
    "A pod with a claim runs",
    source=sources.KEP_5970,
    hint="The runtime could not apply the driver's edits. The pod's events say which.",
    after=("LIFE-002",),
)
def test_run(subject: Subject) -> None:
    pod = subject.pod()

    subject.wait_until_started(pod)


@check(
    "LIFE-004",
    "The device reaches the container",
    source=sources.KEP_5970,
    hint="Return CDI ids whose specs hold all that the device needs. For NRI, give the profile a probe.",
    after=RUNS,
)
def test_device_reaches_container(subject: Subject) -> None:
    pod = subject.running_pod()

    subject.assert_has_device(pod)

    assert not subject.profile.delivers_by("cdi") or subject.access.cdi_ids(pod), "The driver returned no CDI id"
    subject.require_proof_of_device(pod)


@check(
    "LIFE-005",
    "Deleting the pod unprepares and frees the claim",
    source=sources.KEP_5970,
    hint="The kubelet keeps a pod until unprepare succeeds. Its log has the driver's error.",
    after=RUNS,
)
def test_unprepare(subject: Subject) -> None:
    pod = subject.running_pod()

    subject.release(pod)


@check(
    "LIFE-006",
    "A freed device serves the next pod",
    source=sources.KEP_5970,
    hint="Unprepare must free the device in the driver's own books.",
    after=DELIVERS_AND_RELEASES,
    takes=8,
)
def test_reuse(subject: Subject) -> None:
    first = subject.running_pod()
    devices = first.claims()[0].devices()
    subject.release(first)

    second = subject.pod_on(devices)

    subject.assert_has_device(second)


@check(
    "LIFE-007",
    "All devices of a larger claim serve the next pod",
    source=sources.KEP_4381,
    hint="Unprepare must free every device of the claim, not only the first.",
    after=("LIFE-006",),
    takes=8,
)
def test_reuse_of_several(subject: Subject) -> None:
    first = subject.running_pod_with_two_devices()
    devices = first.claims()[0].devices()
    subject.release(first)

    second = subject.pod_on(devices, requests=2)

    subject.assert_has_device(second)


@check(
    "LIFE-008",
    "Both pods of a shared claim have the device, and the last keeps it",
    source=sources.KUBELET_MANAGER,
    hint="The kubelet prepares a shared claim once. If the driver cannot share, say `sharing: false`.",
    after=DELIVERS_AND_RELEASES,
    takes=8,
)
def test_shared_claim(subject: Subject) -> None:
    subject.offers(subject.profile.sharing is not False, "the profile says that claims are not shared")
    first = subject.running_pod()
    subject.require_device_to_be_visible(first)

    second = subject.pod(first.claims()[0])

    with subject.optional_unless(subject.profile.sharing, "a second pod does not get the device of a claim"):
        subject.assert_has_device(second)
    first.delete()
    first.wait_until_gone()
    subject.assert_has_device(second)
    subject.release(second)


@check(
    "LIFE-009",
    "An init container with the claim has the device",
    source=sources.KEP_4381,
    hint="Do not look for a claim's users among the pod's regular containers alone.",
    after=("LIFE-004",),
)
def test_init_container(subject: Subject) -> None:
    pod = subject.pod_with_init_container("init")

    subject.assert_has_device(pod, "init")
    subject.require_device_to_be_visible(pod, "init")


@check(
    "LIFE-010",
    "A restarted container still has the device",
    source=sources.KEP_4381,
    hint="The kubelet does not prepare again for a restart. Keep the claim's state until unprepare.",
    after=("LIFE-004",),
    takes=7,
)
def test_container_restart(subject: Subject) -> None:
    pod = subject.running_pod()

    pod.restart_container()

    subject.assert_has_device(pod)
    subject.require_device_to_be_visible(pod)


@check(
    "LIFE-011",
    "Each valid configuration gives a pod its device",
    source=sources.API_TYPES,
    hint="The driver refused parameters that the profile lists under configs.valid.",
    after=DELIVERS_AND_RELEASES,
    takes=8,
)
def test_valid_configs(subject: Subject) -> None:
    subject.offers(subject.profile.configs.valid, "the profile has no valid configs")

    for config in subject.profile.configs.valid:
        pod = subject.pod(subject.claims.new(configs=[config]))

        subject.assert_has_device(pod)
        subject.release(pod)


@check(
    "LIFE-012",
    "A pod without the claim sees no device",
    level="should",
    source=sources.KEP_4381,
    hint="Put the device only into containers that name the claim. Or the probe passes without one: sharpen it.",
    after=("LIFE-003",),
)
def test_other_pod(subject: Subject) -> None:
    pod = subject.running_pod()
    subject.require_signs_of_device(pod)

    bystander = subject.pod_without_claim()

    assert subject.signs(bystander, of=pod).telling == [], "A pod without the claim shows the device"


@check(
    "LIFE-013",
    "A sibling container without the claim sees no device",
    level="should",
    source=sources.KEP_4381,
    hint="Put the device into the container that names the claim, and not into what the pod's containers share.",
    after=("LIFE-003",),
)
def test_sibling_container(subject: Subject) -> None:
    pod = subject.running_pod_with_sibling("sibling")
    subject.offers(subject.access.cdi_ids(pod), "without CDI, a device such as a network link belongs to the whole pod")
    subject.require_signs_of_device(pod)

    assert subject.signs(pod, "sibling").telling == [], "A container without the claim shows the device"
