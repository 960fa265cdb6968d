"""An archive as `docker save` writes it of a multi-platform image: it lists all platforms, and holds one."""

import hashlib
import json

from dra_conformance.cluster import image_archive, workload_image
from dra_conformance.cluster.toolchain import node_parts, pins

NAME = "dra-conformance.test/multi-platform:1"
_OCI = "application/vnd.oci.image"


def write(file):
    blobs = {}

    def described(kind, content, *, held=True):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(content).hexdigest()
        blobs.update({f"blobs/sha256/{digest}": content} if held else {})
        return {"mediaType": f"{_OCI}.{kind}", "digest": f"sha256:{digest}", "size": len(content)}

    def manifest(architecture, *, held):
        platform = {"os": "linux", "architecture": architecture}
        layer = described("layer.v1.tar", workload_image.layer(node_parts.busybox().read_bytes()), held=held)
        rootfs = {"type": "layers", "diff_ids": [layer["digest"]]}
        config = described("config.v1+json", platform | {"config": {"Env": ["PATH=/bin"]}, "rootfs": rootfs}, held=held)
        body = {"schemaVersion": 2, "mediaType": f"{_OCI}.manifest.v1+json", "config": config, "layers": [layer]}
        return described("manifest.v1+json", body, held=held) | {"platform": platform}

    manifests = [manifest(one, held=one == pins.go_architecture()) for one in ("386", "amd64", "arm", "arm64")]
    index = described(
        "index.v1+json", {"schemaVersion": 2, "mediaType": f"{_OCI}.index.v1+json", "manifests": manifests}
    )
    top = {"schemaVersion": 2, "manifests": [index | {"annotations": {"io.containerd.image.name": NAME}}]}
    files = {"oci-layout": b'{"imageLayoutVersion":"1.0.0"}', "index.json": json.dumps(top).encode()}
    file.write_bytes(image_archive.layer(files | blobs))
    return file
