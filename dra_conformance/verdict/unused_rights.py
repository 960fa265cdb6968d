"""Every check sees requests of the driver's. The one that has read its rights lists those that none saw used."""

from collections.abc import Sequence

from msgspec.structs import replace

from dra_conformance.catalogue.driver_features import DriverFeature
from dra_conformance.verdict import rights
from dra_conformance.verdict.observation import Observation


def listed(observations: Sequence[Observation]) -> list[Observation]:
    """The observations are joined ones."""
    of_this_version = (one for one in observations if DriverFeature.PREVIOUS_VERSION not in one.check.requires)
    in_run = {request for one in of_this_version for request in one.requests}
    return [
        replace(one, notes=(*one.notes, *rights.notes_on_use(one.rights, one.requests, in_run))) if one.rights else one
        for one in observations
    ]
