"""The part of discovery that follows the profile's own claims: each further kind of device gets the same steps."""

from collections.abc import Callable

from msgspec.structs import replace

from dra_conformance.catalogue import checks
from dra_conformance.catalogue.discovery_steps import DiscoveryStep as Step
from dra_conformance.driver.calls.claims import ClaimDenied
from dra_conformance.driver.discovered import DeviceKind, Discovered
from dra_conformance.driver.oracles import state_rules
from dra_conformance.errors import DriverDidNotStart, MetKnownGap
from dra_conformance.failures import Cause
from dra_conformance.plugin.context import CheckContext
from dra_conformance.plugin.observing import observe
from dra_conformance.skips import CannotApply, SkipKind
from dra_conformance.verdict import control
from dra_conformance.verdict.observation import Ending

_FORM_HINT = (
    "If the driver serves this class only claims of a certain form, give its entry in `otherDeviceClasses` a "
    "`template`. To leave the class out, list only the others there."
)
_DEVICES_TO_RETURN = 8
# A kind that fails one of these still serves pods.
ASIDE = (Step.WATCH_HEALTH, Step.TIME_PREPARE, Step.FAIL_PREPARE, Step.PREPARE_ALL_THAT_FIT)


class FurtherKinds:
    def __init__(self, context: CheckContext, report: Callable[[Step, Ending], None]) -> None:
        assert context.subject is not None
        self._context, self._first, self._report = context, context.subject, report
        self.left_clean = True

    def find(self) -> list[DeviceKind]:
        """All kinds, with those of the profile's own class first."""
        first, kinds = self._first, list[DeviceKind]()
        named = [other.name for other in first.profile.other_device_classes or []]
        for device_class, driver in first.installation.drivers_by_class().items():
            is_own = device_class == first.profile.device_class
            subject = first if is_own else self._context.subject_for(device_class, driver, Discovered())
            try:
                found = subject.kinds()
            except ClaimDenied as denial:
                found = [DeviceKind(device_class, driver, device_class, left_out=str(denial))]
            for kind in found:
                if kind.left_out and not kind.devices and device_class in named:
                    kind.skip = SkipKind.UNVERIFIABLE
            kinds += found
        for number, kind in enumerate(kinds, 1):
            kind.id = f"kind-{number}"
        return kinds

    def learn(self, kinds: list[DeviceKind]) -> None:
        first = self._first
        self._learn_configurations()
        before, changing = first.state.snapshot(), first.discovered.changing_attributes
        for kind in kinds:
            if not (kind.left_out or kind.is_all_of_own_class(first.profile)):
                self._learn(kind)
                if kind.driver == first.name and kind.device_class != first.profile.device_class:
                    # A device that two classes select may stay as the last of them left it, such as bound to VFIO.
                    changing |= state_rules.changing_attributes(before, first.state.snapshot())
                    if not kind.left_out:
                        self._return_to_own_class(kind)
        for found in (first.discovered, *(kind.discovered for kind in kinds if kind.driver == first.name)):
            found.changing_attributes |= changing

    def _learn(self, kind: DeviceKind) -> None:
        endings: dict[Step, Ending] = {}

        def keep(step: Step, error: Exception) -> None:
            endings.setdefault(step, replace(observe(error, self._context), step=step))

        try:
            discovery = self._context.turn_to(kind).discovery(keep)
            discovery.run(forget=endings.pop)
            self.left_clean &= discovery.left_clean
        except (DriverDidNotStart, CannotApply) as error:
            keep(Step.REGISTER, error)
        self._clear()
        for step, ending in endings.items():
            self._take(kind, step, ending)
        if not kind.left_out:
            self._learn_configurations()

    def _learn_configurations(self) -> None:
        subject = self._context.subject
        assert subject is not None
        try:
            subject.learn_configurations()
        except (AssertionError, CannotApply, MetKnownGap):
            # It hangs or crashes, which the check of that demo or configuration reports.
            self.left_clean = False
            self._clear()

    def _take(self, kind: DeviceKind, step: Step, ending: Ending) -> None:
        explained = control.explained(ending)
        if not explained.symptoms:
            said = (explained.error and explained.error.text) or (explained.skip and explained.skip.reason)
            kind.leave_out(SkipKind.UNVERIFIABLE, (said or explained.behind_gap or "").partition("\n")[0])
            return
        is_refusal = step == Step.PREPARE and explained.symptoms[0].cause == Cause.PREPARE_FAILED
        profile = self._first.profile
        is_unnamed = profile.other_device_classes is None and kind.device_class != profile.device_class
        if is_refusal and is_unnamed and (kind.driver != profile.driver or profile.claim.template):
            # Nothing says that this driver serves plain claims.
            kind.leave_out(SkipKind.UNVERIFIABLE, f"its driver refuses a plain claim. {_FORM_HINT}")
            return
        if control.blocks_others(ending) and step not in ASIDE:
            owner = next(check.id for check in checks.catalogue() if check.step == step)
            kind.leave_out(SkipKind.BLOCKED, f"{owner} fails on it")
        hint = {"hint": _FORM_HINT} if is_refusal and kind.device_class != profile.device_class else {}
        self._report(step, _about(kind, f"On {kind.name}: ", ending, **hint))

    def _return_to_own_class(self, kind: DeviceKind) -> None:
        """The oracle that has seen the devices before holds them to that."""
        first = self._context.subject = self._first
        if not first.may_be_called:
            return
        try:
            for batch in first.devices.batches(_DEVICES_TO_RETURN):
                for claim in batch:
                    first.assert_served(claim)
                    first.free(claim)
        except AssertionError as error:
            ending = replace(observe(error, self._context), step=Step.REUSE)
            self._report(Step.REUSE, _about(kind, f"After claims of {kind.name}: ", ending))
            self.left_clean = False
        self._clear()

    def _clear(self) -> None:
        try:
            self._context.clear()
        except (AssertionError, DriverDidNotStart):
            self.left_clean = False


def _about(kind: DeviceKind, words: str, ending: Ending, **more: str) -> Ending:
    """The checks that rest on the step can still be judged, on the other kinds."""
    symptoms = (replace(one, seen=words + one.seen, blocks=False, target=kind.id, **more) for one in ending.symptoms)
    return replace(ending, symptoms=tuple(symptoms))
