"""The fake driver's own profile, which the conformance suite uses when no driver is named."""

from pathlib import Path

import fake_driver as fake_driver_package
from dra_conformance.driver.profile.model import LoadedProfile, Profile


def fake_driver_fields(name: str, arguments: list[str], *, nri: bool = True, pins: bool = True) -> dict[str, object]:
    """It fills in every field that adds a check. `arguments` go to the present version, not the previous one."""
    home = f"$KUBELET_ROOT/plugins/{name}"
    always = ["--pin-cores"] * pins + ["--nri"] * nri
    return {
        "driver": name,
        "deviceClass": name.lower(),
        "launch": {"fake": [*always, *arguments]},
        "previous": {"fake": always},
        "configs": {
            "valid": [{"mode": "fast"}, {"mode": "quiet"}],
            "invalid": [{"mode": "backwards"}],
            "expectations": [{"parameters": {"mode": "fast"}, "inContainer": 'test "$FAKE_MODE" = fast'}],
        },
        "demos": [str(Path(fake_driver_package.__file__).with_name("demo.yaml"))],
        "probe": {"command": ["sh", "-c", "ls /dev /dev/shm /tmp | grep -q '^fake-'"]},
        "delivery": "both" if nri else "cdi",
        "sharing": True,
        "pinsCpus": pins,
        "hooks": {
            "breakDevice": f'touch "{home}/broken-$DEVICE"',
            "healDevice": f'rm -f "{home}/broken-$DEVICE"',
            "inspect": f"ls {home} | grep '^lease-' || true",
        },
    }


def fake_driver(run_id: str, *, nri: bool) -> LoadedProfile:
    # The run's id keeps two runs on one cluster apart.
    fields = fake_driver_fields(f"fake-{run_id}.dra-conformance.test", [], nri=nri)
    return LoadedProfile(profile=Profile.model_validate(fields), folder=Path("/"))
