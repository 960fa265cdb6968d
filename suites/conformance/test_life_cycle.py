"""A claim's life through the real scheduler and kubelet. With REG-001 and INV-001, these are KEP-5970's seven."""

from dra_conformance import (
    Cause,
    ClaimRef,
    ConformanceFeature,
    DiscoveryStep,
    DriverFeature,
    Subject,
    check,
    recommended,
    sources,
)

DELIVERS = ("LIFE-004",)
DELIVERS_AND_RELEASES = ("LIFE-004", "LIFE-005")


@check(
    "LIFE-001",
    "The scheduler allocates a claim from the driver's ResourceSlices, and binds its pod",
    source=sources.CLASS_SELECTS_DEVICES,
    hint="Check that the class selects the devices, that `claim.tolerations` covers any taints on them, and that "
    "whatever sets their binding conditions is running.",
    after=("INV-001",),
    takes=3,
    step=DiscoveryStep.ALLOCATE,
    needs_plugin=False,
)
def test_allocate(subject: Subject) -> None:
    published = subject.published()

    claim = subject.claims.held()

    assert claim.device_names <= published | subject.device_names(), f"{claim.devices_in_words} is not published"


@check(
    "LIFE-002",
    "The kubelet's NodePrepareResources call succeeds",
    source=sources.PREPARE_SUCCEEDS,
    hint="The pod's FailedPrepareDynamicResources event holds the driver's error.",
    after=("LIFE-001",),
    provokes=Cause.PREPARE_FAILED,
    step=DiscoveryStep.PREPARE,
)
def test_prepare(subject: Subject) -> None:
    pod = subject.pod()

    subject.pods.wait_until_prepared(pod)


@check(
    "LIFE-003",
    "A pod with a claim runs, and is Running in the API",
    source=sources.CDI_SPECS_EXIST,
    hint="The runtime could not apply the driver's edits. The pod's events say which.",
    after=("LIFE-002",),
    step=DiscoveryStep.RUN,
    needs_plugin=False,
)
def test_run(subject: Subject) -> None:
    pod = subject.pod()

    subject.delivery.assert_shown_running(pod)


@check(
    "LIFE-004",
    "The allocated device reaches the container",
    source=sources.CLAIM_REACHES_CONTAINER,
    hint="Return CDI ids whose specs hold all that the device needs, or add it to the container through NRI.",
    after=("LIFE-003",),
    provokes=Cause.NOT_DELIVERED,
    step=DiscoveryStep.DELIVER,
)
def test_device_reaches_container(subject: Subject) -> None:
    pod = subject.pod()

    subject.assert_has_device(pod)


@check(
    "LIFE-005",
    "Deleting the pod unprepares and frees the claim",
    source=sources.POD_WAITS_FOR_UNPREPARE,
    hint="The kubelet keeps a pod until NodeUnprepareResources succeeds. Its log has the driver's error.",
    after=("LIFE-003",),
    provokes=Cause.UNPREPARE_FAILED,
    step=DiscoveryStep.RELEASE,
    needs_plugin=False,
)
def test_unprepare(subject: Subject) -> None:
    pod = subject.pod()
    subject.pods.wait_until_started(pod)

    subject.release(pod)


@check(
    "LIFE-006",
    "A freed device serves the next pod",
    source=sources.POD_WAITS_FOR_UNPREPARE,
    hint="NodeUnprepareResources must free the device in the driver's own records.",
    after=DELIVERS_AND_RELEASES,
    takes=8,
    provokes=Cause.PREPARE_FAILED,
    step=DiscoveryStep.REUSE,
    needs_plugin=False,
    finds_leaks=True,
)
def test_reuse(subject: Subject) -> None:
    first = subject.running_pod()

    second = subject.pods.replacement_for(first)

    subject.assert_has_device(second)


def assert_delivered_together(subject: Subject, batch: list[ClaimRef]) -> None:
    pod = subject.pod(subject.claims.successor(subject.devices.together(batch)[0]))
    if len(batch) > 2 and subject.pods.refusal_of(pod):
        # That is for RPC-024 to report.
        subject.state.forget(subject.claims.of(pod))
        subject.release(pod)
        pod = subject.pod(subject.claims.successor(subject.devices.together(batch[:2])[0]))
    subject.assert_has_device(pod)
    subject.release(pod)


@check(
    "LIFE-007",
    "Every device, up to 8 (without CDI, 32), reaches a container with the others, and then serves a pod of its own",
    source=sources.UNPREPARE_UNDOES_PREPARE,
    hint="Prepare and unprepare every device of the claim, not only the first.",
    after=("LIFE-006",),
    takes=12,
    provokes=Cause.PREPARE_FAILED | Cause.NOT_DELIVERED,
    step=DiscoveryStep.DELIVER_EVERY_DEVICE,
    finds_leaks=True,
    each_kind=True,
)
def test_every_device(subject: Subject) -> None:
    has_several = subject.has(DriverFeature.SEVERAL_DEVICES)
    # What CDI delivers, RPC-024 sees of more devices without a pod.
    for batch in subject.devices.batches(most=8 if subject.has(DriverFeature.CDI) else 32):
        if has_several and len(batch) == 1 and batch[0].share_ids and (share := subject.claims.held_if_it_fits()):
            batch.append(share)
        successors = [subject.claims.successor(claim) for claim in batch]
        subject.claims.delete(*batch)
        if has_several and len(batch) > 1:
            assert_delivered_together(subject, batch)

        pods = [subject.pods.on_freed_devices(claim) for claim in reversed(successors)]

        # The oracle holds what each device shows alone against what the larger claim showed.
        for pod in pods:
            subject.assert_has_device(pod)
        subject.devices.count([] if subject.delivery.unverifiable else batch)
        subject.release(*pods)


@check(
    "LIFE-008",
    "A second pod of a claim has the device or is refused, and the last pod keeps it",
    source=sources.CLAIMS_CAN_BE_SHARED,
    hint="The kubelet prepares a shared claim once. If the driver cannot share, refuse the second pod's container, "
    "or say `sharing: false`.",
    requires=(DriverFeature.SHARED_CLAIMS,),
    feature=ConformanceFeature.SHARED_CLAIMS,
    after=DELIVERS_AND_RELEASES,
    takes=8,
    provokes=Cause.RUNTIME_FAILED | Cause.NOT_DELIVERED,
)
def test_shared_claim(subject: Subject) -> None:
    first = subject.running_pod()

    second = subject.pod(first.claims()[0])

    if refusal := subject.pods.refusal_of_second_user(second):
        subject.assert_has_device(first)
        assert not subject.profile.sharing, f"The profile says `sharing: true`, and a second pod is refused: {refusal}"
        subject.accepts("a second pod of a claim", refusal)
    subject.assert_has_device(second)
    subject.assert_has_device(first)
    subject.delivery.end_one_user(first)
    subject.assert_has_device(second)
    subject.release(first, second)


@check(
    "LIFE-009",
    "An init container with the claim has the device",
    source=sources.CLAIM_REACHES_CONTAINER,
    hint="Do not look for a claim's users among the pod's regular containers alone.",
    after=DELIVERS,
    provokes=Cause.NOT_DELIVERED,
)
def test_init_container(subject: Subject) -> None:
    pod = subject.pods.with_init_container("init")

    subject.assert_has_device(pod, "init")


@check(
    "LIFE-010",
    "A restarted container still has the device",
    source=sources.PREPARED_UNTIL_LAST_POD_ENDS,
    hint="The kubelet does not prepare again for a restart. Keep the claim's state until unprepare.",
    after=DELIVERS,
    takes=7,
    provokes=Cause.UNDELIVERED | Cause.RUNTIME_FAILED,
    each_kind=True,
)
def test_container_restart(subject: Subject) -> None:
    pod = subject.running_pod()

    pod.restart_container()

    subject.assert_has_device(pod)


@check(
    "LIFE-012",
    "A pod without the claim sees no device",
    level="should",
    source=sources.CONTAINERS_NAME_THEIR_CLAIMS,
    hint="Put the device only into containers that name the claim. If the probe passes without the device, make "
    "it stricter.",
    after=DELIVERS,
)
def test_other_pod(subject: Subject) -> None:
    pod = subject.running_pod()

    leaked = subject.delivery.leaked(pod, into=subject.pods.without_claim())

    assert not leaked, f"A pod without the claim shows the device: {'; '.join(leaked)}"


@check(
    "LIFE-013",
    "A sibling container without the claim sees no device",
    level="should",
    source=sources.CONTAINERS_NAME_THEIR_CLAIMS,
    hint="Put the device into the container that names the claim, and not into what the pod's containers share.",
    requires=(DriverFeature.PER_CONTAINER_DEVICES,),
    after=DELIVERS,
)
def test_sibling_container(subject: Subject) -> None:
    pod = subject.pods.with_sibling("sibling")
    subject.assert_has_device(pod)

    leaked = subject.delivery.leaked(pod, into=pod, container="sibling")

    assert not leaked, f"A container without the claim shows the device: {'; '.join(leaked)}"


@check(
    "LIFE-014",
    "Two pods with a claim each run at once, each with its own device",
    source=sources.DEVICE_SERVES_ONE_CLAIM,
    hint="Deliver the device that each claim was allocated, and keep the claims' state apart.",
    requires=(DriverFeature.SEVERAL_CLAIMS,),
    after=DELIVERS,
    takes=7,
    provokes=Cause.PREPARE_FAILED,
    step=DiscoveryStep.RUN_TWO_CLAIMS,
    quick=True,
)
def test_two_claims(subject: Subject) -> None:
    first = subject.running_pod()

    second = subject.pod()

    deliveries = [subject.delivery.assert_has_device(pod) for pod in (second, first)]
    subject.delivery.assert_told_apart(*deliveries)


@check(
    "LIFE-015",
    "The order of the CDI ids lets the kubelet report a pod with two devices as Running",
    level="should",
    source=sources.RESOURCE_IDS_ARE_UNIQUE,
    hint="List each device's own CDI id first: the kubelet takes it as the device's resourceID in pod status.",
    requires=(DriverFeature.SEVERAL_DEVICES,),
    after=("LIFE-003",),
)
def test_status_with_two_devices(subject: Subject) -> None:
    pod = subject.pod(subject.claims.new(devices=2))
    subject.pods.wait_until_started(pod)

    with recommended():
        subject.delivery.assert_shown_running(pod)
