# The native backend's kubelet. Credentials, the limit on open files and the pace of status updates are added per node.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration

# A failed prepare is retried at the next resync: every 2 s with this, every 60 to 90 s without.
syncFrequency: 1s
# The stock value. Left out, it would follow the pace of status updates, and an idle node would write every second.
nodeStatusReportFrequency: 5m

authentication:
  anonymous: {enabled: false}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
# Lowering it takes CAP_SYS_RESOURCE.
oomScoreAdj: 0
# A full host disk must not evict pods or remove the only image, which cannot be pulled again.
evictionHard: {memory.available: "0%"}
imageGCHighThresholdPercent: 100
