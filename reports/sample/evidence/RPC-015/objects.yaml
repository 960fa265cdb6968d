kind: Pod
metadata:
  name: pod-2
  namespace: dra-rpc-015-dd3269
  uid: bd5edf80-2a37-41c2-b08e-3684c3fa520c
  resourceVersion: '361'
  generation: 1
  creationTimestamp: '2026-12-29T16:08:01Z'
  labels:
    dra-conformance.test/run: c9b8f50f
spec:
  volumes:
  - name: never
    configMap:
      name: never-made
      defaultMode: 420
  containers:
  - name: main
    image: dra-conformance.test/busybox:local
    command:
    - sh
    - -c
    - trap 'exit 0' TERM; echo started; sleep 2147483647 & wait
    resources:
      claims:
      - name: claim-1
    volumeMounts:
    - name: never
      mountPath: /never
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: IfNotPresent
  restartPolicy: Always
  terminationGracePeriodSeconds: 2
  dnsPolicy: Default
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: node-1
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchFields:
          - key: metadata.name
            operator: In
            values:
            - node-1
  schedulerName: default-scheduler
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  priority: 0
  enableServiceLinks: false
  preemptionPolicy: PreemptLowerPriority
  resourceClaims:
  - name: claim-1
    resourceClaimName: claim-1
status:
  observedGeneration: 1
  phase: Pending
  conditions:
  - type: PodReadyToStartContainers
    observedGeneration: 1
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:01Z'
  - type: Initialized
    observedGeneration: 1
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:01Z'
  - type: Ready
    observedGeneration: 1
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:01Z'
    reason: ContainersNotReady
    message: 'containers with unready status: [main]'
  - type: ContainersReady
    observedGeneration: 1
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:01Z'
    reason: ContainersNotReady
    message: 'containers with unready status: [main]'
  - type: PodScheduled
    observedGeneration: 1
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:01Z'
  hostIP: 10.200.0.11
  hostIPs:
  - ip: 10.200.0.11
  startTime: '2026-12-29T16:08:01Z'
  containerStatuses:
  - name: main
    state:
      waiting:
        reason: ContainerCreating
    lastState: {}
    ready: false
    restartCount: 0
    image: dra-conformance.test/busybox:local
    imageID: ''
    started: false
    volumeMounts:
    - name: never
      mountPath: /never
  qosClass: BestEffort
---
kind: Pod
metadata:
  name: pod-4
  namespace: dra-rpc-015-dd3269
  uid: 25c247d3-00b9-41ca-be0f-b56fe7b0aaff
  resourceVersion: '363'
  generation: 1
  creationTimestamp: '2026-12-29T16:08:02Z'
  labels:
    dra-conformance.test/run: c9b8f50f
spec:
  volumes:
  - name: never
    configMap:
      name: never-made
      defaultMode: 420
  containers:
  - name: main
    image: dra-conformance.test/busybox:local
    command:
    - sh
    - -c
    - trap 'exit 0' TERM; echo started; sleep 2147483647 & wait
    resources:
      claims:
      - name: claim-3
    volumeMounts:
    - name: never
      mountPath: /never
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: IfNotPresent
  restartPolicy: Always
  terminationGracePeriodSeconds: 2
  dnsPolicy: Default
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
  nodeName: node-1
  securityContext: {}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchFields:
          - key: metadata.name
            operator: In
            values:
            - node-1
  schedulerName: default-scheduler
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  priority: 0
  enableServiceLinks: false
  preemptionPolicy: PreemptLowerPriority
  resourceClaims:
  - name: claim-3
    resourceClaimName: claim-3
status:
  observedGeneration: 1
  phase: Pending
  conditions:
  - type: PodReadyToStartContainers
    observedGeneration: 1
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:02Z'
  - type: Initialized
    observedGeneration: 1
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:02Z'
  - type: Ready
    observedGeneration: 1
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:02Z'
    reason: ContainersNotReady
    message: 'containers with unready status: [main]'
  - type: ContainersReady
    observedGeneration: 1
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:02Z'
    reason: ContainersNotReady
    message: 'containers with unready status: [main]'
  - type: PodScheduled
    observedGeneration: 1
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-29T16:08:02Z'
  hostIP: 10.200.0.11
  hostIPs:
  - ip: 10.200.0.11
  startTime: '2026-12-29T16:08:02Z'
  containerStatuses:
  - name: main
    state:
      waiting:
        reason: ContainerCreating
    lastState: {}
    ready: false
    restartCount: 0
    image: dra-conformance.test/busybox:local
    imageID: ''
    started: false
    volumeMounts:
    - name: never
      mountPath: /never
  qosClass: BestEffort
---
kind: ResourceClaim
metadata:
  name: claim-1
  namespace: dra-rpc-015-dd3269
  uid: 26c7ecbd-7fdc-43c7-882f-ee4489e81126
  resourceVersion: '355'
  creationTimestamp: '2026-12-29T16:08:01Z'
  labels:
    dra-conformance.test/run: c9b8f50f
  finalizers:
  - resource.kubernetes.io/delete-protection
spec:
  devices:
    requests:
    - name: device
      exactly:
        deviceClassName: gpu.example.com
        allocationMode: ExactCount
        count: 1
status:
  allocation:
    devices:
      results:
      - request: device
        driver: gpu.example.com
        pool: node-1
        device: gpu-0
    nodeSelector:
      nodeSelectorTerms:
      - matchFields:
        - key: metadata.name
          operator: In
          values:
          - node-1
    allocationTimestamp: '2026-12-29T16:08:01Z'
  reservedFor:
  - resource: pods
    name: pod-2
    uid: bd5edf80-2a37-41c2-b08e-3684c3fa520c
---
kind: ResourceClaim
metadata:
  name: claim-3
  namespace: dra-rpc-015-dd3269
  uid: 0109a48e-8ce0-4bd9-acd7-caa14df97311
  resourceVersion: '364'
  creationTimestamp: '2026-12-29T16:08:02Z'
  labels:
    dra-conformance.test/run: c9b8f50f
  finalizers:
  - resource.kubernetes.io/delete-protection
spec:
  devices:
    requests:
    - name: device
      exactly:
        deviceClassName: gpu.example.com
        allocationMode: ExactCount
        count: 1
status:
  allocation:
    devices:
      results:
      - request: device
        driver: gpu.example.com
        pool: node-1
        device: gpu-0
    nodeSelector:
      nodeSelectorTerms:
      - matchFields:
        - key: metadata.name
          operator: In
          values:
          - node-1
    allocationTimestamp: '2026-12-29T16:08:02Z'
  reservedFor:
  - resource: pods
    name: pod-4
    uid: 25c247d3-00b9-41ca-be0f-b56fe7b0aaff
---
kind: ResourceSlice
metadata:
  name: 00000-gpu.example.com-node-1-kb4dt
  generateName: 00000-gpu.example.com-node-1-
  uid: 3a935c67-c384-4edd-aca9-0d31c973a57b
  resourceVersion: '351'
  generation: 1
  creationTimestamp: '2026-12-29T16:08:01Z'
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: node-1
    uid: 7189f279-b210-4a37-9ca4-44fd8ceca166
    controller: true
spec:
  driver: gpu.example.com
  pool:
    name: node-1
    generation: 1
    resourceSliceCount: 1
  nodeName: node-1
  devices:
  - name: gpu-0
    attributes:
      driverVersion:
        version: 1.0.0
      index:
        int: 0
      model:
        string: LATEST-GPU-MODEL
      uuid:
        string: gpu-7bad7559-1636-cf0a-d725-6b33c29a8680
    capacity:
      compute:
        value: '100'
      memory:
        value: 80Gi
    allowMultipleAllocations: false
  - name: gpu-1
    attributes:
      driverVersion:
        version: 1.0.0
      index:
        int: 1
      model:
        string: LATEST-GPU-MODEL
      uuid:
        string: gpu-b16f4dbe-e5b6-3be1-7a31-20865aa74d76
    capacity:
      compute:
        value: '100'
      memory:
        value: 80Gi
    allowMultipleAllocations: false
  - name: gpu-2
    attributes:
      driverVersion:
        version: 1.0.0
      index:
        int: 2
      model:
        string: LATEST-GPU-MODEL
      uuid:
        string: gpu-cb96779b-7eb0-5a57-4bfa-22490dcc66a2
    capacity:
      compute:
        value: '100'
      memory:
        value: 80Gi
    allowMultipleAllocations: false
  - name: gpu-3
    attributes:
      driverVersion:
        version: 1.0.0
      index:
        int: 3
      model:
        string: LATEST-GPU-MODEL
      uuid:
        string: gpu-b2faef82-2b1a-8a70-c9a8-c907e12de336
    capacity:
      compute:
        value: '100'
      memory:
        value: 80Gi
    allowMultipleAllocations: false
  - name: gpu-4
    attributes:
      driverVersion:
        version: 1.0.0
      index:
        int: 4
      model:
        string: LATEST-GPU-MODEL
      uuid:
        string: gpu-6f49a8cc-0128-6abe-be95-e475703f3594
    capacity:
      compute:
        value: '100'
      memory:
        value: 80Gi
    allowMultipleAllocations: false
  - name: gpu-5
    attributes:
      driverVersion:
        version: 1.0.0
      index:
        int: 5
      model:
        string: LATEST-GPU-MODEL
      uuid:
        string: gpu-2e379ed9-e840-5a2f-ceb3-c1e1eaa8550a
    capacity:
      compute:
        value: '100'
      memory:
        value: 80Gi
    allowMultipleAllocations: false
  - name: gpu-6
    attributes:
      driverVersion:
        version: 1.0.0
      index:
        int: 6
      model:
        string: LATEST-GPU-MODEL
      uuid:
        string: gpu-99560044-5200-e943-a3a2-39a2e8682556
    capacity:
      compute:
        value: '100'
      memory:
        value: 80Gi
    allowMultipleAllocations: false
  - name: gpu-7
    attributes:
      driverVersion:
        version: 1.0.0
      index:
        int: 7
      model:
        string: LATEST-GPU-MODEL
      uuid:
        string: gpu-76f32a39-d3cb-6ce9-9079-5790288e01de
    capacity:
      compute:
        value: '100'
      memory:
        value: 80Gi
    allowMultipleAllocations: false
