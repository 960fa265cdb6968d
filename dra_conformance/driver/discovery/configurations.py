"""Finds which configurations a kind of device takes, of those that the profile does not say are valid for it."""

from collections import Counter
from collections.abc import Iterator

from dra_conformance.catalogue.driver_features import DriverFeature as Has
from dra_conformance.driver.calls.claims import ClaimDenied, Claims
from dra_conformance.driver.calls.pods import Pods
from dra_conformance.driver.demos.configurations import configurations_in_demos
from dra_conformance.driver.discovered import Discovered
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.configs import canonical
from dra_conformance.kube.kinds import Object

_MOST_TRIED = 8
_REFUSED = "no pod runs with it on the smallest claim"


def learn(client: NodeClient, claims: Claims, pods: Pods, found: Discovered) -> None:
    """A refusal is no fault: a configuration may be meant for other devices, or for a larger claim."""
    valid = {canonical(config) for config in client.profile.configs.all_valid().values()}
    candidates = {name: config for name, config in _candidates(client, found) if canonical(config) not in valid}
    for number, (name, config) in enumerate(candidates.items()):
        if number >= _MOST_TRIED:
            found.untried_configs[name] = f"there are more than {_MOST_TRIED}"
        elif _is_served(config, claims, pods):
            found.further_configs[name] = config
            valid.add(canonical(config))
        else:
            found.untried_configs[name] = _REFUSED
    found.features |= {Has.VALID_CONFIGS: bool(valid), Has.TWO_VALID_CONFIGS: len(valid) > 1}


def _candidates(client: NodeClient, found: Discovered) -> Iterator[tuple[str, Object]]:
    profile, whole = client.profile, client.loaded.profile
    if found.traits is not None:
        configs = whole.for_class(profile.device_class, profile.driver).configs
        yield from whole.named_for_class(profile.device_class, configs).items()
    numbers: Counter[str] = Counter()
    for one in configurations_in_demos(client.loaded, client.name):
        numbers[one.demo] += 1
        if any(target.is_class_of_demo or target.device_class == profile.device_class for target in one.targets):
            yield f"configuration {numbers[one.demo]} of {one.demo}", one.parameters


def _is_served(config: Object, claims: Claims, pods: Pods) -> bool:
    try:
        pod = pods.new(claims.new(configs=[config]))
    except ClaimDenied:
        return False
    is_served = not pods.refusal_of(pod)
    pods.release(pod)
    return is_served
