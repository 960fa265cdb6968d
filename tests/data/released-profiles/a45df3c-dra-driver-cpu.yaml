# dra-driver-cpu, which pins containers to cores through NRI. Put its program on PATH first.
driver: dra.cpu
deviceClass: dra.cpu

launch:
  command:
    - dracpu
    - --kubeconfig=$(KUBECONFIG)
    - --hostname-override=$(NODE_NAME)
    - --bind-address=127.0.0.1:8080
