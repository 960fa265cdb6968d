{{- $drivers := prepend .Values.otherDrivers .Values.driverName }}
{{- range $drivers }}
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: {{ . }} }
spec:
  selectors: [{cel: {expression: 'device.driver == "{{ . }}"'}}]
---
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }} }
spec:
  selector: {matchLabels: {app: {{ .Release.Name }} }}
  template:
    metadata: {labels: {app: {{ .Release.Name }} }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        {{- range $number, $name := $drivers }}
        - name: plugin{{ if $number }}-{{ $number }}{{ end }}
          image: {{ required "Set image" $.Values.image | quote }}
          imagePullPolicy: IfNotPresent
          command: [python, -m, fake_driver, serve]
          args:
            - --name={{ $name }}
            {{- range $.Values.faults }}
            - {{ printf "--fault=%s" . | quote }}
            {{- end }}
            {{- if $.Values.settings }}
            - --devices=$(devices)
          envFrom: [{configMapRef: {name: {{ $.Values.settings }} }}]
            {{- end }}
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          readinessProbe: {{ toJson $.Values.readinessProbe }}
          volumeMounts:
            - {name: plugins, mountPath: /var/lib/kubelet/plugins}
            - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: cdi, mountPath: /var/run/cdi}
        {{- end }}
      volumes:
        - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
