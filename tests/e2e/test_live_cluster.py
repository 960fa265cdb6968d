"""`audit` and `reap` on one real cluster, which the fake driver puts into each state. Both have only their roles."""

import json
import os
import time
import uuid
from contextlib import closing, contextmanager

import pytest
import yaml
from support.cli import Cli
from support.shared_cluster import kubeconfig_for

from dra_conformance.audit.facts import rejected_at
from dra_conformance.catalogue.needs import Needs
from dra_conformance.cluster import backends
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.kube import kinds
from dra_conformance.options.table import TIMEOUT_SCALE_VARIABLE, ClusterOptions
from dra_conformance.plugin.context import CheckContext
from dra_conformance.waiting.deadlines import Deadline, set_timeout_scale
from dra_conformance.waiting.waits import wait_for
from tools.checkout import CHECKOUT

NEEDS = Needs(reboots=True)
TWO_NODES = Needs(nodes=2, reboots=True)
REJECTED = "UnexpectedAdmissionError"


def is_repeated_failure(event):
    return event["reason"] == "FailedPrepareDynamicResources" and event["count"] > 2


class Live:
    def __init__(self, cluster, cli):
        self.cluster, self.cli = cluster, cli
        for role in yaml.safe_load_all((CHECKOUT / "clusters/live/rbac.yaml").read_text()):
            cluster.api.create(kinds.CLUSTER_ROLE, role)
        self.auditor, _ = kubeconfig_for(cluster.api, cluster.folder, "auditor", ["dra-conformance-audit"])
        self.reaper, _ = kubeconfig_for(cluster.api, cluster.folder, "reaper", ["dra-conformance-reap"])

    def audit(self, code, *options):
        """The details of each finding, by kind and by the subject's last name."""
        finished = self.cli(
            "audit", f"--kubeconfig={self.auditor}", "--json", "--older-than=0", "--settle=1s", *options
        )
        findings = json.loads(finished.expect(code).stdout)["findings"]
        return {(found["kind"], found["subject"].rpartition("/")[2]): found["details"] for found in findings}

    def administrator_as(self, account):
        """The option for a kubeconfig that impersonates this service account."""
        config = json.loads(self.cluster.folder.kubeconfig.read_text())
        config["users"][0]["user"]["as"] = f"system:serviceaccount:default:{account}"
        file = self.cli.folder / f"as-{account}.kubeconfig"
        file.write_text(json.dumps(config))
        return f"--kubeconfig={file}"

    def reap(self, *options):
        return self.cli("reap", f"--kubeconfig={self.reaper}", *options)


@contextmanager
def live_cluster(path, needs):
    set_timeout_scale(float(os.environ.get(TIMEOUT_SCALE_VARIABLE, 1)))
    backend = backends.choose(ClusterOptions("native", sudo=os.geteuid() != 0), "live")
    folder = ClusterFolder(path / "cluster")
    folder.create(backend.name)
    handle = backends.start(backend, folder, needs.settings)
    try:
        with closing(backends.attach(handle, needs)) as cluster, closing(Cli(path, path / "state")) as cli:
            yield Live(cluster, cli)
    finally:
        backends.stop(folder)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with live_cluster(tmp_path_factory.mktemp("live"), NEEDS) as started:
        yield started


@pytest.fixture
def context(live):
    with closing(CheckContext(live.cluster, "live", "live", lasting=False)) as opened:
        opened.workloads.open()
        yield opened
        opened.clear()


def test_a_healthy_cluster_with_a_past_has_nothing_to_find(live, context):
    workloads, driver, cpus = context.workloads, context.drivers.start(5), context.drivers.start_consumable()
    recovering, omitted = driver.claim(device="dev-0"), driver.claim(device="dev-1")
    driver.fail_prepare("firmware busy", claim=recovering, times=2)
    driver.inject("omit-claim", claim=omitted, times=2)
    driver.set_health("Unhealthy", "dev-4")
    driver.taint("NoSchedule", "dev-4")
    everything = workloads.unrequested("cpu", at_least=1)
    running = [
        workloads.pod(claim=recovering),
        workloads.pod(claim=cpus.claim(capacity={"cpu": 1}), requests={"cpu": 1}),
        workloads.pod(requests={"cpu": everything - 1}),
    ]
    # Where devices-doubled-by-retry is open, this one runs and its status stays Pending.
    frozen = workloads.pod(claims=[driver.claim(device="dev-2"), omitted])
    crashed = workloads.pod(claim=driver.claim(device="dev-3"), script="exit 1")
    for pod in running:
        pod.wait_until_running()
    frozen.wait_for_event("Started")
    crashed.wait_until_failed()
    crashed.claims()[0].wait_until_released()
    assert [call.ok for call in driver.prepare_calls(frozen)] == [False, False, True]
    assert workloads.booking("cpu").excess == 1

    assert live.audit(0) == {}
    assert "No rejected pod" in live.reap("--grace=0", "--delete", "--save-to=nothing").expect(0).stdout
    assert not crashed.is_being_deleted()


def test_each_fault_of_a_driver_is_found(live, context):
    workloads, driver = context.workloads, context.drivers.start(5)
    cpus, memory = context.drivers.start_consumable("cpu"), context.drivers.start_consumable("memory")
    broken, held = driver.claim(device="dev-0"), driver.claim(device="dev-1")
    driver.fail_prepare("firmware \x1b[2Jbusy", claim=broken)
    driver.fail_unprepare("cannot reset", claim=held)
    forgotten = driver.allocated_claim(device="dev-2")
    everything = workloads.unrequested("cpu", at_least=1)
    stuck, leaving = workloads.pod(claim=broken), workloads.pod(claim=held)
    sick = workloads.pod(claims=[driver.claim(device="dev-3"), driver.claim(device="dev-4")])
    booked = [workloads.pod(requests={"cpu": everything}), workloads.pod(claim=cpus.claim(capacity={"cpu": 1}))]
    for pod in (leaving, sick, *booked):
        pod.wait_until_running()
    leaving.delete()
    driver.set_health("Unhealthy", "dev-3", "dev-4")
    driver.admin_taint("NoSchedule", "dev-4")
    sick.wait_for_health("dev-4", "Unhealthy")
    wait_for("unprepare to be retried", driver.retries(leaving, 3, "unprepare").fired)
    node = live.cluster.nodes[0].name

    findings = live.audit(1)

    assert "firmware \x1b[2Jbusy" in findings.pop(("stuck-prepare", stuck.name))["message"]
    assert findings.pop(("overbooked-node", node))["excess"] == 1
    assert findings.pop(("stuck-terminating", leaving.name))["drivers"] == [driver.name]
    users, pool = [f"{sick.namespace}/{sick.name}"], f"{driver.name}/{node}"
    assert findings == {
        ("unhealthy-device", "dev-3"): {"inUseBy": users, "allocatable": True},
        ("unhealthy-device", "dev-4"): {"inUseBy": users, "allocatable": False},
        ("leaked-claim", held.name): {"devices": [f"{pool}/dev-1"], "reservedFor": [leaving.name]},
        ("leaked-claim", forgotten.name): {"devices": [f"{pool}/dev-2"], "reservedFor": []},
    }

    booked[1].delete()
    rest = workloads.pod(requests={"memory": workloads.unrequested("memory", at_least=1 << 28)})
    workloads.running_pod(claim=memory.claim(capacity={"memory": 1 << 28}))
    rest.wait_until_running()
    booked[1].wait_until_gone()

    overbooked = live.audit(1)["overbooked-node", node]
    assert (overbooked["resource"], overbooked["excess"]) == ("memory", 1 << 28)


def test_what_a_reboot_leaves_is_found_and_reaped(live, context):
    plugin = context.drivers.start_device_plugin()
    pod, crashed = context.workloads.pod(limits=plugin.one_device), context.workloads.pod(script="exit 1")
    without_driver = context.workloads.running_pod(claim=context.drivers.start().claim())
    pod.wait_until_running()
    crashed.wait_until_failed()
    rebooted = int(time.time())
    live.cluster.nodes[0].reboot()
    pod.wait_until_failed(REJECTED)
    assert rejected_at(pod.object()) >= rebooted
    wait_for("a retry of prepare", without_driver.events, lambda events: any(map(is_repeated_failure, events)))
    for_real = ("--delete", "--save-to=saved")

    assert list(live.audit(1)) == [("stuck-prepare", without_driver.name), ("rejected-pod", pod.name)]
    assert f"Would delete {pod.namespace}/{pod.name}" in live.reap("--grace=0").expect(0).stdout
    live.reap(*for_real).expect(0)
    live.reap("--grace=0", "--namespace=default", *for_real).expect(0)
    live.cli("reap", f"--kubeconfig={live.auditor}", "--grace=0", *for_real).expect_error(3, "could not be deleted")
    as_auditor, as_reaper = live.administrator_as("auditor"), live.administrator_as("reaper")
    refused = live.cli("reap", as_auditor, "--grace=0", *for_real).expect(3)
    assert 'User "system:serviceaccount:default:auditor" cannot delete' in refused.stdout
    live.cli("audit", as_reaper).expect_error(3, "no permission to list events")
    assert pod.name in live.cli("audit", as_auditor, "--older-than=0", "--settle=0").expect(1).stdout
    assert not pod.is_being_deleted()
    status = pod.status()

    live.cli("reap", as_reaper, "--grace=0", *for_real).expect(0)

    assert pod.object() is None
    assert not crashed.is_being_deleted()
    assert [json.loads(copy.read_text())["status"] for copy in (live.cli.folder / "saved").iterdir()] == [status]


def test_a_missing_permission_is_no_clean_bill(live):
    live.cli("audit", f"--kubeconfig={live.reaper}").expect_error(3, "no permission to list events", "devicetaintrules")


def test_what_is_allocated_twice_is_found_and_what_is_shared_is_not(live, context):
    workloads, node = context.workloads, live.cluster.nodes[0].name
    plain, card = context.drivers.start(), context.drivers.start_with_partitions(shareable=True)
    first = plain.claim(device="dev-0")
    shares = [card.claim(device=device, capacity={"slots": 1}) for device in ("left", "right")]
    for claim in (first, *shares):
        workloads.running_pod(claim=claim)

    def allocated_share(device):
        claim = card.claim(device=device, capacity={"slots": 1})
        result = {"request": "device", "driver": card.name, "pool": node, "device": device}
        claim.allocate([result | {"shareID": str(uuid.uuid4()), "consumedCapacity": {"slots": "1"}}], node)
        workloads.gated_pod(claim=claim)
        return claim

    shares.append(allocated_share("left"))
    assert live.audit(0) == {}

    second, third_share, whole = (
        plain.allocated_claim(device="dev-0"),
        allocated_share("left"),
        allocated_share("whole"),
    )
    workloads.gated_pod(claim=second)

    def over(claims, allocated, available):
        names = sorted(f"{claim.namespace}/{claim.name}" for claim in claims)
        return {"claims": names, "allocated": allocated, "available": available}

    on_left = [shares[0], shares[2], third_share]
    assert live.audit(1) == {
        ("double-allocation", "dev-0"): over([first, second], 2, 1),
        ("double-allocation", "slots"): over(on_left, 3, 2),
        ("double-allocation", "left"): over([*on_left, whole], 2, 1),
        ("double-allocation", "right"): over([shares[1], whole], 2, 1),
    }


def test_an_empty_pool_and_an_incomplete_one_are_found(live, context):
    driver, node = context.drivers.start(), live.cluster.nodes[0].name
    pool = {"name": "half", "generation": 1, "resourceSliceCount": 2}
    spec = {"driver": "half.test", "pool": pool, "nodeName": node}
    context.workloads.create(kinds.SLICE, spec=spec | {"devices": [{"name": "one"}]})
    driver.publish_only()

    findings = live.audit(1)

    assert findings.pop(("empty-pool", node))["slices"] == 1
    assert findings == {("incomplete-pool", "half"): {"generation": 1, "slices": 1, "resourceSliceCount": [2]}}

    context.workloads.create(kinds.SLICE, spec=spec | {"devices": []})
    driver.publish_only("dev-0")

    assert live.audit(0) == {}


def test_a_node_without_its_driver_and_the_claims_of_a_lost_node_are_found(tmp_path):
    with (
        live_cluster(tmp_path, TWO_NODES) as live,
        closing(CheckContext(live.cluster, "live", "live", lasting=False)) as context,
    ):
        context.workloads.open()
        sound, failing = context.drivers.start_on_every_node()
        claim = failing.claim()
        pod = context.workloads.running_pod(claim=claim, node=failing.node)
        assert live.audit(0) == {}

        failing.stop()
        failing.wait_until_slices_wiped(Deadline.KUBELET_GRACE)

        assert live.audit(1) == {("missing-slices", failing.node.name): {"driver": sound.name, "peers": 1}}

        failing.node.power_off()
        failing.node.wait_until_lost()

        [(subject, details)] = live.audit(1).items()
        assert (subject, details["reservedFor"]) == (("claim-on-lost-node", claim.name), [pod.name])
        failing.node.power_on()
