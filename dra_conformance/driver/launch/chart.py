"""A driver that the run installs with Helm."""

import json
from contextlib import suppress

from dra_conformance.driver.launch import helm, patches, subcharts
from dra_conformance.driver.launch.base import Launcher
from dra_conformance.driver.launch.objects import InstalledObject, InstalledObjects, in_order
from dra_conformance.driver.launch.packaged import HOOK, ManifestLauncher
from dra_conformance.driver.launch.pods import output_of
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.model import Helm, Launch
from dra_conformance.errors import DriverFault, UsageError
from dra_conformance.kube import kinds, objects
from dra_conformance.kube.kinds import Kind, Object
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import wait_for
from dra_conformance.workloads import pod_templates
from dra_conformance.workloads.pod_templates import is_a

_SECRET = Kind("v1", "Secret", "secrets")
_CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
_HOOK_LOG_LINES = 15


class ChartLauncher(ManifestLauncher):
    def __init__(self, client: NodeClient, launch: Launch, chart: Helm, installed: InstalledObjects) -> None:
        super().__init__(client, launch, installed)
        self._helm, self._namespace = chart, launch.namespace
        self._release = helm.HelmRelease(client.cluster.handle, chart.release, launch.namespace, self._watch_hooks)
        self._hook_output = ""

    def take_over_from(self, other: Launcher) -> None:
        """One release goes from version to version by `helm upgrade`, under the chart's own update strategy."""
        if not (isinstance(other, ChartLauncher) and other.release_name == self.release_name):
            super().take_over_from(other)
            return
        try:
            self.install()
        except helm.HelmError as error:
            # As its users would, when a selector has changed.
            if "field is immutable" not in (refusal := str(error)):
                raise
            self.objects.remove(lambda entry: entry.kind in pod_templates.CONTROLLERS and entry.name in refusal)
            super().take_over_from(other)
        self._wait_for_rollout()

    @property
    def release_name(self) -> str:
        return f"{self._namespace}/{self._helm.release}"

    def make_objects(self) -> None:
        loaded, api = self.client.loaded, self.client.api
        if not all(map(self.objects.is_ours, self._revisions())):
            raise UsageError(
                f"The cluster has a Helm release {self.release_name}, which this run did not install. "
                "Choose another `release` or `namespace`."
            )
        contents = [(file.name, file.read_bytes()) for file in map(loaded.path, self._helm.values_files)]
        contents.append(("values.json", json.dumps(self._helm.values, ensure_ascii=False).encode()))
        values = [(name, self.supplies.with_fake_image(content)) for name, content in contents]
        with (
            helm.local_chart(loaded, self._helm) as given,
            subcharts.completed(given, values, plain_http=self._helm.plain_http) as chart,
        ):
            defined = [
                InstalledObject(_CRD, one["metadata"]["name"], None) for one in helm.crds_of(chart) if is_a(one, _CRD)
            ]
            new_definitions = [entry for entry in defined if api.get(*entry) is None]
            try:
                self._release.install_or_upgrade(chart, values, self.client.labels, self._post_render)
            except helm.HelmError as error:
                raise helm.HelmError(f"{error}\n{self._output_of_failed_hooks()}".strip()) from None
            finally:
                self._adopt(new_definitions)

    def uninstall(self, *, for_good: bool) -> None:
        if for_good and any(map(self.objects.is_ours, self._revisions())):
            hooks = self._release.hooks()
            try:
                self._release.uninstall(with_hooks=True)
            except UsageError:
                # A hook that fails must not keep the driver in the cluster.
                with suppress(helm.HelmError):
                    self._release.uninstall(with_hooks=False)
            self._adopt_hooks(hooks)
        super().uninstall(for_good=for_good)

    def _post_render(self, rendered: list[Object]) -> list[Object]:
        bodies = in_order(self.fitted(self._patched(rendered)))
        # Helm would refuse a namespace that exists, as the release's own must.
        self.objects.apply([body for body in bodies if is_a(body, kinds.NAMESPACE)], "")
        self.objects.ensure_namespace(self._namespace)
        bodies = [body for body in bodies if not is_a(body, kinds.NAMESPACE)]
        unserved = {body["kind"] for body in bodies if not _is_hook(body) and self.objects.kind_of(body) is None}
        for body in bodies:
            if is_a(body, _CRD) and body["spec"]["names"]["kind"] in unserved:
                # Helm looks every kind up before it makes anything.
                self.objects.apply([body], "")
                wait_for(body["metadata"]["name"], lambda: self._are_served(bodies, body))  # noqa: B023
            if (kind := self.objects.kind_of(body)) and (found := self.objects.record(kind, body, self._namespace)):
                self._hand_over(InstalledObject(kind, found["metadata"]["name"], found["metadata"].get("namespace")))
        return bodies

    def _patched(self, rendered: list[Object]) -> list[Object]:
        # A chart may leave out of an upgrade what its patches matched in the install.
        must_match = self.launch is self.client.profile.previous or not self._revisions()
        try:
            return patches.applied(self.client.loaded, self.launch, rendered, must_match=must_match)
        except patches.MatchesNothing as error:
            raise UsageError(f"{error}\nHelm hides the files in crds/ from patches, and Helm 3 also hooks.") from None

    def _are_served(self, bodies: list[Object], definition: Object) -> bool:
        return all(self.objects.kind_of(body) for body in bodies if body["kind"] == definition["spec"]["names"]["kind"])

    def _hand_over(self, entry: InstalledObject) -> None:
        """To Helm, which changes only objects that are marked as its release's."""
        names = {"meta.helm.sh/release-name": self._helm.release, "meta.helm.sh/release-namespace": self._namespace}
        marks = {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": names}
        self.client.api.patch(*entry, {"metadata": marks})

    def _adopt(self, new_definitions: list[InstalledObject]) -> None:
        """What Helm makes without showing it to a post-renderer."""
        revisions = self._revisions()
        for entry in new_definitions:
            self.objects.adopt(entry)
        self._adopt_hooks(self._release.hooks() if revisions else [])
        for revision in revisions:
            marks: Object = {}
            self.objects.mark(marks)
            self.client.api.patch(_SECRET, revision["metadata"]["name"], self._namespace, marks)

    def _adopt_hooks(self, hooks: list[Object]) -> None:
        for body in hooks:
            if (kind := self.objects.kind_of(body)) and (name := body["metadata"].get("name")):
                entry = InstalledObject(kind, name, body["metadata"].get("namespace") or self._namespace)
                # Somebody else's object may have the name of a hook that has not run.
                if (found := self.client.api.get(*entry)) and _is_hook(found):
                    self.objects.adopt(entry)

    def _revisions(self) -> list[Object]:
        return self.client.api.all(_SECRET, self._namespace, labels=f"owner=helm,name={self._helm.release}")

    def _running_hooks(self) -> list[Object]:
        api = self.client.api
        found = (kind.new("") | one for kind in (kinds.JOB, kinds.POD) for one in api.all(kind, self._namespace))
        is_own_namespace = InstalledObject(kinds.NAMESPACE, self._namespace, None) in self.objects.entries()
        hooks = (one for one in found if _is_hook(one) and (is_own_namespace or self.objects.is_ours(one)))
        return [one for one in hooks if not one["status"].get("succeeded") and objects.phase(one) != "Succeeded"]

    def _watch_hooks(self) -> None:
        self.supplies.set_up.watch(self._running_hooks())
        # Helm may delete a hook as soon as it has failed.
        self._output_of_failed_hooks()

    def _output_of_failed_hooks(self) -> str:
        if pods := [pod for hook in self._running_hooks() for pod in self.supplies.set_up.pods_of(hook)]:
            self._hook_output = output_of(self.client.api, pods[-1:], _HOOK_LOG_LINES)
        return self._hook_output

    def _wait_for_rollout(self) -> None:
        for daemons in self.objects.present(kinds.DAEMON_SET):
            if daemons["spec"]["updateStrategy"]["type"] == "OnDelete":
                for pod in self._pods():
                    if self.is_outdated(pod) and daemons["metadata"]["name"] in _owners(pod):
                        self.client.api.delete(kinds.POD, pod["metadata"]["name"], pod["metadata"]["namespace"])

        def outdated() -> list[Object]:
            self.watch_set_up()
            if ended := self.exit_report():
                raise DriverFault(f"After helm upgrade, the driver {ended}.\n{self.output()[-2000:]}")
            return [pod for pod in self._pods() if self.is_outdated(pod) and not objects.has_ended(pod)]

        wait_for(
            "helm upgrade to replace the driver's pod",
            outdated,
            lambda pods: not pods,
            Deadline.CLUSTER_START,
            describe=lambda _: "\n  ".join(map(objects.describe_pod, self._pods())),
        )


def _is_hook(body: Object) -> bool:
    return HOOK in (body["metadata"].get("annotations") or {})


def _owners(pod: Object) -> list[str]:
    return [owner["name"] for owner in pod["metadata"].get("ownerReferences", [])]
