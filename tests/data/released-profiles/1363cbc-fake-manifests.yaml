# Launch by manifests.
driver: packaged.dra-conformance.test
deviceClass: packaged.dra-conformance.test
launch:
  manifests: [../fake-driver/manifests.yaml]
