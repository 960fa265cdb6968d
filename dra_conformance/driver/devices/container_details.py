"""A closer look into a container: the contents of what the driver mounted, and the settings of its links."""

import shlex
from collections.abc import Iterable

from dra_conformance.driver.devices.container_edits import LINK, MOUNT, Edit
from dra_conformance.driver.devices.facts import FILE, LINK_SETTING
from node_agent.inspect.mounted_files import LARGEST, MOST_FILES, is_worth_reading

_SEPARATOR = "\n--dra-conformance-- "
# Only a regular file is opened. An image without `head` shows no files, and one without `ip` no addresses.
_FUNCTIONS = rf"""
part() {{ printf '\n--dra-conformance-- %s\n' "$1"; }}
mounted() {{
  left={MOST_FILES}
  case $(stat -f -c %T "$1") in sysfs|proc|cgroup*|debugfs|tracefs) return;; esac
  for file in "$1" "$1"/* "$1"/*/*; do
    case $file in *.so|*.so.*) continue;; esac
    if [ -f "$file" ] && [ -s "$file" ]; then
      part "{FILE}:$file"; head -c {LARGEST} "$file"
      left=$((left - 1)); [ $left -gt 0 ] || return
    fi
  done
}}
link() {{
  for file in /sys/class/net/"$1"/mtu /sys/class/net/"$1"/flags /sys/class/net/"$1"/tx_queue_len \
    /proc/sys/net/ipv4/conf/"$1"/forwarding /proc/sys/net/ipv4/conf/"$1"/rp_filter /proc/sys/net/ipv4/conf/"$1"/arp_*
  do
    part "{LINK_SETTING}:$1 ${{file##*/}}"; cat "$file"
  done
  part "{LINK_SETTING}:$1 address"
  ip -o address show dev "$1" scope global | while read -r _ _ _ address _; do echo "$address"; done
  part "{LINK_SETTING}:$1 route"
  ip -4 route show table all dev "$1" | while read -r to rest; do
    case $to in local|broadcast) ;; *) echo "$to $rest";; esac
  done
}}
exec 2>/dev/null
"""


def command(gained: Iterable[Edit]) -> list[str]:
    calls = [
        shlex.join(["link" if edit.kind == LINK else "mounted", edit.name])
        for edit in sorted(gained)
        if edit.kind == LINK or (edit.kind == MOUNT and is_worth_reading(edit.name))
    ]
    return ["sh", "-c", _FUNCTIONS + "\n".join([*calls, "true"])]


def parse(output: str) -> list[Edit]:
    parts = (part.partition("\n")[::2] for part in output.split(_SEPARATOR)[1:])
    found = [Edit(*title.partition(":")[::2], text) for title, text in parts if text]
    return [edit for edit in found if edit.kind == LINK_SETTING or (edit.kind == FILE and is_worth_reading(edit.name))]
