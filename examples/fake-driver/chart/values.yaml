# `dra-conformance images build` makes an image that holds the fake driver.
image: ""
driverName: charted.dra-conformance.test
# Faults, as `python -m fake_driver serve --fault` takes them.
faults: []
# A ConfigMap whose key `devices` is the number of devices. Without one there are two.
settings: ""
readinessProbe: null
