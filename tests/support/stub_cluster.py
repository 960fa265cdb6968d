"""A backend with no Kubernetes in it, for tests of the pool and the plugin. No check of a suite ever meets it."""

from types import SimpleNamespace

from dra_conformance.catalogue.capabilities import OF_BACKEND
from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster import backends
from dra_conformance.cluster.base import Backend
from dra_conformance.cluster.control_plane import ControlPlane
from dra_conformance.cluster.handle import Handle
from dra_conformance.errors import HarnessError


class StubBackend(Backend):
    name = "native"
    most_clusters = 2

    def __init__(self, options, run_id):
        super().__init__(options, run_id)
        self.starts, self.refusal = 0, None
        # What the next starts raise, one each.
        self.mishaps = []

    def obstacles(self):
        return ["It is out of order."] if self.options.kubernetes == "broken" else []

    def prepare(self):
        pass

    def start(self, folder, settings):
        """`--kubernetes` is the version to claim, or `own` for a build given by folder."""
        self.starts += 1
        if self.mishaps:
            raise self.mishaps.pop(0)
        if self.refusal:
            raise HarnessError(self.refusal)
        # With nothing to take down, the run is its own janitor.
        folder.janitor = folder.owner
        own = self.options.kubernetes == "own"
        return Handle(
            backend=self.name,
            folder=str(folder.path),
            kubeconfig="",
            settings=settings,
            nodes=[f"node-{number + 1}" for number in range(settings.nodes)],
            kubernetes="v1.34.3" if own else self.options.kubernetes or "v1.34.3",
            own_binaries={"kubelet": "0" * 64} if own else {},
            features={Feature.DEVICE_HEALTH: None},
            workload_image="",
            start_seconds=0,
        )

    @classmethod
    def sweep(cls, folder):
        folder.remove()

    @classmethod
    def attach(cls, handle, needs):
        return StubCluster(handle, needs)


class StubCluster:
    """A test sets `death` to have the cluster die under it, and `leak` to leave something behind."""

    death = leak = None
    dedicated, capabilities = True, OF_BACKEND["native"]

    def __init__(self, handle, needs):
        self.handle, self.needs, self.nodes, self.api = handle, needs, [], None
        self.control_plane, self.reusable = ControlPlane(self), True

    def bring_within_reach(self):
        pass

    def restore(self):
        pass

    def confirm_alive(self):
        if self.death:
            raise HarnessError(self.death)

    def close(self):
        pass


def install(monkeypatch):
    monkeypatch.setattr(backends, "backend_class", lambda name: StubBackend)


def install_for_checks(monkeypatch):
    """Also stands in for all that a context would ask of the API server."""
    from dra_conformance.plugin import context, evidence, timeline
    from dra_conformance.waiting.waits import WaitTimeout

    def workloads(cluster, *_, **__):
        def clear():
            if cluster.leak:
                raise WaitTimeout(cluster.leak)

        return SimpleNamespace(
            cluster=cluster,
            namespace="",
            open=lambda **_: None,
            clear=clear,
            close=lambda **_: None,
            abandon=lambda: None,
        )

    install(monkeypatch)
    monkeypatch.setattr(context, "Workloads", workloads)
    monkeypatch.setattr(context.PodHistory, "start", lambda _: None)
    monkeypatch.setattr(evidence, "gather", lambda *_, **__: {"../events.txt": "what happened"})
    for part in ("draw", "bookings"):
        monkeypatch.setattr(timeline, part, lambda _: [])
