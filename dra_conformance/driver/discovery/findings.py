"""What discovery found, in words for the report."""

from dra_conformance.catalogue.driver_features import DriverFeature as Has
from dra_conformance.driver.devices.baseline import CDI_SPEC, CONTAINER, Baseline
from dra_conformance.driver.discovered import DeviceKind, Discovered, stated_features
from dra_conformance.driver.profile.model import Profile

_OVERRIDES = {"delivery": "delivery", "sharing": "sharing", "pins_cpus": "pinsCpus", "state_paths": "statePaths"}
# Said in other words, or no news to the profile's author.
_UNLISTED = (
    Has.CDI,
    Has.NRI,
    Has.DEVICES_IN_REPLY,
    Has.SEVERAL_CLAIMS,
    Has.SEVERAL_DEVICES,
    Has.FAILING_PREPARE,
    Has.NODE_PLUGIN,
    Has.PER_CONTAINER_DEVICES,
)


def in_words(found: Discovered, kinds: list[DeviceKind], profile: Profile, stopped_at: list[str]) -> dict[str, object]:
    """The fields of the report's `discovery`."""
    ways = [name for name, feature in (("CDI", Has.CDI), ("NRI", Has.NRI)) if found.has(feature)]
    was_prepared = Has.DEVICES_IN_REPLY in found.features
    of_profile = set(stated_features(profile)) - {Has.CPU_PINNING, Has.STATE_FILES}
    overridden = [name for field, name in _OVERRIDES.items() if getattr(profile, field) not in (None, [])]
    return {
        "delivery": " and ".join(ways) or ("neither CDI nor NRI" if was_prepared else None),
        "claim": found.smallest.description if was_prepared else None,
        "fit": f"{found.fit}{' or more' * found.more_fit}" if found.fit else None,
        "kinds": list(map(_kind, kinds)),
        "features": [
            feature.value for feature in Has if found.has(feature) and feature not in {*_UNLISTED, *of_profile}
        ],
        "baseline": _baseline(found.baseline) if found.baseline.kinds else [],
        "overridden": overridden + ["claim.template"] * bool(profile.claim.template),
        "notes": [
            *found.notes,
            *(f"A step of {check_id} did not pass." for check_id in stopped_at),
        ],
    }


def _kind(kind: DeviceKind) -> str:
    devices = f"{len(kind.devices)} device{'s' * (len(kind.devices) != 1)}"
    return f"{kind.name}: {devices}" + f", not tested: {kind.left_out}" * bool(kind.left_out)


def _baseline(baseline: Baseline) -> list[str]:
    devices = "lists the devices" if baseline.lists_devices else "lists no devices"
    edits, shown = (", ".join(sorted(baseline.kinds[place])) for place in (CDI_SPEC, CONTAINER))
    lines = [f"the reply {devices}" + (f", with CDI edits: {edits or 'none'}" if baseline.has_cdi_ids else "")]
    lines.append(f"the container gains: {shown or 'nothing that can be seen'}")
    apart = {"two devices": baseline.tells_devices_apart, "two shares of one device": baseline.tells_shares_apart}
    differing = [what for what, places in apart.items() if places]
    return lines + [f"{what} give their containers different env vars, device nodes or mounts" for what in differing]
