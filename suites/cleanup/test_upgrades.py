"""Kubernetes changes its minor version under a prepared claim. The driver runs throughout."""

from dra_conformance import Cluster, FakeDriver, Needs, Node, Pod, Workloads, check, expected, wait_for

SKEW = "https://kubernetes.io/releases/version-skew-policy/"
UPGRADES = Needs(upgrades=True)


def assert_minor_versions(cluster: Cluster, *, control_plane: int, kubelet: int) -> None:
    minor = cluster.control_plane.minor_version()
    assert minor == control_plane, expected(f"the control plane to have the minor version {control_plane}", minor)
    wait_for("the Node to show its kubelet's version", cluster.nodes[0].kubelet_minor_version, kubelet.__eq__)


def assert_runs_on_and_is_unprepared(pod: Pod, driver: FakeDriver, workloads: Workloads) -> None:
    later = workloads.pod(claim=driver.template())
    pod.stays_running(until=later.start())
    device = later.allocated_device()
    assert device != pod.allocated_device(), (
        f"Expected different devices for {later} and {pod}, but both have {device.name}."
    )

    pod.delete()

    pod.wait_until_gone()
    calls = driver.prepare_calls(pod) + driver.unprepare_calls(pod)
    assert [call.ok for call in calls] == [True, True], expected(
        "one NodePrepareResources and one NodeUnprepareResources, which succeed", calls
    )
    prepared = driver.prepared_claims()
    assert prepared == [later.claims()[0].name], expected(
        f"the claim of {later} to be prepared, and no other", prepared
    )
    pod.claims()[0].wait_until_gone()


@check(
    "CLEAN-029",
    "A claim prepared on the previous minor version is unprepared after an upgrade",
    source=SKEW,
    needs=UPGRADES,
    slow=True,
    takes=50,
)
def test_upgrade(cluster: Cluster, node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    minor = cluster.control_plane.minor_version()
    node.downgrade_kubelet()
    cluster.control_plane.downgrade()
    assert_minor_versions(cluster, control_plane=minor - 1, kubelet=minor - 1)
    pod = workloads.running_pod(claim=driver.template())

    cluster.control_plane.upgrade()
    node.upgrade_kubelet()

    assert_minor_versions(cluster, control_plane=minor, kubelet=minor)
    assert_runs_on_and_is_unprepared(pod, driver, workloads)


@check(
    "CLEAN-030",
    "A prepared claim is unprepared after a downgrade to the previous minor version",
    source=SKEW,
    needs=UPGRADES,
    slow=True,
    takes=45,
)
def test_downgrade(cluster: Cluster, node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    minor = cluster.control_plane.minor_version()
    pod = workloads.running_pod(claim=driver.template())

    node.downgrade_kubelet()
    cluster.control_plane.downgrade()

    assert_minor_versions(cluster, control_plane=minor - 1, kubelet=minor - 1)
    assert_runs_on_and_is_unprepared(pod, driver, workloads)


@check(
    "CLEAN-031",
    "A kubelet one minor version behind the control plane retries, prepares and unprepares",
    source=SKEW,
    needs=UPGRADES,
    slow=True,
    takes=25,
)
def test_older_kubelet(cluster: Cluster, node: Node, driver: FakeDriver, workloads: Workloads) -> None:
    minor, slices = cluster.control_plane.minor_version(), driver.slice_uids()
    node.downgrade_kubelet()
    assert_minor_versions(cluster, control_plane=minor, kubelet=minor - 1)
    driver.wait_until_slices_replaced(slices)
    driver.fail_prepare("firmware busy", times=1)

    pod = workloads.running_pod(claim=driver.template())

    calls = driver.prepare_calls(pod)
    assert [call.ok for call in calls] == [False, True], expected(
        "NodePrepareResources to fail once, and then to succeed", calls
    )
    devices = driver.devices_seen_by(pod)
    allocated = pod.allocated_device().name
    assert devices == [allocated], expected(f"the container of {pod} to have {allocated}, as allocated", devices)
    pod.delete()
    pod.wait_until_gone()
    prepared = driver.prepared_claims()
    assert prepared == [], expected("no claim to be prepared", prepared)
    pod.claims()[0].wait_until_gone()
