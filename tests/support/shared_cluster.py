"""A native cluster that stands for somebody else's: a stock kubelet, and a bystander with a claim of its own."""

import json
import os
from contextlib import closing, contextmanager

import yaml

from dra_conformance.catalogue.needs import Feature, Needs
from dra_conformance.cluster import agent_image, backends
from dra_conformance.cluster.agent_pod import CONTAINER, AgentPods
from dra_conformance.cluster.existing.permissions import ROLES_FILE
from dra_conformance.cluster.state import ClusterFolder
from dra_conformance.fakes.launcher import Drivers
from dra_conformance.kube import kinds
from dra_conformance.options.table import ClusterOptions
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from dra_conformance.workloads.namespace import Workloads

_WATCHED = (kinds.NAMESPACE, kinds.POD, kinds.CLAIM, kinds.SLICE, kinds.DEVICE_CLASS, kinds.DEPLOYMENT)


@contextmanager
def shared_cluster(path, kubelet_root=None, nodes_with_image=1):
    """Two nodes, of which by default only node-1 has the agent's image."""
    backend = backends.choose(ClusterOptions("native", sudo=os.geteuid() != 0, kubelet_root_dir=kubelet_root), "shared")
    folder = ClusterFolder(path / "shared")
    folder.create(backend.name)
    handle = backends.start(backend, folder, Needs(nodes=2, stock_sync=True).settings)
    try:
        with closing(backends.attach(handle, Needs(nodes=nodes_with_image))) as cluster:
            yield SharedCluster(cluster)
    finally:
        backends.stop(folder)


class SharedCluster:
    def __init__(self, cluster):
        self.api, self._folder = cluster.api, cluster.folder
        self.load_image, root = cluster.load_image, cluster.handle.kubelet_root
        self._node_folders = ("/var/lib/dra-conformance", f"{root}/plugins", f"{root}/plugins_registry", "/run/cdi")
        self._rules = kinds.taint_rule_kind(cluster.handle.features[Feature.TAINT_RULES])
        cluster.load_image(agent_image.archive())
        # A window on the node's files. It carries a run's label, but is not the existing backend's.
        self._observer = AgentPods(self.api, "observer")
        self._observer.deploy(["node-1"], agent_image.name(), cluster.handle.kubernetes, kubelet_root=root)

        workloads = Workloads(cluster, "bystander", "")
        workloads.labels = {}
        workloads.open()
        self._driver = Drivers(workloads).start()
        self._pod = workloads.running_pod(claim=self._driver.claim())

        self.tokens = []
        roles = [self.api.create(kinds.CLUSTER_ROLE, role) for role in yaml.safe_load_all(ROLES_FILE.read_text())]
        names = [role["metadata"]["name"] for role in roles]
        self.tester = self._kubeconfig("tester", names)
        self.tester_without_discovery = self._kubeconfig("blinkered", names[:1])
        self.stranger = self._kubeconfig("stranger", [])
        self._observer.wait_until_running(["node-1"])
        self._at_first = self._state()

    def expect_as_at_first(self):
        def changes():
            return self._state() ^ self._at_first

        wait_for("the cluster to be as it was", changes, lambda changed: not changed, Deadline.POD_END)
        assert self._pod.env()["FAKE_DEVICE"] == self._pod.allocated_device().name
        assert [call.ok for call in self._driver.prepare_calls(self._pod)] == [True]
        assert self._driver.unprepare_calls(self._pod) == []

    def node_files(self):
        command = ["find", *(f"/proc/1/root{folder}" for folder in self._node_folders), "!", "-name", "*.draft"]
        return self.api.exec(self._observer.namespace, self._observer.pod_name("node-1"), CONTAINER, command)[1].split()

    def on_node(self, script):
        """The output of a script that runs in node-1's own file system, and must succeed."""
        command = ["nsenter", "-t", "1", "-m", "--", "/bin/sh", "-ec", script]
        code, output = self.api.exec(self._observer.namespace, self._observer.pod_name("node-1"), CONTAINER, command)
        assert code == 0, output
        return output

    def _state(self):
        """Any write to an object changes its resourceVersion."""
        state = set(self.node_files())
        for kind in (*_WATCHED, self._rules, kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING):
            for item in self.api.each(kind):
                # The status of a pod that has just started may still be settling.
                version = item["metadata"]["generation" if kind == kinds.POD else "resourceVersion"]
                marks = [item["metadata"].get(part) for part in ("uid", "labels", "annotations", "deletionTimestamp")]
                containers = [
                    status["containerID"]
                    for status in item.get("status", {}).get("containerStatuses", [])
                    if "containerID" in status
                ]
                state.add(repr((kind.name, item["metadata"]["name"], version, marks, containers)))
        return state | {repr((node["metadata"]["labels"], node["spec"])) for node in self.api.each(kinds.NODE)}

    def _kubeconfig(self, user, roles):
        file, token = kubeconfig_for(self.api, self._folder, user, roles)
        self.tokens.append(token)
        return file


def kubeconfig_for(api, folder, user, roles):
    """The kubeconfig and the token of a new service account that has these cluster roles."""
    api.create(kinds.SERVICE_ACCOUNT, kinds.SERVICE_ACCOUNT.new(user, "default"))
    for role in roles:
        binding = kinds.CLUSTER_ROLE_BINDING.new(
            f"{user}-{role}",
            roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            subjects=[{"kind": "ServiceAccount", "name": user, "namespace": "default"}],
        )
        api.create(kinds.CLUSTER_ROLE_BINDING, binding)
    path = f"{kinds.SERVICE_ACCOUNT.path('default', user)}/token"
    token = api.request("POST", path, {"spec": {}})["status"]["token"]
    config = json.loads(folder.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token}
    file = folder.path / f"{user}.kubeconfig"
    file.write_text(json.dumps(config))
    return file, token
