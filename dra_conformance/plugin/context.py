"""All that one check has on its cluster, and the clean-up that looks for leaks."""

from __future__ import annotations

import secrets
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dra_conformance.catalogue.coverage import Coverage
from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster.base import Cluster
from dra_conformance.errors import HarnessError
from dra_conformance.fakes.launcher import Drivers
from dra_conformance.waiting import journal
from dra_conformance.waiting.waits import WaitTimeout, wait_for
from dra_conformance.workloads.namespace import Workloads
from dra_conformance.workloads.pod_history import PodHistory

if TYPE_CHECKING:
    from dra_conformance.driver.discovered import DeviceKind, Discovered
    from dra_conformance.driver.profile.model import LoadedProfile
    from dra_conformance.driver.subject import Subject
    from dra_conformance.verdict.observation import Symptom, Upstream


class FakeDriverLeak(AssertionError):
    """Something outlived the check's pods."""


class CheckContext:
    """What concerns the driver under test is imported where it is used: the behaviour suites never pay for it."""

    def __init__(self, cluster: Cluster, name: str, run_id: str, *, lasting: bool) -> None:
        """`lasting` says that the cluster outlives the run."""
        self.cluster, self._lasting, self._run_id = cluster, lasting, run_id
        self.workloads = Workloads(cluster, f"dra-{name.lower()}-{secrets.token_hex(3)}", run_id)
        self._pod_history = PodHistory(cluster.api, self.workloads.namespace)
        self.drivers = Drivers(self.workloads)
        self.subject: Subject | None = None
        # What the check requires of the driver under test.
        self.requires: tuple[DriverFeature, ...] = ()
        self.coverage = Coverage()
        # The driver's kinds of device, and the one that the subject is for, if not for the profile as it is.
        self.kinds: list[DeviceKind] = []
        self.kind: DeviceKind | None = None
        self.began, self.journal = time.time(), journal.start()

    def open(self, profile: LoadedProfile | None = None) -> None:
        self.workloads.open(admin_access=self._needs_admin_access(profile))
        self._pod_history.start()

    def _needs_admin_access(self, profile: LoadedProfile | None) -> bool:
        if (is_declared := Feature.ADMIN_ACCESS in self.cluster.needs.features) or profile is None:
            return is_declared
        from dra_conformance.driver.devices.claim_specs import asks_for_admin_access

        return asks_for_admin_access(profile.profile)

    def start_subject(self, profile: LoadedProfile, discovered: Discovered) -> Subject:
        from dra_conformance.driver.node_client import NodeClient
        from dra_conformance.driver.subject import Subject

        self.node_client = NodeClient(self.cluster, profile, self._run_id)
        self.subject = Subject(self.node_client, self.workloads, discovered, self.coverage)
        self.subject.installation.take_over()
        return self.subject

    def subject_for(
        self, device_class: str, driver: str, discovered: Discovered, selector: str | None = None
    ) -> Subject:
        """Of the install that `start_subject` has started, with claims for that class."""
        from dra_conformance.driver.subject import Subject

        client = self.node_client.for_class(device_class, driver, selector)
        return Subject(client, self.workloads, discovered, self.coverage)

    def turn_to(self, kind: DeviceKind) -> Subject:
        """Once the objects of the subject so far are gone."""
        subject = self.subject_for(kind.device_class, kind.driver, kind.discovered)
        if kind.discovered.traits is not None:
            subject = self.subject_for(kind.device_class, kind.driver, kind.discovered, subject.selector_of_kind())
        if self.subject:
            self.subject.disruptions.close()
        self.subject, self.kind = subject, kind
        subject.installation.join()
        return subject

    def clear(self) -> None:
        """Lift the faults, delete the pods and claims, and assert that nothing of them stays."""
        self.cluster.restore()
        for driver in self.drivers.started:
            driver.heal()
        if self.subject:
            self.subject.aftermath.restore()
        try:
            self.workloads.clear()
            for driver in self.drivers.started:
                if not driver.may_keep_claims:
                    wait_for(f"{driver} to hold nothing", driver.holdings, lambda held: not any(held.values()))
        except WaitTimeout as timeout:
            raise FakeDriverLeak(f"Clean-up found a leak. {timeout}") from None
        self.cluster.control_plane.restart_those_that_may_exit()

    def close(self) -> None:
        """Remove what is left. Each step runs even if an earlier one fails."""
        with ExitStack() as steps:
            steps.callback(self.workloads.close, delete_namespace=self._lasting)
            for driver in self.drivers.started:
                steps.callback(driver.remove)
            steps.callback(self.abandon)

    def abandon(self) -> None:
        """For a cluster that is about to be thrown away."""
        self._pod_history.close()
        self.workloads.abandon()
        if self.subject:
            self.subject.disruptions.close()

    def death_of_subject(self) -> str | None:
        """How the driver under test ended, if it did."""
        try:
            if self.subject:
                self.subject.assert_survived()
        except AssertionError as death:
            return str(death)
        except HarnessError:
            pass
        return None

    def breakage(self) -> str | None:
        """What broke under the check, if anything did. Its failure then says nothing about Kubernetes."""
        try:
            # What the check itself has stopped did not break.
            self.cluster.bring_within_reach()
            self.cluster.confirm_alive()
            for driver in self.drivers.started:
                driver.confirm_no_accident()
        except HarnessError as error:
            return str(error)
        return None

    def upstream_fault(self, symptom: Symptom) -> Upstream | None:
        return self.subject.upstream_faults.behind(symptom) if self.subject else None

    def with_gates(self, symptom: Symptom) -> Symptom:
        from dra_conformance.driver.discovery import gates

        assert self.subject
        needed = gates.needed_by(symptom.cause, self.cluster, self.requires)
        used = gates.behind_claims(self.cluster, self.subject.discovered)
        return replace(symptom, gates=needed, gates_of_claims=tuple(gate for gate in used if gate not in needed))

    def excuse_for_driver(self) -> str | None:
        """Why a failure cannot be put on the driver under test."""
        return self.subject.control.excuse() if self.subject else None
