"""A node image for machines with no registry: Debian's packages, the pinned binaries and clusters/kind/node-image."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from packaging.version import Version

from dra_conformance.cluster.kind import packages
from dra_conformance.cluster.kind.engine import Engine, EngineError
from dra_conformance.cluster.toolchain import cache, node_parts, pins, releases
from dra_conformance.paths import cache_dir

# On an image that this recipe made, and on any that is derived from one.
LABEL = "dra-conformance.test/recipe"
_FILES = packages.DEFINITIONS / "node-image"
_CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_PARTS = (releases.CONTAINERD, releases.RUNC, releases.CNI, releases.ETCD)
_IPTABLES = "usr/sbin/xtables-nft-multi"
# The names that kubeadm and the node's containerd ask for. built-image.yaml has etcd's tag too.
_KUBEADM_REGISTRY, _ETCD, _PAUSE = "registry.k8s.io", "etcd:3.5.16-0", "dra-conformance.test/pause:local"


@dataclass(frozen=True)
class Link:
    target: str


# By path in the image.
Files = Mapping[str, Path | bytes | Link]

# Debian's package scripts would make these.
_IPTABLES_LINKS = {
    f"usr/sbin/{family}{verb}": Link("xtables-nft-multi")
    for family in ("iptables", "ip6tables")
    for verb in ("", "-save", "-restore")
}


def name(release: Version) -> str:
    """The tag follows the recipe, so that an image from an older one is never taken for it."""
    sources = [Path(__file__), *sorted(filter(Path.is_file, _FILES.rglob("*")))]
    # A cache entry's name has the part's version, and where it is from.
    parts = [folder and folder.relative_to(cache_dir()) for folder in map(node_parts.cached, _PARTS)]
    content = b"".join(map(Path.read_bytes, sources)) + f"{packages.key('node')} {parts}".encode()
    return f"dra-conformance.test/node:v{release}-{hashlib.sha256(content).hexdigest()[:12]}"


def is_fetched(release: Version) -> bool:
    has_base = cache.lookup(packages.key("node")) and releases.cached(releases.KUBERNETES, release)
    return bool(has_base) and all(map(node_parts.cached, _PARTS))


def fetch(release: Version) -> list[Path]:
    return [packages.tree("node"), releases.obtain(releases.KUBERNETES, release), *node_parts.obtain(_PARTS)]


def build(engine: Engine, release: Version) -> str:
    """Put the image into the engine's store, unless it is there. Returns its name."""
    if engine.inspect_image(name(release)):
        return name(release)
    tree, binaries, *folders = fetch(release)
    image = name(release)
    programs = {one: folder / one for part, folder in zip(_PARTS, folders, strict=True) for one in part.programs}
    print(f"Building the node image {image}", file=sys.stderr)
    changes = [
        'ENTRYPOINT ["/usr/local/bin/boot"]',
        "ENV container=docker",
        "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin",
        "STOPSIGNAL SIGKILL",
        f"LABEL {LABEL}=true",
    ]
    command = ["import", *(f"--change={change}" for change in changes), "-", image]
    with engine.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert process.stdin
        try:
            with suppress(BrokenPipeError):
                _write_root(process.stdin, release, tree, binaries, programs)
        except BaseException:
            # Were its input just closed, the engine would keep half an image.
            process.kill()
            raise
        _, complaint = process.communicate()
    if process.returncode:
        raise EngineError(f"{engine.program} cannot import the node image: {complaint.decode(errors='replace')}")
    return image


def _write_root(output: IO[bytes], release: Version, tree: Path, binaries: Path, programs: dict[str, Path]) -> None:
    files: dict[str, Path | bytes | Link] = {}
    files |= _below(tree, "")
    files |= _below(_FILES, "")
    files |= _IPTABLES_LINKS
    files |= {f"usr/bin/{program}": binaries / program for program in ("kubeadm", "kubectl", "kubelet")}
    files |= {f"usr/bin/{program}": programs[program] for program in releases.CONTAINERD.programs}
    files |= {f"opt/cni/bin/{plugin}": programs[plugin] for plugin in releases.CNI.programs}
    files |= {"usr/sbin/runc": programs["runc"], "kind/version": f"v{release}".encode()}
    # conda-forge's runc comes with a newer one than Debian 12 has.
    for library in programs["runc"].parents[1].glob("lib/libseccomp.so.2"):
        files[str(packages.library_folder(tree).relative_to(tree) / library.name)] = library.resolve()
    files["var/run"] = Link("/run")
    etcd = programs["etcd"]

    node_tags = [_PAUSE, f"{_KUBEADM_REGISTRY}/kube-proxy:v{release}"]
    extensions = packages.library_folder(tree) / "xtables"
    for_node = _runnable(tree, binaries / "kube-proxy", tree / "usr/bin/sleep") | _runnable(tree, tree / _IPTABLES)
    for_node |= _IPTABLES_LINKS | {_IPTABLES: tree / _IPTABLES} | _below(extensions, str(extensions.relative_to(tree)))
    plane_tags = [f"{_KUBEADM_REGISTRY}/{tag}" for tag in (_ETCD, *(f"{name}:v{release}" for name in _CONTROL_PLANE))]
    for_plane = _runnable(tree, etcd, tree / "usr/bin/dash", *(binaries / name for name in _CONTROL_PLANE))
    for_plane |= {"usr/local/bin/etcd": _FILES / "kind/etcd", "usr/bin/etcd": etcd}
    with tempfile.TemporaryDirectory(prefix="dra-conformance-node-") as folder:
        files["kind/images/node.tar"] = _image(Path(folder, "node.tar"), node_tags, for_node)
        files["kind/images/control-plane.tar"] = _image(Path(folder, "control-plane.tar"), plane_tags, for_plane)
        write_tar(output, files)


def _below(folder: Path, prefix: str) -> dict[str, Path | bytes | Link]:
    return {
        str(prefix / path.relative_to(folder)): Link(str(path.readlink())) if path.is_symlink() else path
        for path in sorted(folder.rglob("*"))
    }


def _runnable(tree: Path, *programs: Path) -> dict[str, Path | bytes | Link]:
    """The programs, with the libraries that they load."""
    libraries = packages.library_folder(tree)
    loader = Path(packages.command_in(tree, "")[0])
    # iptables' extensions load libm.
    needed = {"libm.so.6", *(found.name for program in programs for found in packages.libraries_of(tree, program))}
    return {
        **{f"usr/local/bin/{program.name}": program for program in programs},
        **{str(libraries.relative_to(tree) / name): (libraries / name).resolve() for name in sorted(needed)},
        f"usr/lib/{loader.name}": loader,
        "lib": Link("usr/lib"),
        "lib64": Link("usr/lib"),
    }


def _image(target: Path, tags: list[str], files: Files) -> Path:
    """An archive of one layer, in the format of `docker save`."""
    layer = target.with_suffix(".layer")
    with layer.open("w+b") as content:
        write_tar(content, files)
        content.seek(0)
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    config = {
        "architecture": pins.go_architecture(),
        "os": "linux",
        # A sandbox runs the default command, which must block.
        "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin"], "Cmd": ["sleep", "infinity"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": tags, "Layers": ["layer.tar"]}]
    documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    with target.open("wb") as archive:
        write_tar(archive, {"layer.tar": layer, **documents})
    return target


def write_tar(output: IO[bytes], files: Files) -> None:
    """Owners and modes do not depend on who unpacked the files, or how."""
    with tarfile.open(fileobj=output, mode="w|", bufsize=1 << 16) as tar:
        tar.copybufsize = 1 << 16  # type: ignore[attr-defined]
        for path, source in files.items():
            entry = tarfile.TarInfo(path)
            entry.mode = 0o755
            if isinstance(source, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, source.target
                tar.addfile(entry)
            elif isinstance(source, bytes):
                entry.size, entry.mode = len(source), 0o644
                tar.addfile(entry, io.BytesIO(source))
            elif source.is_dir():
                entry.type = tarfile.DIRTYPE
                tar.addfile(entry)
            else:
                found = source.stat()
                entry.size = found.st_size
                entry.mode = 0o755 if found.st_mode & 0o100 or "/bin/" in path else 0o644
                with source.open("rb") as content:
                    tar.addfile(entry, content)
