# What each Kubernetes version has. Checks ask for features, never for version numbers.

versions:
  "1.34":
    # Feature: the gates and API groups that it needs. Clusters that the harness starts turn them all on.
    features:
      device-health: {gates: [ResourceHealthStatus]}
      device-taints: {gates: [DRADeviceTaints]}
      taint-rules: {gates: [DRADeviceTaints], api: resource.k8s.io/v1alpha3}
      consumable-capacity: {gates: [DRAConsumableCapacity]}
      claim-device-status: {gates: [DRAResourceClaimDeviceStatus]}

# Wanted behaviour that Kubernetes lacks, and the releases that lack it.
# In `open_in` the gap must show, or its check fails. In `unsure_in`, which holds patch releases that were not run
# and may have the fix, either result is accepted. In any other release the wanted behaviour must hold.
gaps:
  KEP-5322:
    summary: The kubelet retries a prepare that can never succeed
    link: https://github.com/kubernetes/enhancements/issues/5322
    open_in: [">=1.34.0"]
  KEP-5517:
    summary: Resources given out by claims and by requests are counted apart
    link: https://github.com/kubernetes/enhancements/issues/5517
    open_in: [">=1.34.0"]
  rejected-pods-stay:
    summary: Nothing removes a pod that failed with UnexpectedAdmissionError
    link: https://github.com/kubernetes/kubernetes/issues/125579
    open_in: [">=1.34.0"]
  health-of-template-claims:
    summary: Pod status shows no health for a claim made from a template
    link: https://github.com/kubernetes/kubernetes/pull/134875
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">1.34.3,<1.35.0"]
  health-of-renamed-claims:
    summary: Pod status shows no health for a claim that the pod calls by another name
    link: https://github.com/kubernetes/kubernetes/pull/134875
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">1.34.3,<1.37.0"]
  tolerations-not-allocated:
    summary: The scheduler leaves a claim's tolerations out of its allocation, so NoExecute evicts at once
    link: https://github.com/kubernetes/kubernetes/pull/134479
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">1.34.3,<1.35.0"]
  devices-doubled-by-retry:
    summary: A claim that is prepared again lists its devices twice, and the API server then refuses the pod's status
    link: https://github.com/kubernetes/kubernetes/pull/140274
    open_in: [">=1.34.0,<=1.34.3"]
    unsure_in: [">1.34.3,<1.37.0"]
