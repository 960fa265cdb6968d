"""Which devices an opaque configuration reaches. Each form is held against a claim's entry for all requests."""

from collections.abc import Iterable

from dra_conformance import ConformanceFeature, DriverFeature, Feature, Needs, Subject, check, sources

CALLS = Needs(touches_driver=True)
SERVES = ("LIFE-006",)
NO_EFFECT = "the profile has no `configs` that change the driver's CDI edits, or that it refuses for some requests only"


def conclude(subject: Subject, form: str, refusals: Iterable[str | None]) -> None:
    tried = list(refusals)
    subject.profile_offers(tried, NO_EFFECT)
    subject.accepts(form, next(filter(None, tried), None))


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
)
def test_configuration_by_request(subject: Subject) -> None:
    claim = subject.held_claim(devices=2)

    refusals = [
        one for copy in (0, 1) for one in subject.configuration.compare(claim, subject.claims.request_names(copy))
    ]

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
)
def test_configuration_from_class(subject: Subject) -> None:
    claim = subject.held_claim()
    overrides = any(entry["source"] == "FromClaim" for entry in claim.config)
    subject.profile_offers(
        not overrides, "the profile has a configuration in `claim.template`, which may override a class's"
    )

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
)
def test_configuration_of_subrequest(subject: Subject) -> None:
    claim = subject.claims.hold(subject.claims.prioritized())
    subject.claims.wait_for_binding_conditions(claim)
    subject.accepts("a prioritized list", subject.wire.prepare_unless_refused(claim).error_for(claim))
    subject.unprepared(claim)
    subrequests = list(dict.fromkeys(result["request"] for result in claim.results))

    refusals = [one for names in (claim.requests, subrequests) for one in subject.configuration.compare(claim, names)]

    conclude(subject, "a configuration for a subrequest", refusals)
