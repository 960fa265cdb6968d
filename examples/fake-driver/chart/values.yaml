# `dra-conformance images build` makes an image that holds the fake driver.
image: ""
driverName: charted.dra-conformance.test
# Further drivers in the same pod, each with a DeviceClass of its name.
otherDrivers: []
# Faults, as `python -m fake_driver serve --fault` takes them.
faults: []
# A ConfigMap whose key `devices` is the number of devices. Without one there are two.
settings: ""
readinessProbe: null
