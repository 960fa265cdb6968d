"""What a container has, seen from inside it with one command."""

import re
from collections import defaultdict
from collections.abc import Iterable

import msgspec

from dra_conformance.audit.cores import parse_cpu_list
from dra_conformance.driver.devices.container_edits import CORES, DEVICE_NODE, LINK, MOUNT, VARIABLE, Edit, Edits
from node_common import mountinfo

_SEPARATOR = "\n--dra-conformance--\n"
# A profile's image is only sure to have sh and cat. The arguments are further paths to look for.
_SCRIPT = """
part() { printf '\\n--dra-conformance--\\n'; }
cat /proc/1/environ; part
cat /proc/1/mountinfo; part
cat /proc/1/status; part
for link in /sys/class/net/*/; do
  address=; read -r address < "${link}address"; link=${link%/}; echo "${link##*/} $address"
done 2>/dev/null; part
for path; do if [ -e "$path" ]; then echo "$path"; fi; done; part
set --
for node in /dev/* /dev/*/* /dev/*/*/*; do
  case $node in /dev/fd/*|/dev/pts/*) continue;; esac
  if [ ! -L "$node" ] && { [ -c "$node" ] || [ -b "$node" ]; }; then set -- "$@" "$node"; fi
done
stat -c '%n %t:%T' "$@" 2>/dev/null || printf '%s \\n' "$@"
"""
# Kubernetes and the runtime set these by the pod's own name, or by the cluster's.
_OF_THE_POD = ("HOSTNAME", "KUBERNETES_SERVICE_", "KUBERNETES_PORT")


class ContainerView(msgspec.Struct, frozen=True):
    variables: dict[str, str] = {}
    # By path or name, each with what tells it from another of that name.
    device_nodes: dict[str, str] = {}
    mounts: dict[str, str] = {}
    links: dict[str, str] = {}
    cores: frozenset[int] = frozenset()
    # Those of the paths that were asked about which exist.
    paths: frozenset[str] = frozenset()

    def lacks(self, edits: Iterable[Edit]) -> list[Edit]:
        """The CDI edits that did not reach it. Several devices may set one variable, and any of their values does."""
        values = defaultdict(set)
        for edit in (edits := list(edits)):
            values[edit.key].add(edit.value)
        return [
            edit
            for edit in edits
            if (edit.kind == VARIABLE and self.variables.get(edit.name) not in values[edit.key])
            or (edit.kind in (DEVICE_NODE, MOUNT) and edit.name not in self.paths)
        ]

    def beyond(self, control: "ContainerView") -> Edits:
        """What it has that a container without a claim has not."""
        gained = {
            Edit(VARIABLE, name, value)
            for name, value in self.variables.items()
            if control.variables.get(name) != value and not name.startswith(_OF_THE_POD)
        }
        for kind, own, usual in (
            (DEVICE_NODE, self.device_nodes, control.device_nodes),
            (MOUNT, self.mounts, control.mounts),
            (LINK, self.links, control.links),
        ):
            gained |= {Edit(kind, name, value) for name, value in own.items() if name not in usual}
        if self.cores < control.cores:
            gained.add(Edit(CORES, "", ",".join(map(str, sorted(self.cores)))))
        return frozenset(gained)

    def shows(self, edit: Edit) -> bool:
        """Whether it has a variable, device node or link of another container's."""
        if edit.kind == VARIABLE:
            return self.variables.get(edit.name) == edit.value
        return edit.name in {DEVICE_NODE: self.device_nodes, LINK: self.links}.get(edit.kind, {})


def view_command(edits: Iterable[Edit] = ()) -> list[str]:
    return ["sh", "-c", _SCRIPT, "sh", *sorted(edit.name for edit in edits if edit.kind in (DEVICE_NODE, MOUNT))]


def parse_view(output: str) -> ContainerView:
    environment, mounts, status, links, paths, nodes = output.rsplit(_SEPARATOR, 5)
    allowed = re.search(r"^Cpus_allowed_list:(.*)", status, re.MULTILINE)
    return ContainerView(
        variables=dict(variable.partition("=")[::2] for variable in environment.split("\0") if variable),
        device_nodes=dict(line.rpartition(" ")[::2] for line in nodes.splitlines() if line.strip()),
        mounts={mount.path: mount.root for mount in mountinfo.parse(mounts)},
        links=dict(line.partition(" ")[::2] for line in links.splitlines() if line),
        cores=parse_cpu_list(allowed[1] if allowed else ""),
        paths=frozenset(paths.splitlines()),
    )
