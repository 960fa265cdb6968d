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
    open_in: [">=1.34.0,<1.35.0"]
  health-of-renamed-claims:
    summary: Pod status shows no health for a claim that the pod calls by another name
    link: https://github.com/kubernetes/kubernetes/pull/134875
    open_in: [">=1.34.0,<1.36.0"]
