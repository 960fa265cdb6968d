"""A driver that the run installs as pods, from manifests."""

import copy
import secrets
from collections.abc import Callable
from functools import partial

from dra_conformance.driver.launch import binary_images, manifests, patches, routing, stand_ins, token_volumes, webhooks
from dra_conformance.driver.launch.controllers import WorkloadController
from dra_conformance.driver.launch.driver_controller import DriverController
from dra_conformance.driver.launch.ending import Ending, SeenInPod
from dra_conformance.driver.launch.objects import InstalledObjects
from dra_conformance.driver.launch.pods import InstalledLauncher
from dra_conformance.driver.launch.supplies import Supplies
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import Launch
from dra_conformance.errors import UsageError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for
from dra_conformance.workloads import pod_templates
from dra_conformance.workloads.pod_templates import CONTROLLERS, ON_NODE, WORKLOADS, container_statuses, is_a
from node_agent.protocol import ApiRoute, Registration

HOOK = "helm.sh/hook"
DRIVER_POD_LABEL = "dra-conformance.test/driver-of-run"
WORKLOAD = "dra-conformance.test/workload"
# It differs with each version that is launched, so that pods are replaced even if their image's name stays.
_LAUNCH = "dra-conformance.test/launch"


class ManifestLauncher(InstalledLauncher):
    def __init__(self, client: NodeClient, launch: Launch, installed: InstalledObjects) -> None:
        super().__init__(client)
        self.launch, self.objects = launch, installed
        self.supplies = Supplies(client, launch, installed)
        self._launch_id = secrets.token_hex(4)
        # Each workload as it was before it was first taken down, and the names of those that are down now.
        self._originals: dict[str, Object] = {}
        self._down: list[str] = []

    def provide_first(self) -> None:
        self.supplies.provide_first()

    def install(self) -> None:
        if self._down:
            self.objects.apply([self._routed(self._originals[name]) for name in self._down], self.launch.namespace)
            self._down = []
            return
        # Those of the version before. They cannot be changed.
        self._take_down(self.objects.present(kinds.JOB, kinds.POD))
        self.make_objects()

    def make_objects(self) -> None:
        bodies = manifests.of_driver(self.client.loaded, self.launch.manifests or [])
        bodies = patches.applied(self.client.loaded, self.launch, bodies)
        self.objects.apply(self.fitted(bodies), self.launch.namespace)

    def fitted(self, bodies: list[Object]) -> list[Object]:
        """The objects, with their images on the nodes and their pods marked."""
        bodies = self.supplies.provide_for(bodies)
        for body in bodies:
            if template := pod_templates.template_of(body):
                labels = self.client.labels | {DRIVER_POD_LABEL: self.client.run_id}
                pod_templates.add_metadata(template, "labels", labels)
                notes = {WORKLOAD: _name_of(body), _LAUNCH: self._launch_id}
                pod_templates.add_metadata(template, "annotations", notes)
                if is_a(body, kinds.DAEMON_SET):
                    pod_templates.keep_to_node(template["spec"], self.client.node.name)
                is_plugin = is_a(body, kinds.DAEMON_SET) or pod_templates.mounts_plugins_registry(template["spec"])
                if is_plugin and self.client.profile.stand_ins:
                    stand_ins.hold_back_until_ready(template["spec"])
                # Only the checks that ask for one judge tokens. All others get the pods as they are shipped.
                if self.client.cluster.needs.new_cluster:
                    accounts = [*bodies, *self.objects.present(kinds.SERVICE_ACCOUNT)]
                    token_volumes.separate(body, accounts, self.launch.namespace)
        return bodies

    def uninstall(self, *, for_good: bool) -> None:
        if for_good:
            # Before their pods go: a webhook that nothing serves would refuse everybody's requests.
            self.objects.remove(lambda entry: entry.kind in webhooks.CONFIGURATIONS)
            self.objects.remove(lambda entry: entry.kind in WORKLOADS)
            self._wait_until_gone(lambda _: True)
        else:
            self._pause(*ON_NODE, *CONTROLLERS)

    def reroute(self, route: ApiRoute | None) -> None:
        # Not its controllers, whose requests would be taken for the node plugin's.
        self._pause(*ON_NODE)
        self.api_route = route
        self.install()

    def watch_set_up(self) -> None:
        self.supplies.set_up.watch_node_plugin()
        self._refuse_unfit_bases()

    def wait_until_ready(self) -> None:
        self.supplies.wait_for_webhooks()

    def unmet_set_up(self) -> str | None:
        try:
            self._refuse_unfit_bases()
            return next(filter(None, map(self.supplies.set_up.obstacle, self.objects.present(*CONTROLLERS))), None)
        except UsageError as error:
            return str(error)

    def controllers(self) -> list[DriverController]:
        def pods_of(workload: Object) -> list[Object]:
            return [pod for pod in self._pods() if _annotations(pod).get(WORKLOAD) == _name_of(workload)]

        return [
            WorkloadController(self.client, self.objects, workload, partial(pods_of, workload))
            for workload in self.objects.present(*CONTROLLERS)
            if workload["spec"]["replicas"] and HOOK not in _annotations(workload)
            if _LAUNCH in _annotations(template := workload["spec"]["template"])
            if not pod_templates.mounts_plugins_registry(template["spec"])
        ]

    def exit_report(self) -> Ending | None:
        for _, container in self._restarting():
            if container["state"].get("waiting", {}).get("reason") == "CrashLoopBackOff":
                return SeenInPod(f"keeps exiting, in container {container['name']}")
        return None

    def revive(self, last: Registration | None) -> None:
        # A later pod may never have registered. What made it exit may be mended, and its back-off would go on.
        for pod, _ in self._restarting():
            if pod["metadata"].get("ownerReferences"):
                self.client.api.delete(kinds.POD, pod["metadata"]["name"], pod["metadata"]["namespace"])
        super().revive(last)

    def _restarting(self) -> list[tuple[Object, Object]]:
        """The containers on the node that have exited again and again, each with its pod."""
        return [
            (pod, container)
            for pod in self._pods()
            if _is_on_node(pod) and not pod["metadata"].get("deletionTimestamp")
            for container in container_statuses(pod)
            if container["restartCount"] > 1 and not container.get("ready")
        ]

    def _refuse_unfit_bases(self) -> None:
        for pod in self._pods() if self.launch.base_images else ():
            binary_images.refuse_unfit_base(self.client.api, self.launch, pod)

    def _pods(self) -> list[Object]:
        """The node plugin's come last, since a message shows the end of their output."""
        return sorted(
            self.client.api.all(kinds.POD, labels=f"{DRIVER_POD_LABEL}={self.client.run_id}"), key=_is_on_node
        )

    def _pause(self, *of_kinds: Kind) -> None:
        """Webhooks go on being served, or no claim could be made meanwhile."""
        configurations = self.objects.present(*webhooks.CONFIGURATIONS)
        paused = [
            workload
            for workload in self.objects.present(*of_kinds)
            if HOOK not in _annotations(workload)
            and not (is_a(workload, *CONTROLLERS) and webhooks.is_served_by(self.client.api, configurations, workload))
        ]
        for workload in self._take_down(paused):
            metadata = {key: workload["metadata"].get(key) for key in ("name", "namespace", "labels", "annotations")}
            original = {key: workload[key] for key in ("apiVersion", "kind", "spec")} | {"metadata": metadata}
            self._originals.setdefault(_name_of(workload), original)
            self._down.append(_name_of(workload))

    def _take_down(self, workloads: list[Object]) -> list[Object]:
        """Returns those that it took down: all but those of `before`."""
        chosen = [one for one in workloads if _LAUNCH in _annotations(pod_templates.template_of(one) or one)]
        names = set(map(_name_of, chosen))
        self.objects.remove(lambda entry: f"{entry.kind.name}/{entry.name}" in names)
        self._wait_until_gone(lambda pod: _annotations(pod).get(WORKLOAD) in names)
        return chosen

    def _wait_until_gone(self, is_chosen: Callable[[Object], bool]) -> None:
        with harness_duty():
            wait_for(
                "the driver's pods to go",
                lambda: list(filter(is_chosen, self._pods())),
                lambda pods: not pods,
                Deadline.CLUSTER_START,
                describe=lambda pods: "\n  ".join(map(objects.describe_pod, pods)),
            )

    def _routed(self, original: Object) -> Object:
        body = copy.deepcopy(original)
        if self.api_route and is_a(body, *ON_NODE) and (template := pod_templates.template_of(body)):
            routing.route_through(self.api_route, template)
        return body

    def is_outdated(self, pod: Object) -> bool:
        return _is_on_node(pod) and _annotations(pod)[_LAUNCH] != self._launch_id


def _name_of(body: Object) -> str:
    return f"{body['kind']}/{body['metadata'].get('name')}"


def _annotations(body: Object) -> dict[str, str]:
    return body["metadata"].get("annotations") or {}


def _is_on_node(pod: Object) -> bool:
    owner = _annotations(pod).get(WORKLOAD, "").partition("/")[0]
    return (
        owner in (kind.name for kind in ON_NODE) and HOOK not in _annotations(pod)
    ) or pod_templates.mounts_plugins_registry(pod["spec"])
