apiVersion: v1
kind: ConfigMap
metadata: {name: fake-driver-settings}
data: {devices: "3"}
