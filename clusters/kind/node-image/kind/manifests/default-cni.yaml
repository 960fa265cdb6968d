# kind applies this file, and fails if it holds nothing. The node's boot script sets the pods' network up.
apiVersion: v1
kind: ConfigMap
metadata: {name: no-cni-daemon, namespace: kube-system}
