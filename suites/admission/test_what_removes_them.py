"""The few things that do remove a pod that failed with UnexpectedAdmissionError."""

from dra_conformance import DevicePlugin, Needs, Node, Workloads, check, expected, hold

TTL = "https://kubernetes.io/docs/concepts/workloads/controllers/ttlafterfinished/"
POD_GC = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/controller/podgc/gc_controller.go"
DAEMON_SETS = "https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/controller/daemon/daemon_controller.go"
REJECTED = "UnexpectedAdmissionError"


@check(
    "ADM-004",
    "A Job's ttlSecondsAfterFinished removes the Job and its rejected pod",
    source=TTL,
    needs=Needs(reboots=True),
    takes=13,
)
def test_job_ttl(node: Node, device_plugin: DevicePlugin, workloads: Workloads) -> None:
    job = workloads.job(limits=device_plugin.one_device, retries=0)
    pod = job.wait_for_running_pod()
    pod.keep_visible()
    node.reboot()
    pod.wait_until_failed(REJECTED)
    job.wait_for_event("BackoffLimitExceeded")

    job.set_spec({"ttlSecondsAfterFinished": 0})

    pod.wait_until_being_deleted()
    job.wait_until_being_deleted()


@check(
    "ADM-005",
    "The pod garbage collector removes rejected pods, but only those above its threshold",
    source=POD_GC,
    needs=Needs(reboots=True, pod_gc_threshold=1),
    describes="rejected-pods-stay",
    takes=31,
)
def test_pod_gc_threshold(node: Node, device_plugin: DevicePlugin, workloads: Workloads) -> None:
    pods = [workloads.pod(limits=device_plugin.one_device) for _ in range(3)]
    for pod in pods:
        pod.wait_until_running()
        pod.keep_visible()

    node.reboot()
    for pod in pods:
        pod.wait_until_failed(REJECTED)

    def survivors() -> int:
        return sum(not pod.is_being_deleted() for pod in pods)

    left = hold("one rejected pod to survive", survivors, until=workloads.pod_gc_pass())
    assert left == 1, expected("the pod garbage collector to leave one rejected pod", left)


@check("ADM-006", "A DaemonSet removes its own rejected pod", source=DAEMON_SETS, needs=Needs(reboots=True), takes=13)
def test_daemon_set(node: Node, device_plugin: DevicePlugin, workloads: Workloads) -> None:
    daemon_set = workloads.daemon_set(limits=device_plugin.one_device)
    pod = daemon_set.wait_for_running_pod()
    pod.keep_visible()

    node.reboot()

    pod.wait_until_failed(REJECTED)
    pod.wait_until_being_deleted()
    daemon_set.wait_for_event("FailedDaemonPod")
