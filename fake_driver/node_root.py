"""A process in a pod reaches the node's files through NODE_ROOT; one on the node itself has them directly."""

import os
from pathlib import Path

NODE_ROOT = Path(os.environ.get("NODE_ROOT", "/"))
IN_POD = Path("/") != NODE_ROOT


def on_node(path: str | Path) -> Path:
    # /var/run is an absolute link, which under NODE_ROOT would lead back into the agent's own container.
    whole = Path(path)
    if whole.is_relative_to("/var/run"):
        whole = "/run" / whole.relative_to("/var/run")
    return NODE_ROOT / whole.relative_to("/")
