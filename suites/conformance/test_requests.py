"""The forms of request that any user can turn on a driver."""

from dra_conformance import (
    Cause,
    ConformanceFeature,
    DriverFeature,
    Feature,
    Needs,
    Subject,
    check,
    recommended,
    shown,
    sources,
    with_pools,
)

DELIVERS = ("LIFE-004", "LIFE-005")


@check(
    "REQ-001",
    "A container that names one request of a claim has that request's device, and no other",
    source=sources.CONTAINER_GETS_ONLY_ITS_REQUEST,
    hint="Give each device of the reply its request in request_names, and CDI ids of its own. The kubelet gives a "
    "device that names no request to every container of the claim.",
    requires=(DriverFeature.SEVERAL_DEVICES, DriverFeature.PER_CONTAINER_DEVICES),
    feature=ConformanceFeature.SEVERAL_REQUESTS,
    after=DELIVERS,
    takes=7,
    provokes=Cause.NOT_DELIVERED,
)
def test_container_for_each_request(subject: Subject) -> None:
    requests = {"first": subject.claims.request_names(0), "second": subject.claims.request_names(1)}

    pod = subject.pods.by_request(subject.claims.new(devices=2), requests)

    for container in requests:
        subject.accepts("a container for each request", subject.pods.refusal_of(pod, container))
    deliveries = [subject.delivery.assert_has_device(pod, container, own) for container, own in requests.items()]
    subject.delivery.assert_kept_apart(*deliveries)


@check(
    "REQ-002",
    "The device of a prioritized list's second choice reaches the container",
    source=sources.RESULTS_NAME_SUBREQUESTS,
    hint="A result's request is then main/sub. Look it up by the part before the slash, and reply with that part.",
    needs=Needs(features=(Feature.PRIORITIZED_LIST,)),
    feature=ConformanceFeature.PRIORITIZED_LIST,
    after=DELIVERS,
    provokes=Cause.PREPARE_FAILED | Cause.NOT_DELIVERED,
)
def test_prioritized_list(subject: Subject) -> None:
    requests = subject.claims.request_names()

    pod = subject.pods.by_request(subject.claims.prioritized(), {"main": requests})

    subject.accepts("a prioritized list", subject.pods.refusal_of(pod, "main"))
    subject.delivery.assert_has_device(pod, "main", requests)


@check(
    "REQ-003",
    "A device that a pod asks for as an extended resource reaches the container",
    source=sources.CLASS_SERVES_EXTENDED_RESOURCE,
    hint="The scheduler writes such a claim, and the pod's spec.resourceClaims is empty. Go by the claim that "
    "NodePrepareResources names.",
    needs=Needs(features=(Feature.EXTENDED_RESOURCES,)),
    feature=ConformanceFeature.EXTENDED_RESOURCES,
    after=DELIVERS,
    takes=7,
    provokes=Cause.PREPARE_FAILED | Cause.NOT_DELIVERED,
)
def test_extended_resource(subject: Subject) -> None:
    usual = subject.held_claim()
    subject.claims.delete(usual)
    tolerates = any(result.get("tolerations") for result in usual.results) or subject.profile.claim.tolerations
    subject.profile_offers(
        not tolerates, "the profile has a claim with tolerations, which an extended resource cannot have"
    )

    pod = subject.pods.with_extended_resource(len(usual.device_names))

    subject.accepts("an extended resource", subject.pods.refusal_of(pod))
    subject.assert_has_device(pod)


@check(
    "REQ-004",
    "The kubelet's PodResources API lists only devices and shares that were allocated",
    source=sources.POD_RESOURCES_NAME_DEVICES,
    hint="The kubelet passes on pool_name, device_name and share_id from the reply to NodePrepareResources. "
    "Monitoring agents tell by them whose device is whose.",
    needs=Needs(features=(Feature.POD_RESOURCES,)),
    requires=(DriverFeature.DEVICES_IN_REPLY,),
    feature=ConformanceFeature.POD_RESOURCES,
    after=("LIFE-003",),
    provokes=Cause.NOT_DELIVERED,
)
def test_pod_resources(subject: Subject) -> None:
    pod = subject.pod()
    subject.pods.wait_until_started(pod)
    claim = subject.claims.of(pod)

    left_out = set()
    for method in ("List", "Get"):
        listed = subject.delivery.listed_by_kubelet(pod, method)

        named = {(device.pool, device.name) for device in listed}
        assert named <= claim.device_names, f"{method} gives {with_pools(named)}, not {with_pools(claim.device_names)}"
        shares = {device.share_id for device in listed if device.share_id}
        assert shares <= set(claim.share_ids), (
            f"{method} gives the shares {shown(shares)}, not {shown(claim.share_ids)}"
        )
        left_out |= claim.device_names - named
    with recommended():
        assert not left_out, f"The PodResources API leaves out {with_pools(left_out)}, which was allocated"
