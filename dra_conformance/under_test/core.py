"""What every step of a conformance check starts from: the driver, its registration and its slices."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dra_conformance.errors import HarnessError
from dra_conformance.kube import journal, kinds
from dra_conformance.kube.kinds import Object
from dra_conformance.kube.waiting import Deadline, wait_for
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.under_test.access import Access
from dra_conformance.under_test.claims import Claims
from dra_conformance.under_test.launch.installation import Installation
from dra_conformance.under_test.launch.site import Registration, Site
from dra_conformance.under_test.tap import Tap
from dra_conformance.under_test.wire import Wire
from dra_conformance.workloads.namespace import Workloads

SET_UP_FAILED = "In set-up: "


@contextmanager
def set_up() -> Iterator[None]:
    """Marks a failure as coming before the thing that the check is about."""
    try:
        yield
    except AssertionError as error:
        raise AssertionError(SET_UP_FAILED + str(error).removeprefix(SET_UP_FAILED)) from None


class Core:
    def __init__(self, site: Site, workloads: Workloads) -> None:
        self.name, self.profile, self.node = site.name, site.profile, site.node
        self.site, self._workloads = site, workloads
        self.installation = Installation(site)
        self.claims, self.access, self.wire = Claims(site, workloads), Access(site), Wire(self.installation)
        self.open_tap: Tap | None = None
        self._runs_previous = False

    def offers(self, offered: object, otherwise: str) -> None:
        """Skip the check, at no cost to the verdict, unless the driver or its profile has what it is about."""
        if not offered:
            raise CannotApply(SkipKind.NOT_OFFERED, otherwise)

    @contextmanager
    def optional_unless(self, promised: object, otherwise: str) -> Iterator[None]:
        """A failure in the block means that the driver does not offer the thing, unless its profile promised it."""
        try:
            yield
        except AssertionError:
            self.offers(promised, otherwise)
            raise

    def last_words(self) -> str:
        return self.installation.last_words()

    @property
    def registration(self) -> Registration:
        assert self.installation.running is not None, f"No registration socket on the node answers as {self.name}."
        return self.installation.running

    def slices(self) -> list[Object]:
        return self.claims.slices()

    def device_names(self) -> set[tuple[str, str]]:
        """Pool and name of each published device."""
        specs = (found["spec"] for found in self.slices())
        return {(spec["pool"]["name"], device["name"]) for spec in specs for device in spec.get("devices") or []}

    def wait_until_published(self, deadline: Deadline = Deadline.KUBELET_GRACE) -> set[tuple[str, str]]:
        return wait_for(
            f"{self.name} to publish devices for {self.node.name}",
            self.device_names,
            deadline=deadline,
            describe=lambda _: f"{len(self.slices())} slices, and no device. {self.installation.last_words()}",
        )

    def published(self) -> set[tuple[str, str]]:
        """For set-up."""
        with set_up():
            return self.wait_until_published()

    def assert_slices_settle(self, what: str, rule: Callable[[list[Object]], list[str]]) -> None:
        """A driver writes its slices one at a time, so a rule may be broken for a moment."""
        self.published()
        wait_for(what, lambda: rule(self.slices()), lambda problems: not problems, Deadline.DRIVER_REACTION)

    def refused_slice_writes(self) -> int:
        if not self.site.is_ours:
            raise CannotApply(SkipKind.CLUSTER_SETTING, "the API server's count of refusals includes other drivers'")
        return self.installation.refused_slice_writes()

    def wipe_slices(self) -> None:
        """As the kubelet does when it starts, or has lost the driver."""
        self._require_leave()
        journal.note("faults", "Wipe the slices")
        for found in self.slices():
            if found["spec"].get("nodeName"):
                self.site.api.delete(kinds.SLICE, found["metadata"]["name"])

    def _require_leave(self) -> None:
        if not self.site.cluster.needs.touches_driver:
            raise HarnessError("A check that does this to the driver must declare Needs(touches_driver=True).")
