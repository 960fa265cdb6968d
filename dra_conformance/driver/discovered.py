"""What discovery found out about the driver. It is plain data, since one process finds it and all read it."""

import msgspec

from dra_conformance.catalogue.checks import Check
from dra_conformance.catalogue.driver_features import ABSENCE, OF_THE_PROFILE, DriverFeature
from dra_conformance.driver.devices.baseline import Baseline
from dra_conformance.driver.devices.claim_specs import ONE_DEVICE, ClaimSize
from dra_conformance.driver.devices.footprint import Footprint
from dra_conformance.driver.devices.traits import Detail, Traits, traits_of
from dra_conformance.driver.profile.model import Profile
from dra_conformance.kube.kinds import Object
from dra_conformance.skips import CannotApply, Lacks, SkipKind


class Discovered(msgspec.Struct):
    # A feature that is in neither of these was not reached, or could not be looked for.
    features: dict[DriverFeature, bool] = {}
    untestable: dict[DriverFeature, tuple[SkipKind, str]] = {}
    smallest: ClaimSize = ONE_DEVICE
    # All of one shareable device, if the driver serves such a claim.
    whole_device: ClaimSize | None = None
    # How many of the smallest claims fit on the node, and whether counting stopped before it was full.
    fit: int = 0
    more_fit: bool = False
    baseline: Baseline = msgspec.field(default_factory=Baseline)
    prepare_seconds: float = 0
    refused_config: Object | None = None
    # By name: the configurations of demos, or of the whole class, that it takes; and why others are not tested.
    further_configs: dict[str, Object] = {}
    untried_configs: dict[str, str] = {}
    refuses_overlap: bool = False
    cdi_folders: list[str] = []
    # What the state oracle masks, since it changes by itself.
    changing_attributes: frozenset[str] = frozenset()
    changing_inspect_lines: frozenset[str] = frozenset()
    footprint: Footprint = msgspec.field(default_factory=Footprint)
    # The parts of the node's state that the clean runs did not restore.
    unrestored: frozenset[str] = frozenset()
    notes: list[str] = []
    # How many devices the smallest claim holds.
    claim_devices: int = 1
    # If this is about one of several kinds of device in a class: what that kind's devices have in common.
    traits: Traits | None = None
    detail: Detail = Detail.AMOUNTS
    # If this is about a further class: the profile's own, if that selects the same devices.
    also_in_class: str | None = None

    def is_own(self, device: Object) -> bool:
        return self.traits in (None, traits_of(device, self.detail))

    def has(self, feature: DriverFeature) -> bool:
        return self.features.get(feature, False)

    def refusal(self, feature: DriverFeature) -> CannotApply | None:
        """Why a check that requires the feature does not apply, if that is known."""
        if self.features.get(feature) is False:
            lacks = Lacks.PROFILE if feature in OF_THE_PROFILE else Lacks.FEATURE
            return CannotApply(SkipKind.NOT_OFFERED, ABSENCE[feature], lacks)
        return CannotApply(*self.untestable[feature]) if feature in self.untestable else None

    def refusal_of(self, check: Check) -> CannotApply | None:
        """Why the check does not apply, if that is known."""
        is_about_plugin = check.needs.touches_driver or (check.feature and check.needs_plugin)
        required = (*[DriverFeature.NODE_PLUGIN] * bool(is_about_plugin), *check.requires)
        return next(filter(None, map(self.refusal, required)), None)


class DeviceKind(msgspec.Struct):
    """Like devices, under one DeviceClass."""

    name: str
    driver: str
    device_class: str
    # As the report names them.
    devices: list[str] = []
    discovered: Discovered = msgspec.field(default_factory=Discovered)
    # For the ids of findings and cases.
    id: str = ""
    # Why no check runs on it, and the skip that this makes of those which should.
    left_out: str | None = None
    skip: SkipKind | None = None

    def leave_out(self, skip: SkipKind | None, why: str) -> None:
        if self.left_out is None:
            self.skip, self.left_out = skip, why

    def is_all_of_own_class(self, profile: Profile) -> bool:
        """Then the profile's claims are for it, and it needs no turn of its own."""
        return self.device_class == profile.device_class and self.discovered.traits is None


def stated_features(profile: Profile) -> dict[DriverFeature, bool]:
    """What the profile says. It overrides what discovery sees."""
    launch = profile.launch
    stated = {
        DriverFeature.RUNS_IN_POD: not launch or launch.in_pods,
        DriverFeature.MAY_HAVE_CONTROLLER: not launch or launch.in_pods or bool(launch.companions),
        DriverFeature.SHARED_CLAIMS: profile.sharing is not False,
        DriverFeature.VALID_CONFIGS: bool(profile.configs.all_valid()),
        DriverFeature.TWO_VALID_CONFIGS: len(profile.configs.all_valid()) > 1,
        DriverFeature.INVALID_CONFIGS: bool(profile.configs.invalid),
        DriverFeature.DEMOS: bool(profile.demos),
        DriverFeature.BREAK_HOOKS: bool(profile.hooks.break_device),
        DriverFeature.PREVIOUS_VERSION: bool(profile.previous),
    }
    if profile.delivery:
        stated[DriverFeature.NRI] = profile.delivers_by("nri")
    if profile.delivers_by("cdi"):
        stated[DriverFeature.CDI] = True
    if profile.pins_cpus is not None:
        stated[DriverFeature.CPU_PINNING] = profile.pins_cpus
    if profile.state_paths:
        stated[DriverFeature.STATE_FILES] = True
    return stated
