# Launch by Helm chart, with values and an object to create first.
driver: charted.dra-conformance.test
deviceClass: charted.dra-conformance.test
launch:
  namespace: fake-driver
  before: [../fake-driver/settings.yaml]
  helm:
    chart: ../fake-driver/chart
    values:
      image: $(FAKE_DRIVER_IMAGE)
      settings: fake-driver-settings
