"""A node reboots, its device plugin is late, and the kubelet rejects the pods that had its devices."""

from dra_conformance import DevicePlugin, KnownGap, Measure, Needs, Node, Pod, Workloads, check, expected

ISSUE = "https://github.com/kubernetes/kubernetes/issues/125579"
DEVICE_MANAGER = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/devicemanager/manager.go"
REBOOTS = Needs(reboots=True)
REJECTED = "UnexpectedAdmissionError"


@check(
    "ADM-001",
    "After a reboot with a late device plugin, the pod is rejected, and has no logs or only its old container's",
    source=DEVICE_MANAGER,
    needs=REBOOTS,
    takes=13,
)
def test_reboot_rejects_the_pod(node: Node, device_plugin: DevicePlugin, workloads: Workloads) -> None:
    pod = workloads.running_pod(limits=device_plugin.one_device)
    device = pod.env()["FAKE_DEVICE"]
    assert device in device_plugin.devices, expected("FAKE_DEVICE to be one of the device plugin's devices", device)
    pod.wait_for_log("started")
    old_container = pod.container_id()

    node.reboot()

    pod.wait_until_failed(REJECTED)
    assert not device_plugin.is_running(), "Expected the device plugin to be down, but it runs."
    message = pod.status()["message"]
    assert "no healthy devices present" in message, expected(
        f"the status of {pod} to say that no healthy devices are present", message
    )
    # On a busy node the kubelet may see the container's death just after the rejection. That starts a pod worker,
    # which lists the container and keeps its log: https://github.com/kubernetes/kubernetes/pull/136508
    if listed := pod.status().get("containerStatuses"):
        ended = [container["state"].get("terminated", {}).get("containerID") for container in listed]
        assert ended == [old_container], expected(f"{pod} to list only its old container, as terminated", listed)
    else:
        pod.wait_until_logs_are_gone()


@check(
    "ADM-002",
    "A Job and a Deployment replace their rejected pods, which stay",
    source=ISSUE,
    needs=REBOOTS,
    describes="rejected-pods-stay",
    takes=30,
)
def test_replaced_and_left(node: Node, device_plugin: DevicePlugin, workloads: Workloads) -> None:
    owners = [workloads.job(limits=device_plugin.one_device), workloads.deployment(limits=device_plugin.one_device)]
    pods = [owner.wait_for_running_pod() for owner in owners]

    node.reboot()
    for pod in pods:
        pod.wait_until_failed(REJECTED)
    collected = workloads.pod_gc_pass()
    device_plugin.start()

    for owner in owners:
        owner.wait_for_running_pod(other_than=pods)
    for pod in pods:
        pod.stays_present(until=collected)
        reason = pod.status()["reason"]
        assert reason == REJECTED, expected(f"{pod} to keep the reason {REJECTED}", reason)


@check(
    "ADM-003",
    "A rejected pod is removed once it is replaced",
    source=ISSUE,
    needs=REBOOTS,
    wants="rejected-pods-stay",
    takes=28,
)
def test_rejected_pod_is_removed(node: Node, device_plugin: DevicePlugin, workloads: Workloads, gap: KnownGap) -> None:
    deployment = workloads.deployment(limits=device_plugin.one_device)
    pod = deployment.wait_for_running_pod()
    pod.keep_visible()

    node.reboot()
    pod.wait_until_failed(REJECTED)
    device_plugin.start()
    deployment.wait_for_running_pod(other_than=[pod])

    collected = workloads.pod_gc_pass()
    with gap:
        pod.wait_until_being_deleted(before=collected)


@check(
    "ADM-007",
    "Each further reboot leaves another rejected pod",
    source=ISSUE,
    needs=REBOOTS,
    describes="rejected-pods-stay",
    takes=48,
)
def test_reboots_pile_up(node: Node, device_plugin: DevicePlugin, workloads: Workloads, measure: Measure) -> None:
    deployment = workloads.deployment(limits=device_plugin.one_device)
    rejected: list[Pod] = []

    for _ in range(3):
        pod = deployment.wait_for_running_pod(other_than=rejected)
        node.reboot()
        pod.wait_until_failed(REJECTED)
        rejected.append(pod)
        device_plugin.start()

    deployment.wait_for_running_pod(other_than=rejected)
    pile = deployment.pods(phase="Failed")
    measure("failed pods after three reboots", len(pile))
    assert set(rejected) <= set(pile), expected("all three rejected pods to stay as Failed", pile)


@check(
    "ADM-008",
    "A plain kubelet restart rejects nothing, even with the device plugin gone",
    source=DEVICE_MANAGER,
    needs=Needs(restarts_kubelet=True, stops_kubelet=True),
    takes=7,
)
def test_kubelet_restart(node: Node, device_plugin: DevicePlugin, workloads: Workloads) -> None:
    pod = workloads.running_pod(limits=device_plugin.one_device)

    node.stop_kubelet()
    device_plugin.stop()
    node.start_kubelet()

    # The kubelet admits the pods that it finds before any that come later.
    pod.stays_running(until=workloads.pod().start())
    assert not device_plugin.is_running(), "Expected the device plugin to be down, but it runs."
    device = pod.env()["FAKE_DEVICE"]
    assert device in device_plugin.devices, expected("FAKE_DEVICE to be one of the device plugin's devices", device)
