"""What a driver said on its health stream."""

from dataclasses import dataclass

from dra_conformance.kube.kinds import Object

DEFAULT_HEALTH_TIMEOUT = 30


@dataclass(frozen=True)
class HealthReport:
    # Seconds since the stream opened.
    at: float
    # By pool and device name.
    states: dict[tuple[str, str], str]
    # How long the kubelet believes it.
    timeout: float

    @classmethod
    def from_wire(cls, report: Object) -> "HealthReport":
        entries = report.get("devices", [])
        names = [
            (entry.get("device", {}).get("pool_name", ""), entry.get("device", {}).get("device_name", ""))
            for entry in entries
        ]
        stated = [int(entry.get("health_check_timeout_seconds", 0)) for entry in entries]
        timeout = min(
            (seconds if seconds > 0 else DEFAULT_HEALTH_TIMEOUT for seconds in stated), default=DEFAULT_HEALTH_TIMEOUT
        )
        return cls(
            report["at"],
            {name: entry.get("health", "UNKNOWN") for name, entry in zip(names, entries, strict=True)},
            timeout,
        )


@dataclass(frozen=True)
class HealthStream:
    service: str
    reports: list[HealthReport]
    # How the stream ended.
    code: str
