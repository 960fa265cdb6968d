# Two Prow jobs that test Kubernetes' main branch each night. Replace OWNER and the dashboard.
# Results go to $ARTIFACTS, where Spyglass and Testgrid find junit_dra-conformance.xml.
periodics:
  - name: ci-dra-conformance-master
    cron: "17 3 * * *"
    annotations:
      testgrid-dashboards: my-dashboard
      description: What Kubernetes does when a DRA driver or a node fails
    decorate: true
    decoration_config: &decoration
      timeout: 3h
      # Once interrupted, the run takes its clusters down and writes the results so far.
      grace_period: 5m
    extra_refs: &repositories
      # The first is the working directory.
      - {org: OWNER, repo: dra-conformance, base_ref: main}
      - {org: kubernetes, repo: kubernetes, base_ref: master, path_alias: k8s.io/kubernetes}
    spec:
      containers:
        - &container
          # It needs git, make, Python 3.11 or later, and the Go that Kubernetes' go.mod asks for.
          image: golang:bookworm
          command: [bash, -ec]
          args:
            - |
              apt-get update && apt-get install --yes python3-venv
              make .venv/.runnable
              exec .venv/bin/dra-conformance run --slow --strict --backend native --kubernetes "$GOPATH/src/k8s.io/kubernetes"
          env:
            - {name: DRA_CONFORMANCE_STATE, value: /state/clusters}
          # The native backend makes namespaces, mounts and cgroups.
          securityContext: {privileged: true}
          resources:
            requests: {cpu: "4", memory: 8Gi}
            limits: {cpu: "4", memory: 8Gi}
          # An overlay cannot keep its changes on the container's own overlay.
          volumeMounts:
            - {name: state, mountPath: /state}
      volumes: &volumes
        - {name: state, emptyDir: {}}

  - name: ci-dra-conformance-allocation-master
    cron: "17 3 * * *"
    annotations:
      testgrid-dashboards: my-dashboard
      description: The scheduler's DRA allocations against a reference, with a new seed each night
    decorate: true
    decoration_config: *decoration
    extra_refs: *repositories
    spec:
      containers:
        - <<: *container
          args:
            - |
              apt-get update && apt-get install --yes python3-venv
              make .venv/.runnable
              exec .venv/bin/dra-conformance run allocation --seed "$(date +%s)" --worlds 10000 --backend native --kubernetes "$GOPATH/src/k8s.io/kubernetes"
      volumes: *volumes
