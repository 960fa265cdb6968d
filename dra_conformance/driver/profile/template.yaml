# A dra-conformance driver profile. Paths are relative to this file.
# Check it with `dra-conformance validate FILE`, and run it with `dra-conformance run --driver FILE`.
# For completion in an editor: `dra-conformance validate --schema > profile.schema.json`.

driver: $driver
# Created, selecting this driver, unless it exists.
deviceClass: $device_class
# For the conformance statement, if neither the program's build info nor the image's tag gives it.
# version: v1.0.0

$launch

# All that follows is optional. Each field adds checks or fits them to the driver.

# The manifests that you ship for users to try: folders or files. Each runs under both oracles.
$demos

# Labels for the node, if the driver's pods select their nodes.
# nodeLabels: {example.com/gpu.present: "true"}

# Further classes to judge, also of another driver in the install. Left out, those that the launch makes.
# otherDeviceClasses:
#   - vfio.example.com
#   - {name: nic.example.com, probe: {command: [ip, link, show, net1]}}   # also driver, template, configs

# The version before, in the same form as launch. Adds upgrade and rollback.
# previous:
#   command: [./bin/kubeletplugin-v1]

# claim:
#   selector: device.attributes["$driver"].index >= 6   # the devices that are safe to test on
#   tolerations: [{key: example.com/testing, operator: Exists}]
#   template:                                           # a claim's spec, in place of the smallest that works
#     devices:
#       requests: [{name: gpu, exactly: {deviceClassName: $device_class}}]

# For the checks' pods.
# tolerations: [{key: example.com/gpu, operator: Exists}]

# Opaque parameters. Without them, most checks of configuration are skipped.
# configs:
#   valid: [{apiVersion: example.com/v1, kind: Config, mode: fast}]
#   invalid: [{apiVersion: example.com/v1, kind: Config, mode: backwards}]
#   expectations:                     # more valid parameters, with shell scripts that must succeed with them
#     - parameters: {apiVersion: example.com/v1, kind: Config, mode: quiet}
#       inContainer: grep -q quiet /etc/gpu.conf
#       onNode: grep -q quiet /run/example/$$DEVICE

# Exits with 0 in a container that has the device, and only there. Needed if the run cannot see the device.
# probe:
#   command: [test, -c, /dev/gpu0]
#   image: example.com/tools:dev      # in place of busybox; it needs sh, sleep and cat

# Left out, each of these is discovered.
# delivery: cdi                       # or nri, or both
# sharing: true                       # several pods can use one claim
# pinsCpus: false                     # claims give containers their own cores

# The state that one check damages and then restores. Left out, the driver's folder under the kubelet's plugins.
# statePaths: [/var/lib/example/state.db]

# Shell scripts that run on the node.
# hooks:
#   setUp: mkdir -p /run/example               # before the launch, and after each reboot
#   breakDevice: touch /run/example/$$DEVICE.bad
#   healDevice: rm /run/example/$$DEVICE.bad
#   inspect: ls /run/example                   # must print the same whenever nothing is prepared

# Programs that play hardware on the node. They start after setUp and before the driver, and again if they exit.
# standIns:
#   - command: [./bin/mock-daemon]             # also env and files
#     ready: test -S /run/example/daemon.sock

# A waived MUST makes the verdict partial.
# waivers:
#   - {check: RPC-015, reason: Overlaps are refused from v2 on}

# Failures that still show in the report, and do not fail the job. `dra-conformance known-failures` writes the list.
# knownFailures:
#   - {check: REC-005, reason: https://example.com/issues/12}
