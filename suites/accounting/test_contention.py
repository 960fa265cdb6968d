"""What the scheduler does when it cannot simply hand out a free device."""

from dra_conformance import Drivers, FakeDriver, Feature, KnownGap, Needs, Workloads, check, expected, wait_for

_UPSTREAM = "https://github.com/kubernetes/kubernetes"
GANG = 8


@check(
    "ACCT-021",
    "A search for devices that times out is a SchedulerError, and does not make the pod Unschedulable",
    source=f"{_UPSTREAM}/pull/137607",
    # Each search stops the scheduler for 10 s.
    needs=Needs(outages=True),
    wants="time-out-is-unschedulable",
    slow=True,
    takes=20,
)
def test_filter_time_out(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    driver = drivers.start(devices=24)

    def claim_for(*counts: int) -> dict[str, object]:
        exactly = [{"deviceClassName": driver.name, "count": count} for count in counts]
        return {"devices": {"requests": [{"name": f"r-{n}", "exactly": one} for n, one in enumerate(exactly)]}}

    workloads.running_pod(claim=workloads.claim(claim_for(12, 12)))
    workloads.clear()

    pod = workloads.pod(claim=workloads.claim(claim_for(12, 13)))

    attempt = wait_for(
        f"the search for the devices of {pod} to time out",
        lambda: pod.condition("PodScheduled"),
        lambda condition: "timed out" in condition.get("message", ""),
    )
    with gap:
        assert attempt["reason"] == "SchedulerError", expected(
            "PodScheduled to have the reason SchedulerError", f"{attempt['reason']}: {attempt['message']}"
        )


PREEMPTION = """
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
---
apiVersion: v1
kind: Pod
metadata: {name: in-the-way, labels: {role: in-the-way}}
spec: {containers: [{name: main}]}
"""
WANTS_THE_DEVICE = """
apiVersion: v1
kind: Pod
metadata: {name: wants-the-device}
spec:
  priorityClassName: urgent
  containers: [{name: main, resources: {claims: [{name: device}]}}]
  resourceClaims: [{name: device, resourceClaimTemplateName: TEMPLATE}]
"""
WANTS_THE_NODE = """
apiVersion: v1
kind: Pod
metadata: {name: wants-the-node}
spec:
  priorityClassName: urgent
  containers: [{name: main}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {labelSelector: {matchLabels: {role: in-the-way}}, topologyKey: kubernetes.io/hostname}
"""


@check(
    "ACCT-022",
    "A pod of higher priority preempts the pod that holds the only device",
    source=f"{_UPSTREAM}/pull/139266",
    needs=Needs(cluster_wide=True),
    wants="KEP-5690",
    takes=10,
)
def test_preemption(drivers: Drivers, workloads: Workloads, gap: KnownGap) -> None:
    driver = drivers.start(devices=1)
    holder = workloads.running_pod(claim=driver.template())
    in_the_way = workloads.apply(PREEMPTION).pod()
    in_the_way.wait_until_running()

    pod = workloads.apply(WANTS_THE_DEVICE, replace={"TEMPLATE": driver.template().name}).pod()

    pod.wait_for_scheduling_attempt()
    control = workloads.apply(WANTS_THE_NODE).pod()
    in_the_way.wait_until_being_deleted()
    with gap:
        holder.wait_until_being_deleted(before=control.start())
        pod.wait_until_running()


POD_GROUP = f"""
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata: {{name: gang}}
spec: {{schedulingPolicy: {{gang: {{minCount: {GANG}}}}}}}
"""
MEMBER = """
apiVersion: v1
kind: Pod
metadata: {name: member-NUMBER}
spec:
  schedulingGroup: {podGroupName: gang}
  containers: [{name: main, resources: {claims: [{name: device}]}}]
  resourceClaims: [{name: device, resourceClaimName: shared}]
"""


@check(
    "ACCT-023",
    "The pods of a gang that share a claim are bound, and none fails on the allocation that another has written",
    source=f"{_UPSTREAM}/issues/140053",
    needs=Needs(features=(Feature.GANG_SCHEDULING,)),
    wants="gang-conflicts-with-itself",
    takes=10,
)
def test_gang_shares_a_claim(driver: FakeDriver, workloads: Workloads, gap: KnownGap) -> None:
    workloads.require_room(pods=GANG + 2)
    workloads.apply(POD_GROUP)
    claim = driver.claim(name="shared")
    pods = [workloads.apply(MEMBER, replace={"NUMBER": str(number)}).pod() for number in range(1, GANG)]
    pods[0].stays_unbound(until=workloads.pod().start())

    pods.append(workloads.apply(MEMBER, replace={"NUMBER": str(GANG)}).pod())

    # After a conflict, the scheduler tries again. So the conflict's event is there before this one.
    wait_for(
        "each pod of the gang to have the event Scheduled",
        lambda: [pod for pod in pods if all(event["reason"] != "Scheduled" for event in pod.events())],
        lambda unbound: not unbound,
    )
    users = claim.reserved_for()
    assert len(users) == GANG, expected(f"{claim} to be reserved for {GANG} pods", users)
    said = (event.get("message", "") for pod in pods for event in pod.events())
    conflicts = [message for message in said if "allocated elsewhere" in message]
    with gap:
        assert not conflicts, expected("no pod to take its own gang's allocation for another's", conflicts)
