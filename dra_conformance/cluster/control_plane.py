"""Stopping and starting the components of a cluster's control plane."""

from contextlib import suppress
from typing import Literal

from dra_conformance.cluster.access import ClusterAccess
from dra_conformance.errors import HarnessError
from dra_conformance.waiting import journal
from dra_conformance.waiting.deadlines import Deadline
from dra_conformance.waiting.waits import harness_duty, wait_for

Component = Literal["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
API_SERVER: Component = "kube-apiserver"
# In the order in which they start.
COMPONENTS: tuple[Component, ...] = (API_SERVER, "kube-controller-manager", "kube-scheduler")


class ControlPlane:
    """A backend that can stop components has a subclass."""

    def __init__(self, cluster: ClusterAccess) -> None:
        self._cluster = cluster
        self._to_start: set[Component] = set()
        self._may_exit: set[Component] = set()
        self._runs_previous_minor = False

    def stop(self, component: Component) -> None:
        """It is killed, as in a crash."""
        self._cluster.require("outages")
        journal.note("faults", f"Stop {component}")
        self._to_start.add(component)
        self._stop(component)
        if component == API_SERVER:
            # Its clients back off for up to 30 s, which the next check would have to sit out.
            self._cluster.reusable = False
            with harness_duty():
                wait_for("the API server to stop answering", lambda: not self._is_ready())

    def start(self, component: Component, *, may_exit: bool = False) -> None:
        """With `may_exit`, its crash is the check's to judge, and does not end the cluster."""
        journal.note("faults", f"Start {component}")
        self._start(component, may_exit=may_exit, previous_minor=self._runs_previous_minor)
        self._to_start.discard(component)
        (self._may_exit.add if may_exit else self._may_exit.discard)(component)
        if component == API_SERVER:
            with harness_duty():
                wait_for("the API server to be back", self._is_ready, deadline=Deadline.CLUSTER_START)

    def restart(self, component: Component, *, may_exit: bool = False) -> None:
        self.stop(component)
        self.start(component, may_exit=may_exit)

    def has_exited(self, component: Component) -> bool:
        """Since it was started with `may_exit`."""
        raise HarnessError(f"The {self._cluster.handle.backend} backend cannot watch {component}.")

    def downgrade(self) -> None:
        """Run the minor version before the run's, on the same etcd."""
        self._change_version(previous_minor=True)

    def upgrade(self) -> None:
        """Run the run's own version again."""
        self._change_version(previous_minor=False)

    def minor_version(self) -> int:
        return int(self._cluster.api.request("GET", "/version")["gitVersion"].split(".")[1])

    def bring_within_reach(self) -> None:
        if API_SERVER in self._to_start:
            self._stop(API_SERVER)
            self.start(API_SERVER)

    def restore(self) -> None:
        if self._runs_previous_minor:
            self.upgrade()
        for component in COMPONENTS:
            if component in self._to_start:
                self._stop(component)
                self.start(component)

    def restart_those_that_may_exit(self) -> None:
        """Once the check's objects are gone, which could crash them again."""
        for component in list(self._may_exit):
            self.restart(component)

    def _change_version(self, *, previous_minor: bool) -> None:
        self._cluster.require("upgrades")
        self._cluster.reusable, self._runs_previous_minor = False, previous_minor
        self._to_start.update(COMPONENTS)
        for component in reversed(COMPONENTS):
            self._stop(component)
        for component in COMPONENTS:
            self.start(component)

    def _is_ready(self) -> bool:
        with suppress(HarnessError):
            return bool(self._cluster.api.raw("GET", "/readyz"))
        if failure := self._cluster.diagnose():
            raise HarnessError(f"The cluster died: {failure}")
        return False

    def _stop(self, component: Component) -> None:
        raise HarnessError(f"The {self._cluster.handle.backend} backend cannot stop {component}.")

    def _start(self, component: Component, *, may_exit: bool, previous_minor: bool) -> None:
        raise HarnessError(f"The {self._cluster.handle.backend} backend cannot start {component}.")
