# DRANET, which moves network links into pods through NRI. Put its program on PATH first.
driver: dra.net
deviceClass: dra.net

launch:
  command:
    - dranet
    - --kubeconfig=$(KUBECONFIG)
    - --hostname-override=$(NODE_NAME)
    # Without this it probes cloud metadata addresses.
    - --cloud-provider-hint=NONE
    - --bind-address=127.0.0.1:9177

delivery: nri
sharing: false
statePaths: [/var/run/dranet/dranet.db]

hooks:
  # In the node's own network namespace. Where the kernel has no dummy links, ifb links are as inert.
  setUp: |
    for link in dratest0 dratest1; do
      ip link show $link || ip link add $link type dummy || ip link add $link type ifb
    done
  inspect: ls /sys/class/net | grep ^dratest

claim:
  # Never the node's real links.
  selector: >-
    "ifName" in device.attributes["dra.net"] && device.attributes["dra.net"].ifName.startsWith("dratest")

probe:
  command: [sh, -c, "ls /sys/class/net | grep -q ^dratest"]

configs:
  valid:
    - interface: {mtu: 1400}
    - interface: {mtu: 1300, forwarding: true}
    - interface: {name: dratest9}
  invalid:
    - interface: {mtu: -1}
  expectations:
    - parameters: {interface: {mtu: 1400}}
      inContainer: grep -qx 1400 /sys/class/net/dratest*/mtu
    - parameters: {interface: {addresses: [192.0.2.10/24]}}
      inContainer: ip address show | grep -q 192.0.2.10/24
    - parameters:
        interface: {addresses: [198.51.100.10/24], gsoMaxSize: 32768}
        routes: [{destination: 203.0.113.0/24, gateway: 198.51.100.1, table: 100}]
        rules: [{priority: 100, source: 198.51.100.10/32, table: 100}]
        neighbors: [{destination: 198.51.100.1, hardwareAddr: "02:00:00:00:00:01"}]
      inContainer: ip route show table 100 | grep -q 203.0.113.0/24 && ip rule | grep -q 198.51.100.10
