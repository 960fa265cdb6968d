"""Which feature gates a driver's failure rests on, of those that its users' clusters have off."""

from dra_conformance.catalogue.driver_features import DriverFeature as Has
from dra_conformance.catalogue.needs import Feature
from dra_conformance.cluster import versions
from dra_conformance.cluster.base import Cluster
from dra_conformance.driver.discovered import Discovered
from dra_conformance.failures import Cause

# Without the feature, the API server drops these fields from a ResourceSlice.
OF_SLICE_FIELDS = {
    Has.CONSUMABLE_CAPACITY: Feature.CONSUMABLE_CAPACITY,
    Has.PARTITIONS: Feature.PARTITIONABLE_DEVICES,
    Has.BINDING_CONDITIONS: Feature.BINDING_CONDITIONS,
    Has.NODE_ALLOCATABLE: Feature.NODE_ALLOCATABLE,
    Has.SKIPS_NODE_OPERATIONS: Feature.OPTIONAL_NODE_OPERATIONS,
}
_OF_DRIVER_FEATURE = OF_SLICE_FIELDS | {Has.HEALTH: Feature.DEVICE_HEALTH, Has.DEVICE_TAINTS: Feature.DEVICE_TAINTS}


def needed_by(cause: Cause | None, cluster: Cluster, requires: tuple[Has, ...]) -> tuple[str, ...]:
    """Without these, the failure of a check that `requires` this of the driver cannot happen."""
    features = [*cluster.needs.features, *(_OF_DRIVER_FEATURE[one] for one in requires if one in _OF_DRIVER_FEATURE)]
    features += [Feature.DEVICE_HEALTH] * (cause == Cause.SAME_RESOURCE_ID)
    return versions.off_by_default(cluster.handle.kubernetes, features)


def behind_claims(cluster: Cluster, discovered: Discovered) -> tuple[str, ...]:
    """Without these, the claims that checks make would be other ones, and a failure might not show."""
    uses = [Has.PARTITIONS, Has.CONSUMABLE_CAPACITY, Has.BINDING_CONDITIONS, Has.SKIPS_NODE_OPERATIONS]
    features = [OF_SLICE_FIELDS[one] for one in uses if discovered.has(one)]
    return versions.off_by_default(cluster.handle.kubernetes, features)
