{{- if not (.Capabilities.APIVersions.Has "resource.k8s.io/v1/DeviceClass") }}{{ fail "no kinds" }}{{ end }}
apiVersion: whole.dra-conformance.test/v1
kind: AllowList
metadata: {name: all}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Release.Name }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Name }} }
rules:
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, create, update]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ .Release.Name }} }
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }} }
subjects: [{kind: ServiceAccount, name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }} }]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ .Release.Name }} }
spec:
  selector: {matchLabels: {app: plugin}}
  template:
    metadata: {labels: {app: plugin}}
    spec:
      serviceAccountName: {{ .Release.Name }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      containers:
        - name: plugin
          image: $(FAKE_DRIVER_IMAGE)
          command: [python, -m, fake_driver, serve, "--name={{ .Values.driverName }}"]
          args: ["--devices={{ if lookup "v1" "Namespace" "" "kube-system" }}3{{ else }}1{{ end }}"]
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts:
            - {name: plugins, mountPath: /var/lib/kubelet/plugins}
            - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: cdi, mountPath: /var/run/cdi}
      volumes:
        - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
