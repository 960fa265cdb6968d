# What each Kubernetes version has. Checks ask for features, never for version numbers.

# Each version has the features of the one before, with those that it lists added or replaced.
#   gates   what a feature needs on. Clusters that the harness starts turn them all on, unless --stock is given.
#   apis    the API versions that serve it, newest first
#   names   what differs in its spelling from version to version
versions:
  "1.34":
    # `claim` is the kind of claim whose health shows in pod status.
    device-health: {gates: [ResourceHealthStatus], names: {claim: named}}
    device-taints: {gates: [DRADeviceTaints]}
    taint-rules: {gates: [DRADeviceTaints], apis: [resource.k8s.io/v1alpha3]}
    consumable-capacity: {gates: [DRAConsumableCapacity]}
    claim-device-status: {gates: [DRAResourceClaimDeviceStatus]}
    binding-conditions: {gates: [DRADeviceBindingConditions, DRAResourceClaimDeviceStatus]}
    partitionable-devices: {gates: [DRAPartitionableDevices]}
    prioritized-list: {gates: [DRAPrioritizedList]}
    admin-access: {gates: [DRAAdminAccess]}
    extended-resources: {gates: [DRAExtendedResource]}
    pod-resources: {gates: [KubeletPodResourcesDynamicResources, KubeletPodResourcesGet]}
  "1.35":
    # Before this, a device's counters had to be in its own slice.
    partitionable-devices: {gates: [DRAPartitionableDevices], names: {counters: own-slice}}
    device-health: {gates: [ResourceHealthStatus], names: {claim: template}}
    health-timeout: {gates: [ResourceHealthStatus]}
    taint-rules: {gates: [DRADeviceTaints, DRADeviceTaintRules], apis: [resource.k8s.io/v1alpha3]}
    # Before this, the scheduler's limit is fixed at 10 minutes.
    binding-timeout: {gates: [DRADeviceBindingConditions, DRAResourceClaimDeviceStatus]}
    # A ResourceQuota on an extended resource also counts claims.
    extended-resource-quota: {gates: [DRAExtendedResource]}
    # A DeviceClass serves a name of which a node has 0, as it has once a device plugin has gone.
    extended-resource-takeover: {gates: [DRAExtendedResource]}
  "1.36":
    gang-scheduling: {gates: [GenericWorkload, GangScheduling], apis: [scheduling.k8s.io/v1alpha2]}
    health-message: {gates: [ResourceHealthStatus, ResourceHealthStatusMessage]}
    taint-rules:
      gates: [DRADeviceTaints, DRADeviceTaintRules]
      apis: [resource.k8s.io/v1beta2, resource.k8s.io/v1alpha3]
    claim-status-permission: {gates: [DRAResourceClaimDeviceStatus, DRAResourceClaimGranularStatusAuthorization]}
    node-allocatable:
      gates: [DRANodeAllocatableResources]
      # Paths in a device. `*` is the node's resource, such as cpu.
      names:
        capacity-key: nodeAllocatableResourceMappings.*.capacityKey
        per-capacity: nodeAllocatableResourceMappings.*.allocationMultiplier
        per-device: nodeAllocatableResourceMappings.*.allocationMultiplier
        # In an entry of a pod's status.nodeAllocatableResourceClaimStatuses.
        amounts: resources
  "1.37":
    gang-scheduling: {gates: [GenericWorkload], apis: [scheduling.k8s.io/v1beta1]}
    health-v1: {gates: [ResourceHealthStatus]}
    optional-node-operations: {gates: [DRAOptionalNodeOperations]}
    taint-rules:
      gates: [DRADeviceTaints, DRADeviceTaintRules]
      apis: [resource.k8s.io/v1, resource.k8s.io/v1beta2, resource.k8s.io/v1alpha3]
    node-allocatable:
      gates: [DRANodeAllocatableResources]
      names:
        capacity-key: nodeAllocatableResources.*.mapping.capacityKey
        per-capacity: nodeAllocatableResources.*.mapping.capacityMultiplier
        per-device: nodeAllocatableResources.*.mapping.deviceMultiplier
        amounts: mapping
  "1.38":
    preemption: {gates: [DRAPreemption]}
    node-allocatable:
      gates: [DRANodeAllocatableResources]
      names:
        capacity-key: nodeAllocatableResources.*.mapping.capacityKey
        per-capacity: nodeAllocatableResources.*.mapping.capacityMultiplier
        per-device: nodeAllocatableResources.*.mapping.deviceMultiplier
        # A pod's status has no entry for each claim, only totals in extraNodeAllocatableResources.
        amounts: ""

# For each of those gates that was ever off unless it was asked for: the first version in which it is on, if any.
on_by_default_from:
  DRAConsumableCapacity: "1.36"
  DRADeviceBindingConditions: "1.36"
  DRADeviceTaintRules: "1.37"
  DRADeviceTaints: "1.36"
  DRAExtendedResource: "1.36"
  DRANodeAllocatableResources: null
  DRAOptionalNodeOperations: null
  DRAPartitionableDevices: "1.36"
  DRAPreemption: null
  GangScheduling: null
  GenericWorkload: null
  ResourceHealthStatus: "1.36"

# For each version of the CDI specification, the first release of a container runtime that loads it.
cdi:
  containerd: {"0.5.0": "1.7.0", "0.6.0": "1.7.12", "0.7.0": "1.7.16", "0.8.0": "1.7.27", "1.0.0": "2.0.5", "1.1.0": "2.2.1"}

# Wanted behaviour that Kubernetes lacks, and the releases that lack it.
# In `open_in` the gap must show, or its check fails. In `unsure_in`, which holds releases that were not run and may
# have the fix, either result is accepted. In any other release, and wherever the feature in `closed_by` is on,
# the wanted behaviour must hold. A pre-release counts as its release.
# A `race` shows too rarely to be required, so its releases go under `unsure_in`, and repeats may differ.
gaps:
  KEP-5322:
    summary: The kubelet retries a prepare that can never succeed
    link: https://github.com/kubernetes/enhancements/issues/5322
    open_in: [">=1.34.0,<=1.38.0"]
    unsure_in: [">1.38.0"]
  KEP-5517:
    summary: Resources given out by claims and by requests are counted apart
    link: https://github.com/kubernetes/enhancements/issues/5517
    open_in: [">=1.34.0"]
    closed_by: node-allocatable
  rejected-pods-stay:
    summary: Nothing removes a pod that failed with UnexpectedAdmissionError
    link: https://github.com/kubernetes/kubernetes/issues/125579
    open_in: [">=1.34.0,<=1.38.0"]
    unsure_in: [">1.38.0"]
  health-of-template-claims:
    summary: Pod status shows no health for a claim made from a template
    link: https://github.com/kubernetes/kubernetes/pull/134875
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">1.34.3,<1.35.0"]
  health-of-named-claims:
    summary: Pod status shows no health for a claim that the pod names directly
    link: https://github.com/kubernetes/kubernetes/issues/140036
    open_in: [">=1.35.0,<=1.35.12"]
    unsure_in: [">1.35.12,<1.36.0"]
  health-of-renamed-claims:
    summary: Pod status shows no health for a claim that the pod calls by another name
    link: https://github.com/kubernetes/kubernetes/pull/134875
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12"]
    unsure_in: [">1.34.3,<1.36.0"]
  health-outlives-its-report:
    summary: Pod status keeps a device's health after the report has expired, until the pod's next resync
    link: https://github.com/kubernetes/kubernetes/issues/140819
    open_in: &never-fixed [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3", ">=1.38.0,<=1.38.0"]
    unsure_in: [">1.34.3"]
  health-from-the-old-instance:
    summary: In a rolling update, the driver's old instance overwrites or clears the health that the new one reports
    link: https://github.com/kubernetes/kubernetes/issues/140818
    open_in: *never-fixed
    unsure_in: [">1.34.3"]
  tolerations-not-allocated:
    summary: The scheduler leaves a claim's tolerations out of its allocation, so NoExecute evicts at once
    link: https://github.com/kubernetes/kubernetes/pull/134479
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">1.34.3,<1.35.0"]
  devices-doubled-by-retry:
    summary: A claim that is prepared again lists its devices twice, and the API server then refuses the pod's status
    link: https://github.com/kubernetes/kubernetes/pull/140274
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.4"]
    unsure_in: [">1.34.3,<1.35.12", ">=1.36.0,<1.36.3"]
  cdi-ids-doubled-by-retry:
    summary: After a prepare that partly failed, the kubelet holds the CDI ids of the good claim twice
    link: https://github.com/kubernetes/kubernetes/pull/140274
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.4", ">=1.36.0,<=1.36.3"]
    unsure_in: [">1.34.3,<1.35.12", ">=1.36.0,<1.36.8"]
  shared-claim-unprepared-early:
    summary: Deleting a pod that never got as far as prepare unprepares a claim under another pod
    link: https://github.com/kubernetes/kubernetes/pull/140212
    open_in: &fixed-in-1-37 [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8"]
    unsure_in: [">1.34.3,<1.37.0"]
  claim-joined-in-mid-unprepare:
    summary: A pod that joins a claim while it is being unprepared runs unprepared
    link: https://github.com/kubernetes/kubernetes/pull/140527
    open_in: *fixed-in-1-37
    unsure_in: [">1.34.3,<1.37.0"]
  unprepare-needs-pod-status:
    summary: A pod whose status has lost the names of its claims never finishes terminating
    link: https://github.com/kubernetes/kubernetes/issues/139772
    open_in: *fixed-in-1-37
    unsure_in: [">1.34.3,<1.37.0"]
  unprepare-needs-checkpoint:
    summary: A kubelet that has lost its DRA checkpoint never unprepares the claims of the pods that were running
    link: https://github.com/kubernetes/kubernetes/blob/v1.34.3/pkg/kubelet/cm/dra/manager.go
    open_in: *never-fixed
    unsure_in: [">1.34.3"]
  extended-resources-escape-eviction:
    summary: A NoExecute taint does not evict a pod that got the device as an extended resource
    link: https://github.com/kubernetes/kubernetes/issues/141290
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8"]
    unsure_in: [">1.34.3,<1.37.3"]
  finished-pod-reserved-again:
    summary: The claim controller puts a finished pod back into the reservedFor of a claim that is still in use
    link: https://github.com/kubernetes/kubernetes/issues/141274
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">1.34.3,<1.38.0"]
  shares-consume-no-counters:
    summary: The scheduler forgets the counters of a device that is allocated in shares
    link: https://github.com/kubernetes/kubernetes/issues/139034
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12"]
    unsure_in: [">1.34.3,<1.36.8"]
  all-devices-with-counters:
    summary: "The scheduler panics on allocationMode: All with a device that consumes counters"
    link: https://github.com/kubernetes/kubernetes/pull/138885
    open_in: [">=1.35.4,<=1.35.4"]
    unsure_in: [">=1.35.0,<1.35.12", ">=1.36.0,<1.36.8"]
  allocated-claim-breaks-scoring:
    summary: The scheduler fails to score a pod that has both an allocated claim and an unallocated one
    link: https://github.com/kubernetes/kubernetes/pull/139363
    open_in: [">=1.35.4,<=1.35.4"]
    unsure_in: [">=1.35.0,<1.35.12", ">=1.36.0,<1.36.8"]
  count-beyond-slice-panics:
    summary: The scheduler panics on a request for more devices than one slice holds
    link: https://github.com/kubernetes/kubernetes/pull/133706
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">=1.34.0,<1.35.12", ">=1.36.0,<1.36.8", ">=1.37.0,<1.37.3"]
  capacity-of-another-device:
    summary: The scheduler compares a request with the capacity of another device in the slice
    link: https://github.com/kubernetes/kubernetes/pull/133706
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">=1.34.0,<1.35.12", ">=1.36.0,<1.36.8", ">=1.37.0,<1.37.3"]
  counts-overflow:
    summary: The scheduler panics on a claim whose counts add up to more than 2^63-1
    link: https://github.com/kubernetes/kubernetes/blob/v1.36.0/staging/src/k8s.io/dynamic-resource-allocation/structured/internal/experimental/allocator_experimental.go
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">=1.34.0,<1.35.12", ">=1.36.0,<1.36.8", ">=1.37.0,<1.37.3"]
  all-errs-on-incomplete-pool:
    summary: "One node's incomplete pool keeps a claim with allocationMode: All off every node"
    link: https://github.com/kubernetes/kubernetes/issues/141829
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">=1.34.0,<1.38.0"]
  all-errs-on-constraint:
    summary: "One node whose devices miss a constraint keeps a claim with allocationMode: All off every node"
    link: https://github.com/kubernetes/kubernetes/blob/v1.36.0/staging/src/k8s.io/dynamic-resource-allocation/structured/internal/experimental/allocator_experimental.go
    open_in: *never-fixed
    unsure_in: [">=1.34.0"]
  capacity-overflows:
    summary: A request that is rounded up past 2^63-1 is allocated, and consumes a negative capacity
    link: https://github.com/kubernetes/kubernetes/issues/140441
    open_in: *fixed-in-1-37
    unsure_in: [">=1.34.0,<1.37.3"]
  huge-capacity-errs:
    summary: A request that one device cannot round up is a scheduler error, on every node
    link: https://github.com/kubernetes/kubernetes/pull/140442
    open_in: [">=1.37.0,<=1.37.3", ">=1.38.0,<=1.38.0"]
    unsure_in: [">=1.34.0"]
  count-repeats-a-device:
    summary: A request for several devices gets several shares of one
    link: https://github.com/kubernetes/kubernetes/pull/133678
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12"]
    unsure_in: [">=1.34.0,<1.36.8", ">=1.37.0,<1.37.3"]
  distinct-attribute-ignored:
    summary: The scheduler does not enforce distinctAttribute
    link: https://github.com/kubernetes/kubernetes/pull/135022
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">=1.34.0,<1.35.12", ">=1.36.0,<1.36.8", ">=1.37.0,<1.37.3"]
  distinct-attribute-forgets-devices:
    summary: distinctAttribute compares a device with only the last device of each request
    link: https://github.com/kubernetes/kubernetes/pull/140600
    open_in: *fixed-in-1-37
    unsure_in: [">=1.34.0,<1.37.3"]
  outdated-slice-is-used:
    summary: The scheduler allocates from a pool's old generation if the new one is for other nodes
    link: https://github.com/kubernetes/kubernetes/pull/135056
    open_in: *never-fixed
    unsure_in: [">=1.34.0"]
  capacity-name-needs-same-spelling:
    summary: A capacity that is requested with the driver's domain does not match the same name without it
    link: https://github.com/kubernetes/kubernetes/issues/140650
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">=1.34.0,<1.38.0"]
  admin-access-needs-counters:
    summary: Admin access to a device is refused if its counters are in use
    link: https://github.com/kubernetes/kubernetes/issues/140729
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">=1.34.0,<1.38.0"]
  admin-access-takes-the-device:
    summary: Admin access keeps a device from the later claims of the same pod
    link: https://github.com/kubernetes/kubernetes/blob/v1.36.0/staging/src/k8s.io/dynamic-resource-allocation/structured/internal/experimental/allocator_experimental.go
    open_in: [">=1.34.0,<=1.34.3", ">=1.37.0,<=1.37.3"]
    unsure_in: [">=1.34.0,<1.38.0"]
  counters-of-another-driver:
    summary: The scheduler mixes up the counters of two drivers whose pools have the same name
    link: https://github.com/kubernetes/kubernetes/issues/140434
    open_in: [">=1.35.0,<=1.35.12"]
    unsure_in: [">=1.34.0,<1.36.8", ">=1.37.0,<1.37.3"]
  refused-device-keeps-counters:
    summary: A device that is passed over for a taint or a constraint keeps its counters booked
    link: https://github.com/kubernetes/kubernetes/pull/140431
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12"]
    unsure_in: [">=1.34.0,<1.36.8", ">=1.37.0,<1.37.3"]
  negative-capacity-is-allocated:
    summary: A request for a negative capacity is allocated, and so adds to the device's capacity
    link: https://github.com/kubernetes/kubernetes/issues/140468
    open_in: *fixed-in-1-37
    unsure_in: [">=1.34.0,<1.37.3"]
  huge-counters-are-overwritten:
    summary: The scheduler's arithmetic overwrites a counter of more than 18 digits, and then overbooks it
    link: https://github.com/kubernetes/kubernetes/pull/140518
    open_in: *fixed-in-1-37
    unsure_in: [">=1.34.0,<1.37.3"]
  each-share-consumes-counters:
    summary: Each share of a device consumes the device's counters again
    link: https://github.com/kubernetes/kubernetes/pull/134103
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">=1.34.0,<1.35.12", ">=1.36.0,<1.36.8", ">=1.37.0,<1.37.3"]
  all-skips-a-full-device:
    summary: "allocationMode: All leaves out a matching device whose capacity is in use, and succeeds"
    link: https://github.com/kubernetes/kubernetes/blob/v1.36.0/staging/src/k8s.io/dynamic-resource-allocation/structured/internal/experimental/allocator_experimental.go
    open_in: *fixed-in-1-37
    unsure_in: [">=1.34.0,<1.37.3"]
  mapping-overflows:
    summary: A claim that maps to more than 2^63-1 of a node's resource is taken to fit
    link: https://github.com/kubernetes/kubernetes/blob/v1.36.0/pkg/scheduler/framework/plugins/dynamicresources/nodeallocatabledynamicresources.go
    open_in: [">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">=1.34.0,<1.38.0"]
  mapping-of-another-driver:
    summary: The scheduler books the node's resources of another driver's device that has the same pool and name
    link: https://github.com/kubernetes/kubernetes/issues/140460
    open_in: [">=1.36.0,<=1.36.8"]
    unsure_in: [">=1.34.0,<1.37.3"]
  freed-cpus-wake-no-claim:
    summary: A pod whose claim lacks a node's CPUs or memory is not tried again when a pod without claims frees them
    link: https://github.com/kubernetes/kubernetes/blob/v1.36.0/pkg/scheduler/framework/plugins/dynamicresources/dynamicresources.go
    open_in: [">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3", ">=1.38.0,<=1.38.0"]
    unsure_in: [">=1.34.0"]
  admin-access-needs-capacity:
    summary: Admin access to a device is refused if its capacity is in use
    link: https://github.com/kubernetes/kubernetes/blob/v1.36.0/staging/src/k8s.io/dynamic-resource-allocation/structured/internal/experimental/allocator_experimental.go
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">=1.34.0,<1.38.0"]
  huge-request-is-overwritten:
    summary: The scheduler's arithmetic overwrites a capacity request of more than 18 digits, and binding then fails
    link: https://github.com/kubernetes/kubernetes/blob/v1.34.3/staging/src/k8s.io/dynamic-resource-allocation/structured/internal/experimental/consumable_capacity.go
    open_in: *fixed-in-1-37
    unsure_in: [">=1.34.0,<1.37.3"]
  device-allocated-twice:
    summary: In a burst of pods, a race in the scheduler can give one device to two claims
    link: https://github.com/kubernetes/kubernetes/pull/136269
    race: true
    open_in: []
    unsure_in: [">=1.34.0,<1.34.5", ">=1.35.0,<1.35.2"]
  second-choice-is-not-all:
    summary: "A later choice of a prioritized list gets one device, though it has allocationMode: All"
    link: https://github.com/kubernetes/enhancements/issues/4816
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12"]
    unsure_in: [">1.34.3,<1.36.8"]
  time-out-is-unschedulable:
    summary: A pod whose search for devices timed out is Unschedulable, and waits for a change in the cluster
    link: https://github.com/kubernetes/kubernetes/pull/137607
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12"]
    unsure_in: [">1.34.3,<1.36.0"]
  KEP-5690:
    summary: The scheduler preempts no pod for the sake of its devices
    link: https://github.com/kubernetes/enhancements/issues/5690
    open_in: [">=1.34.0"]
    closed_by: preemption
  gang-conflicts-with-itself:
    summary: A pod of a gang fails to bind because another pod of the gang has allocated their claim
    link: https://github.com/kubernetes/kubernetes/issues/140053
    open_in: [">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3", ">=1.38.0,<=1.38.0"]
    unsure_in: [">1.36.8"]
  name-stays-with-device-plugin:
    summary: A node that has 0 of a device plugin's resource cannot serve that name from a DeviceClass
    link: https://github.com/kubernetes/kubernetes/pull/133784
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">1.34.3,<1.35.0"]
  kubelet-calls-old-device-plugin:
    summary: The kubelet takes a DRA device for one of the device plugin that had its name, and cannot start the container
    link: https://github.com/kubernetes/kubernetes/pull/141426
    open_in: [">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">1.35.12,<1.38.0"]
  deleted-class-takes-the-name:
    summary: Deleting one of two DeviceClasses with the same extendedResourceName leaves the resource unserved
    link: https://github.com/kubernetes/kubernetes/pull/141110
    open_in: [">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">1.35.12,<1.38.0"]
  mapped-extended-resource:
    summary: A pod is never bound if its extended resource is mapped to the node's CPUs
    link: https://github.com/kubernetes/kubernetes/issues/141467
    open_in: [">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">1.36.8,<1.38.0"]
  claims-escape-quota:
    summary: Any number of claims that say they are for one pod's extended resource are exempt from the ResourceQuota
    link: https://github.com/kubernetes/kubernetes/issues/135404
    open_in: [">=1.35.0,<=1.35.12"]
    unsure_in: [">1.35.12,<1.36.0"]
  empty-selector-is-silent:
    summary: A DeviceTaintRule with an empty selector taints every device, and the API server does not warn of it
    link: https://github.com/kubernetes/kubernetes/issues/141422
    open_in: [">=1.34.0,<=1.34.3", ">=1.35.0,<=1.35.12", ">=1.36.0,<=1.36.8", ">=1.37.0,<=1.37.3"]
    unsure_in: [">1.34.3,<1.38.0"]
