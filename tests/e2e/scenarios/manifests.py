"""For test_manifests.py: a user's checks that apply manifests."""

import json

from dra_conformance import Feature, Gap, Needs, check, hold, passing_of, wait_for
from dra_conformance.kube import kinds

WHOLE_CLUSTER = Needs(cluster_wide=True, features=(Feature.TAINT_RULES,))
WORLD = """
kind: Pod
apiVersion: v1
metadata: {name: holder, namespace: world, finalizers: [example.com/never]}
spec:
  nodeName: no-kubelet
  containers: [{name: ctr, image: "ubuntu:24.04"}]
  resourceClaims: [{name: gpu, resourceClaimName: held}]
status: {phase: Running}
---
kind: Namespace
apiVersion: v1
metadata: {name: world, labels: {team: a}}
---
kind: List
apiVersion: v1
items:
  - kind: Node
    apiVersion: v1
    metadata: {name: no-kubelet, finalizers: [example.com/never]}
    status: {capacity: {cpu: 4, pods: 10}}
  - kind: DeviceClass
    apiVersion: resource.k8s.io/v1
    metadata: {name: gpu.example.com, finalizers: [example.com/never]}
    spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}
  - kind: ResourceSlice
    apiVersion: resource.k8s.io/v1
    metadata: {generateName: gpus-}
    spec:
      driver: gpu.example.com
      nodeName: no-kubelet
      pool: {name: pool, generation: 1, resourceSliceCount: 1}
      devices: [{name: gpu-0}, {name: gpu-1}]
  - kind: DeviceTaintRule
    apiVersion: resource.k8s.io/v1
    metadata: {name: elsewhere}
    spec: {deviceSelector: {driver: other.example.com}, taint: {key: broken, effect: NoSchedule}}
---
kind: ResourceClaim
apiVersion: resource.k8s.io/v1
metadata: {name: held, namespace: world, finalizers: [example.com/never]}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}
status:
  allocation: {devices: {results: [{request: gpu, driver: gpu.example.com, pool: pool, device: gpu-0}]}}
  reservedFor: [{resource: pods, name: holder, uid: of-another-cluster}]
---
kind: ResourceClaimTemplate
apiVersion: resource.k8s.io/v1
metadata: {name: one, namespace: second}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}}
---
kind: Deployment
apiVersion: apps/v1
metadata: {name: two, namespace: second}
spec:
  replicas: 2
  selector: {matchLabels: {app: two}}
  template:
    metadata: {labels: {app: two}, finalizers: [example.com/never]}
    spec:
      containers: [{name: ctr, image: "ubuntu:24.04"}]
      resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]
"""
ON_A_REAL_NODE = """
    apiVersion: resource.k8s.io/v1
    kind: ResourceClaimTemplate
    metadata: {name: one, namespace: gpu-test1}
    spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}}
    ---
    apiVersion: v1
    kind: Pod
    metadata: {generateName: user-, namespace: gpu-test1}
    spec:
      terminationGracePeriodSeconds: 600
      initContainers: [{name: first, image: "ubuntu:24.04"}]
      containers:
        - name: ctr
          image: ubuntu:24.04
          command: [/bin/bash, -c]
          args: [echo hello; sleep 9999]
          resources: {claims: [{name: gpu}]}
      resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]
"""
CUSTOM = """
kind: Widget
apiVersion: example.com/v1
metadata: {name: one, finalizers: [example.com/never]}
status: {ready: true}
---
kind: CustomResourceDefinition
apiVersion: apiextensions.k8s.io/v1
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""
BYSTANDER = {"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": "bystander"}, "spec": {}}


def world(workloads):
    applied = workloads.apply(WORLD)
    wait_for(
        "one pod of the Deployment to be placed, and one refused",
        lambda: sorted(str(pod.is_placed()) for pod in applied.pods_labelled("app=two")),
        lambda seen: seen == ["False", "True"],
    )
    return applied


@check("OWN-1", "The scheduler decides on a manifest's Node, around its allocated claim", needs=WHOLE_CLUSTER)
def test_world(cluster, workloads):
    applied = world(workloads)

    placed = next(pod for pod in applied.pods_labelled("app=two") if pod.is_placed())
    assert (placed.node_name(), placed.allocated_device().name) == ("no-kubelet", "gpu-1")
    assert applied.pod().namespace == workloads.namespace != placed.namespace
    assert cluster.api.get(kinds.NAMESPACE, workloads.namespace)["metadata"]["labels"]["team"] == "a"
    assert applied.pod().phase() == "Running"
    assert [user["uid"] for user in applied.claim().object()["status"]["reservedFor"]] == [applied.pod().uid]

    applied.get("ResourceSlice", "gpus-").patch({"spec": {"devices": [{"name": f"gpu-{n}"} for n in range(3)]}})
    wait_for("both pods to be placed", lambda: all(pod.is_placed() for pod in applied.pods_labelled("app=two")))
    applied.get("Node").patch({"status": {"allocatable": {"cpu": "3"}}})
    assert applied.get("Node").wait_for("status", "allocatable", "cpu") == "3"
    applied.get("DeviceTaintRule").delete()
    applied.get("DeviceTaintRule").wait_until_gone()


@check("OWN-2", "A check that fails leaves its names free", needs=WHOLE_CLUSTER)
def test_failure(workloads):
    world(workloads).get("Node").wait_for("status", "allocatable", "gpus", before=passing_of(0))


@check("OWN-3", "A report's pod runs with the fake driver, also as kubectl has printed it")
def test_real_node(cluster, driver, workloads):
    pod = workloads.apply(ON_A_REAL_NODE, replace={"gpu.example.com": driver.name}).pod("user-")
    pod.wait_until_running()
    pod.wait_for_log("hello")
    devices = driver.devices_seen_by(pod)
    printed = json.dumps({"apiVersion": "v1", "kind": "List", "items": [pod.object(), pod.claims()[0].object()]})
    workloads.clear()

    again = workloads.apply(printed)

    again.pod().wait_until_running()
    assert driver.devices_seen_by(again.pod()) == devices != []
    assert workloads.claim_names() == [again.claim().name]
    assert again.get("ResourceClaim").field("metadata", "ownerReferences", 0, "uid") == again.pod().uid != pod.uid


@check("OWN-4", "A custom resource comes with its definition", needs=WHOLE_CLUSTER)
def test_custom(workloads):
    assert workloads.apply(CUSTOM).get("Widget").field("status", "ready") is True


@check("OWN-5", "A name that is taken", needs=WHOLE_CLUSTER)
def test_taken(workloads):
    workloads.apply(BYSTANDER | {"spec": {"extendedResourceName": "example.com/gpu"}})


@check("OWN-6", "A cluster-wide object that the check has not declared")
def test_undeclared(workloads):
    workloads.apply(WORLD)


@check("OWN-7", "A gap of its own", wants=Gap("Names are strict", "https://github.com/example/project/issues/1"))
def test_own_gap(workloads, gap):
    refusal = workloads.refusal_of({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "A"}})
    assert workloads.refusal_of({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}) is None
    with gap:
        assert refusal is None


@check("OWN-8", "A Node with no kubelet outlasts the node controller's patience", needs=WHOLE_CLUSTER, takes=70)
def test_heartbeats(workloads):
    node = workloads.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "no-kubelet"}}).get("Node")

    hold("no taints", lambda: node.field("spec", "taints"), lambda taints: not taints, until=passing_of(65))
