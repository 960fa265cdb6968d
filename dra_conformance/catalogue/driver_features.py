"""What a driver, or its profile, may have. A check names in `requires` those that it is about."""

from enum import StrEnum


class DriverFeature(StrEnum):
    # Found by discovery.
    CDI = "cdi"
    CDI_SPEC_PER_CLAIM = "cdi-spec-per-claim"
    NRI = "nri"
    DEVICES_IN_REPLY = "devices-in-reply"
    PER_CONTAINER_DEVICES = "per-container-devices"
    SEVERAL_CLAIMS = "several-claims"
    SEVERAL_DEVICES = "several-devices"
    EXCLUSIVE_DEVICES = "exclusive-devices"
    CONSUMABLE_CAPACITY = "consumable-capacity"
    PARTITIONS = "partitions"
    BINDING_CONDITIONS = "binding-conditions"
    DEVICE_TAINTS = "device-taints"
    CLAIM_STATUS = "claim-status"
    NODE_LOCAL_SLICES = "node-local-slices"
    HEALTH = "health"
    CPU_PINNING = "cpu-pinning"
    STATE_FILES = "state-files"
    FAILING_PREPARE = "failing-prepare"
    STANDARD_ATTRIBUTES = "standard-attributes"
    OWNED_SLICES = "owned-slices"
    MULTI_NODE_POOLS = "multi-node-pools"
    NODE_ALLOCATABLE = "node-allocatable"
    DEVICE_METADATA = "device-metadata"
    SOCKET_PER_INSTANCE = "socket-per-instance"
    SKIPS_NODE_OPERATIONS = "skips-node-operations"
    NODE_PLUGIN = "node-plugin"
    # Given by the profile.
    RUNS_IN_POD = "runs-in-pod"
    MAY_HAVE_CONTROLLER = "may-have-controller"
    SHARED_CLAIMS = "shared-claims"
    VALID_CONFIGS = "valid-configs"
    TWO_VALID_CONFIGS = "two-valid-configs"
    INVALID_CONFIGS = "invalid-configs"
    DEMOS = "demos"
    BREAK_HOOKS = "break-hooks"
    PREVIOUS_VERSION = "previous-version"


# That the driver lacks one of these says only that the profile does not give it.
OF_THE_PROFILE = (
    DriverFeature.RUNS_IN_POD,
    DriverFeature.VALID_CONFIGS,
    DriverFeature.TWO_VALID_CONFIGS,
    DriverFeature.INVALID_CONFIGS,
    DriverFeature.DEMOS,
    DriverFeature.BREAK_HOOKS,
    DriverFeature.PREVIOUS_VERSION,
)

# Why a check that requires the feature does not apply.
ABSENCE = {
    DriverFeature.CDI: "the driver returns no CDI ids",
    DriverFeature.CDI_SPEC_PER_CLAIM: "the driver writes no CDI spec per claim",
    DriverFeature.NRI: "the driver does not use NRI",
    DriverFeature.DEVICES_IN_REPLY: "the driver's replies list no devices",
    DriverFeature.PER_CONTAINER_DEVICES: "the device is a network link, which belongs to the whole pod",
    DriverFeature.SEVERAL_CLAIMS: "only one claim can be allocated at once",
    DriverFeature.SEVERAL_DEVICES: "a claim of twice the size cannot be allocated",
    DriverFeature.EXCLUSIVE_DEVICES: "the driver's devices can be allocated to several claims",
    DriverFeature.CONSUMABLE_CAPACITY: "no device has allowMultipleAllocations",
    DriverFeature.PARTITIONS: "no device consumes shared counters",
    DriverFeature.BINDING_CONDITIONS: "no device has binding conditions",
    DriverFeature.DEVICE_TAINTS: "no device is tainted",
    DriverFeature.CLAIM_STATUS: "the driver writes no status.devices",
    DriverFeature.NODE_LOCAL_SLICES: "no ResourceSlice of the driver names the node",
    DriverFeature.HEALTH: "the driver does not report device health",
    DriverFeature.CPU_PINNING: "the driver does not pin containers to cores",
    DriverFeature.STATE_FILES: "the driver keeps no file in its plugin folder, and the profile has no `statePaths`",
    DriverFeature.FAILING_PREPARE: "the driver writes no CDI spec per claim, and refuses no `configs.invalid`",
    DriverFeature.STANDARD_ATTRIBUTES: "no device has an attribute under resource.kubernetes.io",
    DriverFeature.OWNED_SLICES: "no ResourceSlice of the node has an owner",
    DriverFeature.MULTI_NODE_POOLS: "every ResourceSlice of the driver is for one node",
    DriverFeature.NODE_ALLOCATABLE: "no device is mapped to the node's allocatable resources",
    DriverFeature.DEVICE_METADATA: "the container gets no device metadata",
    DriverFeature.SOCKET_PER_INSTANCE: "the name of the driver's socket is the same for every instance",
    DriverFeature.SKIPS_NODE_OPERATIONS: "no ResourceSlice has skipNodeOperations",
    DriverFeature.NODE_PLUGIN: "the driver's devices skip all node operations, so it needs no kubelet plugin",
    DriverFeature.RUNS_IN_POD: "the profile has the driver run as a program, in no pod",
    DriverFeature.MAY_HAVE_CONTROLLER: "the launch runs no controller beside the driver's program",
    DriverFeature.SHARED_CLAIMS: "the profile says `sharing: false`",
    DriverFeature.VALID_CONFIGS: "the profile has no `configs.valid`",
    DriverFeature.TWO_VALID_CONFIGS: "the profile has fewer than two `configs.valid`",
    DriverFeature.INVALID_CONFIGS: "the profile has no `configs.invalid`",
    DriverFeature.DEMOS: "the profile has no `demos`",
    DriverFeature.BREAK_HOOKS: "the profile has no `hooks.breakDevice`",
    DriverFeature.PREVIOUS_VERSION: "the profile has no `previous`",
}
