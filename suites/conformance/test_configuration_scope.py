"""What an opaque configuration reaches: which requests, which claims, and what wins where two conflict."""

from dra_conformance import ClaimRef, ConformanceFeature, DriverFeature, Feature, Needs, Subject, check, set_up, sources

CALLS = Needs(touches_driver=True)
SERVES = ("LIFE-006",)
NO_EFFECT = "the profile has no `configs` with a visible effect"
NO_CONFLICT = "the profile has no `configs` that give one key two values with a visible difference"


def conclude(subject: Subject, form: str, refusals: list[str | None], otherwise: str = NO_EFFECT) -> None:
    subject.profile_offers(refusals, otherwise)
    subject.accepts(form, next(filter(None, refusals), None))


def claim_without_own_config(subject: Subject) -> ClaimRef:
    claim = subject.held_claim()
    overrides = any(entry["source"] == "FromClaim" for entry in claim.config)
    subject.profile_offers(
        not overrides, "the profile has a configuration in `claim.template`, which may override a class's"
    )
    return claim


@check(
    "CFG-001",
    "A configuration for one request reaches that request's devices, and no others",
    source=sources.CONFIG_NAMES_ITS_REQUESTS,
    hint="Apply an entry of the allocation's config to the results whose request it lists, or to all if it lists none.",
    needs=CALLS,
    requires=(DriverFeature.SEVERAL_DEVICES,),
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=SERVES,
    takes=4,
    each_kind=True,
)
def test_configuration_by_request(subject: Subject) -> None:
    claim = subject.held_claim(devices=2)
    first, second = map(subject.claims.request_names, (0, 1))

    refusals = subject.configuration.compare(claim, first, second, first + second)

    conclude(subject, "a configuration for one request", refusals)


@check(
    "CFG-002",
    "A configuration in the DeviceClass reaches the claim's devices",
    source=sources.CLASS_CONFIG_APPLIES,
    hint="Read configuration from status.allocation.devices.config, which has the class's entries too, and not from "
    "the claim's spec.",
    needs=CALLS,
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=SERVES,
    takes=3,
    each_kind=True,
)
def test_configuration_from_class(subject: Subject) -> None:
    claim = claim_without_own_config(subject)

    refusals = subject.configuration.compare(claim, source="FromClass")

    conclude(subject, "a configuration in the DeviceClass", refusals)


@check(
    "CFG-003",
    "A configuration for a request reaches the subrequest that was chosen",
    source=sources.CONFIG_REACHES_SUBREQUESTS,
    hint="A result's request is main/sub. An entry applies to it if it lists main, or main/sub.",
    needs=Needs(touches_driver=True, features=(Feature.PRIORITIZED_LIST,)),
    feature=ConformanceFeature.PRIORITIZED_LIST,
    after=SERVES,
    takes=4,
    each_kind=True,
)
def test_configuration_of_subrequest(subject: Subject) -> None:
    claim = subject.claims.hold(subject.claims.prioritized())
    subject.claims.wait_for_binding_conditions(claim)
    subject.accepts("a prioritized list", subject.wire.prepare_unless_refused(claim).error_for(claim))
    subject.unprepared(claim)
    subrequests = list(dict.fromkeys(result["request"] for result in claim.results))

    refusals = subject.configuration.compare(claim, claim.requests, subrequests)

    conclude(subject, "a configuration for a subrequest", refusals)


@check(
    "CFG-004",
    "A claim gets the same whichever claims and configurations were prepared before it or beside it",
    level="should",
    source=sources.CONFIG_LEAVES_NO_TRACE,
    hint="Start each prepare from a fresh copy of your defaults, write each claim's files anew, and undo in unprepare "
    "what a configuration did to the device.",
    needs=CALLS,
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=(*SERVES, "REC-001"),
    takes=6,
    each_kind=True,
)
def test_history(subject: Subject) -> None:
    if subject.configuration.valid:
        # So that it forgets the configurations of earlier checks.
        with set_up():
            subject.restart(kill=False)
    claims = subject.held_claims(2)

    has_effect = subject.configuration.assert_history_has_no_bearing(*claims)

    subject.profile_offers(has_effect, NO_EFFECT)


@check(
    "CFG-005",
    "A claim's configuration overrides the DeviceClass's, also with `false`, `0` or `\"\"`",
    level="should",
    source=sources.CLAIM_OVERRIDES_CLASS,
    hint="The class's entries come first in the allocation, so let the last one win. If you merge key by key, use "
    "pointers for fields whose zero is a value.",
    needs=CALLS,
    requires=(DriverFeature.VALID_CONFIGS,),
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=SERVES,
    takes=3,
    each_kind=True,
)
def test_claim_overrides_class(subject: Subject) -> None:
    claim = claim_without_own_config(subject)

    refusals = subject.configuration.assert_claim_overrides_class(claim)

    conclude(subject, "a configuration in both the DeviceClass and the claim", refusals, NO_CONFLICT)


@check(
    "RPC-023",
    "Of two configurations, the same one wins every time",
    level="should",
    source=sources.CONFIG_ORDER_IS_STABLE,
    hint="Apply configurations in the order of the allocation. In Go, do not range over a map to do it.",
    needs=CALLS,
    requires=(DriverFeature.TWO_VALID_CONFIGS,),
    feature=ConformanceFeature.OPAQUE_CONFIGURATION,
    after=("LIFE-011",),
    takes=3,
    each_kind=True,
)
def test_config_precedence(subject: Subject) -> None:
    claim = subject.held_claim()

    refusals = subject.configuration.assert_same_one_wins(claim)

    conclude(
        subject, "two configurations in one claim", refusals, "the profile has no two `configs` that look different"
    )
