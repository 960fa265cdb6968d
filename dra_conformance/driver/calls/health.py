"""The driver's health stream."""

from dataclasses import dataclass

from dra_conformance.driver.devices.claim_ref import DeviceId
from dra_conformance.driver.devices.inventory import Inventory
from dra_conformance.driver.launch.installation import Installation
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.text import as_json
from dra_conformance.waiting.deadlines import Deadline
from node_agent import protocol
from node_common.script import HEALTH_VERSIONS, health_service

DEFAULT_TIMEOUT = 30
SERVICES = tuple(map(health_service, HEALTH_VERSIONS))
_LONGEST_LISTEN_SECONDS = 120
_MOST_REPORTS = 1000
# The Go helper lists the service for every driver, and answers so for one that has no health to report.
_DECLINED = "not supported"


@dataclass(frozen=True)
class HealthReport:
    # Seconds since the stream opened.
    at: float
    states: dict[DeviceId, str]
    # How long the kubelet believes it, of each device.
    timeouts: dict[DeviceId, float]

    @property
    def timeout(self) -> float:
        return min(self.timeouts.values(), default=DEFAULT_TIMEOUT)

    @classmethod
    def from_wire(cls, report: Object) -> "HealthReport":
        entries = report.get("devices", [])
        stated = {_device_of(entry): float(entry.get("health_check_timeout_seconds", 0)) for entry in entries}
        timeouts = {device: seconds if seconds > 0 else DEFAULT_TIMEOUT for device, seconds in stated.items()}
        return cls(report["at"], {_device_of(entry): entry.get("health", "UNKNOWN") for entry in entries}, timeouts)


def overdue(reports: list[HealthReport], until: float, grace: float) -> list[str]:
    """The devices whose health the kubelet would have turned into Unknown, on a stream that was heard `until` then."""
    expiry: dict[DeviceId, float] = {}
    late: set[DeviceId] = set()
    for report in reports:
        late |= {device for device in report.timeouts if report.at > expiry.get(device, report.at) + grace}
        expiry |= {device: report.at + timeout for device, timeout in report.timeouts.items()}
    return sorted(name for _, name in late | {device for device, moment in expiry.items() if until > moment + grace})


def silence(reports: list[HealthReport], until: float, grace: float) -> str | None:
    """The first time that no report at all came before the kubelet's time-out."""
    for report, following in zip(reports, [*(report.at for report in reports[1:]), until], strict=True):
        if following - report.at > report.timeout + grace:
            return f"none came for {following - report.at:.0f} s after the one at {report.at:.0f} s"
    return None


def _device_of(entry: Object) -> DeviceId:
    return entry.get("device", {}).get("pool_name", ""), entry.get("device", {}).get("device_name", "")


class Health:
    def __init__(self, client: NodeClient, installation: Installation, inventory: Inventory) -> None:
        self._client, self._installation, self._inventory = client, installation, inventory
        self.transcript: list[str] = []

    def listed(self) -> list[str]:
        return [service for service in SERVICES if service in self._installation.registration.supported_versions]

    def served(self) -> list[str]:
        """The services whose stream brings a report, or stays open."""
        return [service for service in SERVICES if _is_served(self._first_of(service))]

    def is_offered(self) -> bool:
        """Whether it serves health, or says that it does."""
        listed = self.listed()
        for service in SERVICES:
            heard = self._first_of(service)
            declined = heard.code == "UNIMPLEMENTED" and _DECLINED in heard.message
            if _is_served(heard) or (service in listed and not declined):
                return True
        return False

    def first_report(self) -> HealthReport:
        """On a new stream."""
        served = self.served()
        assert served, f"The driver lists {', '.join(self.listed())}, and NodeWatchResources fails."
        heard = self._watch(served[0], 1, DEFAULT_TIMEOUT + Deadline.SETTLE.seconds)
        assert heard.reports, f"NodeWatchResources sent no report in {DEFAULT_TIMEOUT} s."
        return HealthReport.from_wire(heard.reports[0])

    def first_silence(self) -> str | None:
        """Reports soon after a stream opens may be news and no repeats, so only a later one shows that they go on."""
        first, grace = self._first_to_sit_out(), Deadline.SETTLE.seconds
        for timeouts in (1, 2):
            reports, until = self._listen(first.at + timeouts * first.timeout + 2 * grace)
            if found := silence(reports, until, grace):
                return found
            if reports[-1].at - reports[0].at >= first.timeout - grace:
                break
        return None

    def overdue_devices(self) -> list[str]:
        """Listens for longer than the kubelet believes a report. Each device has its own age, and its own time-out."""
        first, grace = self._first_to_sit_out(), Deadline.SETTLE.seconds
        longest = min(max(first.timeouts.values(), default=0), _LONGEST_LISTEN_SECONDS)
        return overdue(*self._listen(first.at + longest + 2 * grace), grace)

    def _first_to_sit_out(self) -> HealthReport:
        first = self.first_report()
        if first.timeout > _LONGEST_LISTEN_SECONDS:
            reason = f"its health time-out of {first.timeout:g} s is too long to sit out"
            raise CannotApply(SkipKind.UNVERIFIABLE, reason)
        return first

    def _listen(self, seconds: float) -> tuple[list[HealthReport], float]:
        """The reports on a new stream, and until when it was heard."""
        heard = self._watch(self.served()[0], _MOST_REPORTS, seconds)
        assert heard.code in ("DEADLINE_EXCEEDED", "OK"), f"NodeWatchResources ended: {heard.code} {heard.message}"
        assert heard.reports, f"NodeWatchResources sent no report in {seconds:.0f} s."
        reports = list(map(HealthReport.from_wire, heard.reports))
        return reports, reports[-1].at if len(reports) == _MOST_REPORTS else seconds

    def marks_on(self, device: DeviceId) -> set[str]:
        """Each way in which the driver now says that something is wrong with the device."""
        listing = self._inventory.devices().get(device)
        marks = {"withdrawn"} if listing is None else {f"tainted {taint['key']}" for taint in listing.get("taints", [])}
        reports = next((heard.reports for heard in map(self._first_of, SERVICES) if _is_served(heard)), [])
        is_unhealthy = any(HealthReport.from_wire(report).states.get(device) == "UNHEALTHY" for report in reports)
        return marks | {"unhealthy"} if is_unhealthy else marks

    def _first_of(self, service: str) -> protocol.HealthHeard:
        return self._watch(service, 1, Deadline.LEAK.seconds)

    def _watch(self, service: str, reports: int, seconds: float) -> protocol.HealthHeard:
        self._client.require_calls()
        heard = self._client.call(
            protocol.WatchHealth(self._installation.registration.endpoint, service, reports, seconds)
        )
        self.transcript.append(f"{service}: {heard.code} {heard.message} {as_json(heard.reports)[:2000]}")
        if heard.code == "UNAVAILABLE":
            self._installation.assert_survived()
        return heard


def _is_served(heard: protocol.HealthHeard) -> bool:
    return bool(heard.reports) or heard.code == "DEADLINE_EXCEEDED"
