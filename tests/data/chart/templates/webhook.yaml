apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: own}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: webhook}
spec: {secretName: webhook-tls, issuerRef: {name: own}, dnsNames: ["webhook.{{ .Release.Namespace }}.svc"]}
---
apiVersion: v1
kind: Service
metadata: {name: webhook}
spec:
  selector: {app: webhook}
  ports: [{name: https, port: 443, targetPort: https}]
---
apiVersion: v1
kind: Service
metadata: {name: plain}
spec:
  selector: {app: webhook}
  ports: [{port: 443, targetPort: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: webhook}
spec:
  selector: {matchLabels: {app: webhook}}
  template:
    metadata: {labels: {app: webhook}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: webhook
          image: $(FAKE_DRIVER_IMAGE)
          command: [python, -c, {{ .Files.Get "webhook.py" | quote }}]
          ports: [{name: https, containerPort: 8443}]
          readinessProbe: {tcpSocket: {port: https}, periodSeconds: 1}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: webhook-tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Release.Name }}
  annotations: {cert-manager.io/inject-ca-from: "{{ .Release.Namespace }}/webhook"}
webhooks:
  - name: {{ .Values.driverName }}
    rules: [{apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [resourceclaims]}]
    clientConfig: {service: {namespace: {{ .Release.Namespace }}, name: webhook}}
    admissionReviewVersions: [v1]
    sideEffects: None
