"""A process in a pod reaches the node's files through NODE_ROOT; one on the node itself has them directly."""

import os
from functools import cache
from pathlib import Path

from node_common.home import KUBELET_ROOT

NODE_ROOT = Path(os.environ.get("NODE_ROOT", "/"))
IN_POD = Path("/") != NODE_ROOT
_MOST_LINKS = 40


def on_node(path: str | Path) -> Path:
    # /var/run is an absolute link, which under NODE_ROOT would lead back into the agent's own container.
    whole = Path(path)
    if whole.is_relative_to("/var/run"):
        whole = "/run" / whole.relative_to("/var/run")
    elif IN_POD and whole.is_relative_to(KUBELET_ROOT):
        whole = real_kubelet_root() / whole.relative_to(KUBELET_ROOT)
    return NODE_ROOT / whole.relative_to("/")


@cache
def real_kubelet_root() -> Path:
    """Without links, which are followed as the node would. Some distributions link to the kubelet's real folder."""
    path = KUBELET_ROOT
    for _ in range(_MOST_LINKS):
        link = next((one for one in (*reversed(path.parents), path) if os.path.islink(f"{NODE_ROOT}{one}")), None)
        if link is None:
            break
        path = Path(os.path.normpath(link.parent / os.readlink(f"{NODE_ROOT}{link}") / path.relative_to(link)))
    return path
