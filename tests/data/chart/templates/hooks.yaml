{{- range .Values.hooks }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ . }}
  annotations: {helm.sh/hook: {{ . }} }
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      securityContext: {runAsNonRoot: true}
      containers:
        - name: hook
          image: example.test/whole/tools:v1
          imagePullPolicy: Always
          args: [/opt/whole/shell, -ec, {{ $.Values.hookScript | quote }}]
---
{{- end }}
