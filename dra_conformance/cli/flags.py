"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dra_conformance.cluster.options import HELP, KUBELET_ROOT_VARIABLE, TIMEOUT_SCALE_VARIABLE


def flag(name: str, metavar: str | None = None, **settings: Any) -> Any:
    return typer.Option(f"--{name}", help=HELP[name], metavar=metavar, show_default=False, **settings)


Features = Annotated[list[str] | None, flag("feature", "NAME")]
Backend = Annotated[str, flag("backend", "NAME")]
Kubernetes = Annotated[str | None, flag("kubernetes", "VERSION|DIR")]
FeatureGates = Annotated[list[str] | None, flag("feature-gates", "NAME=BOOL,...")]
TimeoutScale = Annotated[float, flag("timeout-scale", "FACTOR", envvar=TIMEOUT_SCALE_VARIABLE)]
Details = Annotated[bool, flag("details")]
Sudo = Annotated[bool, flag("sudo")]
HostDevices = Annotated[bool, flag("host-devices")]
NodeImage = Annotated[str | None, flag("node-image", "IMAGE")]
ImageRegistry = Annotated[str | None, flag("image-registry", "HOST/PATH")]
Kubeconfig = Annotated[Path | None, flag("kubeconfig", "FILE")]
Context = Annotated[str | None, flag("context", "NAME")]
KubeletRootDir = Annotated[str | None, flag("kubelet-root-dir", "DIR", envvar=KUBELET_ROOT_VARIABLE)]
