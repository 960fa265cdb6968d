# kind applies this file, and fails if it holds nothing. This image has no storage provisioner.
apiVersion: v1
kind: ConfigMap
metadata: {name: no-storage-daemon, namespace: kube-system}
