"""Devices that a pod asks for as an extended resource, which a DeviceClass offers (KEP-5004)."""

from operator import not_

from dra_conformance import (
    Cluster,
    DevicePlugin,
    Drivers,
    FakeDriver,
    Feature,
    KnownGap,
    Needs,
    Pod,
    Workloads,
    check,
    expected,
    wait_for,
)
from dra_conformance.kube import kinds

_UPSTREAM = "https://github.com/kubernetes/kubernetes"
EXTENDED = Needs(features=(Feature.EXTENDED_RESOURCES,))


def wait_until_scheduler_knows_classes(driver: FakeDriver, workloads: Workloads, name: str = "marker") -> None:
    """One watch tells it of every DeviceClass, so it has seen all changes before that of a class which it uses."""
    marker = f"{driver.name}/{name}"
    workloads.device_class(driver.name, extended_resource=marker)

    # With a new pod each time: not every scheduler tries a pod again when its class comes.
    def attempt() -> dict[str, str]:
        pod = workloads.pod(limits={marker: 1})
        condition = pod.wait_for_scheduling_attempt()
        pod.delete()
        return condition

    wait_for("a pod to be scheduled with the newest DeviceClass", attempt, lambda seen: seen["status"] == "True")


def assert_scheduled(pod: Pod) -> None:
    assert pod.node_name(), expected(f"{pod} to be scheduled", pod.condition("PodScheduled").get("message"))


def move_name(device_plugin: DevicePlugin, driver: FakeDriver, workloads: Workloads) -> dict[str, int]:
    """From a plugin that has served a pod, to a DeviceClass. Returns a container's limits for one device."""
    node, [resource] = device_plugin.node, device_plugin.one_device
    workloads.running_pod(limits=device_plugin.one_device)
    device_plugin.stop()
    wait_for(
        f"{node.name} to have 0 of {resource}", lambda: node.object()["status"]["allocatable"][resource], "0".__eq__
    )
    workloads.device_class(driver.name, extended_resource=resource)
    wait_until_scheduler_knows_classes(driver, workloads)
    return device_plugin.one_device


@check(
    "ACCT-024",
    "A DeviceClass takes over the name of an extended resource from a device plugin that has gone",
    source=f"{_UPSTREAM}/pull/133784",
    needs=EXTENDED,
    wants="name-stays-with-device-plugin",
    takes=12,
)
def test_name_moves(drivers: Drivers, device_plugin: DevicePlugin, workloads: Workloads, gap: KnownGap) -> None:
    driver = drivers.start(devices=3)
    limits = move_name(device_plugin, driver, workloads)

    pod = workloads.pod(limits=limits)

    pod.wait_for_scheduler("Insufficient")
    with gap:
        assert_scheduled(pod)
        pod.wait_until_running()
        seen = driver.devices_seen_by(pod)
        assert len(seen) == 1, expected(f"{pod} to have a device of the DRA driver", seen)


@check(
    "ACCT-028",
    "A container starts with a DRA device, although its name was that of a device plugin that needs PreStartContainer",
    source=f"{_UPSTREAM}/pull/141426",
    needs=Needs(features=(Feature.EXTENDED_RESOURCES, Feature.EXTENDED_RESOURCE_TAKEOVER)),
    wants="kubelet-calls-old-device-plugin",
    takes=12,
)
def test_kubelet_forgets_the_plugin(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    # With any other plugin, the kubelet errs only once it has dropped the plugin's endpoint, five minutes later.
    device_plugin, driver = drivers.start_device_plugin(pre_start_required=True), drivers.start(devices=3)
    limits = move_name(device_plugin, driver, workloads)

    pod = workloads.pod(limits=limits)

    pod.wait_until_scheduled()
    driver.wait_for_call(pod)
    states = wait_for(
        f"the kubelet to start the container of {pod}, or to fail to",
        lambda: [container["state"] for container in pod.status().get("containerStatuses", [])],
        lambda states: states and states[0].get("waiting", {}).get("reason") != "ContainerCreating",
    )
    with gap:
        assert "running" in states[0], expected(f"the container of {pod} to run", states[0])
        seen = driver.devices_seen_by(pod)
        assert len(seen) == 1, expected(f"{pod} to have a device of the DRA driver", seen)


@check(
    "ACCT-025",
    "An extended resource is still served after one of two DeviceClasses that offer it is deleted",
    source=f"{_UPSTREAM}/pull/141110",
    needs=EXTENDED,
    wants="deleted-class-takes-the-name",
    takes=8,
)
def test_two_classes(cluster: Cluster, drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    driver = drivers.start(devices=3)
    limits, second = driver.as_extended_resource(), f"second.{driver.name}"
    workloads.device_class(driver.name, second, extended_resource=next(iter(limits)))
    wait_until_scheduler_knows_classes(driver, workloads, "both")
    workloads.running_pod(limits=limits)

    cluster.api.delete(kinds.DEVICE_CLASS, second)

    wait_for(f"the DeviceClass {second} to be gone", lambda: cluster.api.get(kinds.DEVICE_CLASS, second), not_)
    wait_until_scheduler_knows_classes(driver, workloads, "one-left")
    pod = workloads.pod(limits=limits)
    pod.wait_for_scheduler("Insufficient")
    with gap:
        assert_scheduled(pod)


@check(
    "ACCT-026",
    "A pod is scheduled with an extended resource whose devices are mapped to the node's CPUs",
    source=f"{_UPSTREAM}/issues/141467",
    needs=Needs(features=(Feature.EXTENDED_RESOURCES, Feature.NODE_ALLOCATABLE), fills_node=True),
    wants="mapped-extended-resource",
    takes=8,
)
def test_mapped_cpus(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    workloads.unrequested("cpu", at_least=1)
    mapped = drivers.start_per_core(mapped=True)
    limits = mapped.as_extended_resource()
    wait_until_scheduler_knows_classes(drivers.start(), workloads)
    control = workloads.running_pod(claim=mapped.claim())
    control.delete()
    control.wait_until_gone()

    pod = workloads.pod(limits=limits)

    # The scheduler's own name for the claim, until it creates it. It fails on that in Filter, or later in PreBind.
    wait_for(
        f"the scheduler to bind {pod}, or to fail on the claim that it makes for it",
        lambda: pod.condition("PodScheduled"),
        lambda seen: seen.get("status") == "True" or "<extended-resources>" in seen.get("message", ""),
    )
    with gap:
        assert_scheduled(pod)
        pod.wait_until_running()
        total = pod.claimed_total()
        assert total == {"cpu": 1}, expected(f"the status of {pod} to say that it takes 1 CPU", total)


QUOTA = """
apiVersion: v1
kind: ResourceQuota
metadata: {name: one-device}
spec: {hard: {requests.DRIVER/device: 1}}
"""
CLAIM = """
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
spec: {devices: {requests: [{name: container-0-request-0, exactly: {deviceClassName: CLASS}}]}}
metadata:
  generateName: ORDER-
"""
OF_THE_POD = """
  annotations: {resource.kubernetes.io/extended-resource-claim: "true"}
  ownerReferences: [{apiVersion: v1, kind: Pod, name: POD, uid: UID, controller: true}]
"""


@check(
    "ACCT-027",
    "Of the claims that say they are for one pod's extended resource, only one is exempt from the ResourceQuota",
    source=f"{_UPSTREAM}/issues/135404",
    needs=Needs(features=(Feature.EXTENDED_RESOURCES, Feature.EXTENDED_RESOURCE_QUOTA)),
    wants="claims-escape-quota",
    takes=10,
)
def test_quota(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    driver, other = drivers.start(), drivers.start()
    offering, resource = f"offering.{driver.name}", f"{driver.name}/device"
    workloads.device_class(driver.name, offering, extended_resource=resource)
    quota = workloads.apply(QUOTA, replace={"DRIVER": driver.name}).get("ResourceQuota")
    quota.wait_for("status", "used", f"requests.{resource}")
    owner = workloads.gated_pod(limits={resource: 1})
    # The quota looks for the owner in the API server's cache. A later pod's kubelet can read its claim only once that
    # cache has the pod.
    workloads.running_pod(claim=other.claim())
    wait_for(
        "the quota to refuse an ordinary claim",
        lambda: workloads.refusal_of(CLAIM, replace={"CLASS": offering, "ORDER": "ordinary"}) or "it was admitted",
        lambda said: "exceeded quota" in said,
    )

    names = {"CLASS": offering, "POD": owner.name, "UID": owner.uid}
    # Of two claims that are created in the same second, the one whose name sorts first is exempt.
    refusal = workloads.refusal_of(CLAIM + OF_THE_POD, replace=names | {"ORDER": "first"})
    assert refusal is None, expected(f"the first claim of {owner} to be exempt", refusal)
    # The quota looks for that claim in a cache, so one that came right after it could pass even with the fix.
    workloads.running_pod(claim=other.claim())

    refusal = workloads.refusal_of(CLAIM + OF_THE_POD, replace=names | {"ORDER": "second"}) or "it was admitted"

    with gap:
        assert "exceeded quota" in refusal, expected(f"the quota to refuse a second claim of {owner}", refusal)
