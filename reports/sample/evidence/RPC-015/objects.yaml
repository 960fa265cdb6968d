kind: Pod
metadata:
  name: pod-2
  namespace: dra-rpc-015-9189d6
  uid: bff5e6dc-2bc3-4fae-932a-1036b460c7d5
  resourceVersion: '319'
  generation: 1
  creationTimestamp: '2026-12-25T04:42:28Z'
  labels:
    dra-conformance.test/run: fe5c9666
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
    lastTransitionTime: '2026-12-25T04:42:29Z'
  - type: Initialized
    observedGeneration: 1
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-25T04:42:29Z'
  - type: Ready
    observedGeneration: 1
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-25T04:42:29Z'
    reason: ContainersNotReady
    message: 'containers with unready status: [main]'
  - type: ContainersReady
    observedGeneration: 1
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-25T04:42:29Z'
    reason: ContainersNotReady
    message: 'containers with unready status: [main]'
  - type: PodScheduled
    observedGeneration: 1
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-25T04:42:29Z'
  hostIP: 10.200.0.11
  hostIPs:
  - ip: 10.200.0.11
  startTime: '2026-12-25T04:42:29Z'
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
  namespace: dra-rpc-015-9189d6
  uid: 43cfc1c5-ac4a-4bdb-b695-3e69389530f1
  resourceVersion: '323'
  generation: 1
  creationTimestamp: '2026-12-25T04:42:30Z'
  labels:
    dra-conformance.test/run: fe5c9666
spec:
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
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    imagePullPolicy: IfNotPresent
  restartPolicy: Always
  terminationGracePeriodSeconds: 2
  dnsPolicy: Default
  serviceAccountName: default
  serviceAccount: default
  automountServiceAccountToken: false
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
  schedulerName: nobody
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
  phase: Pending
  qosClass: BestEffort
---
kind: ResourceClaim
metadata:
  name: claim-1
  namespace: dra-rpc-015-9189d6
  uid: a10886b3-42d0-44ff-9969-663fc84e9a0e
  resourceVersion: '316'
  creationTimestamp: '2026-12-25T04:42:28Z'
  labels:
    dra-conformance.test/run: fe5c9666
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
  reservedFor:
  - resource: pods
    name: pod-2
    uid: bff5e6dc-2bc3-4fae-932a-1036b460c7d5
---
kind: ResourceClaim
metadata:
  name: claim-3
  namespace: dra-rpc-015-9189d6
  uid: 69fd9c82-146f-408e-9531-b08df3307c84
  resourceVersion: '325'
  creationTimestamp: '2026-12-25T04:42:30Z'
  labels:
    dra-conformance.test/run: fe5c9666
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
  reservedFor:
  - resource: pods
    name: pod-4
    uid: 43cfc1c5-ac4a-4bdb-b695-3e69389530f1
---
kind: ResourceSlice
metadata:
  name: 00000-gpu.example.com-node-1-7vp6j
  generateName: 00000-gpu.example.com-node-1-
  uid: 2ee22e99-7a68-4f30-af20-ecfe12415520
  resourceVersion: '314'
  generation: 1
  creationTimestamp: '2026-12-25T04:42:29Z'
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: node-1
    uid: d82766b3-edbc-45ec-b9fb-92aae168620a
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
