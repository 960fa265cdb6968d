"""The driver under test, for one check."""

from dra_conformance.kube.waiting import Deadline, WaitTimeout, wait_for
from dra_conformance.under_test.calls import CallSteps
from dra_conformance.under_test.upsets import Upsets


class Subject(Upsets, CallSteps):
    """The `subject` fixture. Its steps are in core, pods, calls and upsets; its clean-up is here."""

    def settle(self) -> None:
        """Put the driver back as the check found it, and unprepare what was prepared behind the kubelet's back."""
        if self.open_tap:
            self.open_tap.close()
        if self._runs_previous:
            self.run_version(previous=False)
        self.installation.ensure()
        self.installation.wait_for_nri()
        for claim in list(self.wire.outstanding.values()):
            self.wire.unprepare(claim)
        self.claims.drop_placeholders()

    def leak(self) -> str | None:
        """Once the check's pods are gone."""
        try:
            wait_for(
                "the driver to remove its claims' CDI files", self.leftovers, lambda files: not files, Deadline.LEAK
            )
        except WaitTimeout as timeout:
            return str(timeout)
        return None
