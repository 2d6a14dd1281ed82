"""Container images, made from the Debian tree and imported into each node."""

from __future__ import annotations

import hashlib
import io
import json
import re
import tarfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import cache, downloads, host, kits
from .debs import Files, Link, standin, tar

REGISTRY = "registry.lab.test"
PAUSE = f"{REGISTRY}/pause:3.10"
BUSYBOX = f"{REGISTRY}/library/busybox:1.36"
PLUGIN = f"{REGISTRY}/rocm/k8s-device-plugin:1.31.0.9"
NEWER_PLUGIN = f"{REGISTRY}/rocm/k8s-device-plugin:1.31.0.10"
LABELLER = f"{REGISTRY}/rocm/k8s-device-plugin:labeller-1.31.0.9"

# Prints the files of the modules that the stand-in programs load.
_MODULE_FILES = """
import sys, os, __future__, argparse, contextlib, encodings.idna, encodings.ascii, encodings.latin_1, http.client, json
import h2.connection, locale, pathlib, shutil, signal, socket, ssl, struct, textwrap, threading, traceback, typing
import base64, dataclasses, glob, hashlib, http.server, random, subprocess
for module in list(sys.modules.values()):
    for path in (getattr(module, "__file__", None), getattr(module, "__cached__", None)):
        if path and os.path.exists(path) and not os.path.islink(path):
            print(path)
"""


def _layer(tree: Path, paths: Iterable[str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path in sorted(set(paths)):
            real = host.run(["chroot", tree, "realpath", path]).stdout.strip() if ".so" in path else path
            archive.add((tree / real.lstrip("/")), arcname=path.lstrip("/"))
    return buffer.getvalue()


def _busybox_layers(tree: Path) -> list[bytes]:
    applets = set(host.run(["chroot", tree, "busybox", "--list"]).stdout.split()) - {"busybox"}
    files: Files = {
        **{f"/bin/{name}": Link("busybox") for name in sorted(applets)},
        "/etc/passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/home:/bin/false\n",
        "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
        "/tmp/.keep": "",
    }
    return [_layer(tree, ["/bin/busybox"]), tar(files)]


def _python_layer(tree: Path) -> bytes:
    interpreter = host.run(["chroot", tree, "realpath", "/usr/bin/python3"]).stdout.strip()
    modules = host.run(["chroot", tree, interpreter, "-IB", "-c", _MODULE_FILES]).stdout.split()
    linked = host.run(["chroot", tree, "ldd", interpreter, *(path for path in modules if path.endswith(".so"))])
    return _layer(tree, ["/usr/bin/python3", interpreter, *modules, *re.findall(r"(/\S+) \(0x", linked.stdout)])


@dataclass(frozen=True)
class Image:
    """`files` lie over busybox, and with `python` over an interpreter that can import `kubelet_plugin`."""

    command: tuple[str, ...] = ()
    files: Files = field(default_factory=dict)
    python: bool = False
    workdir: str = "/"
    entry_point: tuple[str, ...] = ()
    environment: tuple[str, ...] = ()


def _archive(label: str, images: Mapping[str, Image]) -> Path:
    tree = downloads.debian_tree()
    library = {"usr/lib/python3/dist-packages/kubelet_plugin.py": standin("images/kubelet_plugin.py")}

    def build(directory: Path) -> None:
        busybox = _busybox_layers(tree)
        python = [_python_layer(tree), tar(library)] if any(image.python for image in images.values()) else []
        files: dict[str, str | bytes] = {}
        manifest = []
        for index, (name, image) in enumerate(images.items()):
            layers = [*busybox, *(python if image.python else []), *([tar(image.files)] if image.files else [])]
            digests = [hashlib.sha256(layer).hexdigest() for layer in layers]
            files.update(zip(digests, layers, strict=True))
            config = {
                "Env": ["PATH=/bin:/usr/bin", *image.environment],
                "Entrypoint": image.entry_point,
                "Cmd": image.command,
                "WorkingDir": image.workdir,
                "Labels": {"name": name},
            }
            rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]}
            description = {"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs}
            files[f"{index}.json"] = json.dumps(description)
            manifest.append({"Config": f"{index}.json", "RepoTags": [name], "Layers": digests})
        (directory / "images.tar").write_bytes(tar({**files, "manifest.json": json.dumps(manifest)}))

    return cache.artefact(label, (tree.name, images, library, Path(__file__).read_text()), build) / "images.tar"


def archive() -> Path:
    """The images that every node gets, in one file for `ctr images import`."""
    programs = {
        "root/k8s-device-plugin": standin("images/device_plugin.py"),
        "root/k8s-node-labeller": standin("images/node_labeller.py"),
    }
    # AMD's images set a command and no entry point, so a pod's `args` alone replace the program.
    plugin = Image(
        ("./k8s-device-plugin", "-logtostderr=true", "-stderrthreshold=INFO", "-v=5"), programs, True, "/root"
    )
    return _archive(
        "images",
        {
            PAUSE: Image(("sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait")),
            BUSYBOX: Image(("sh",)),
            PLUGIN: plugin,
            NEWER_PLUGIN: plugin,
            LABELLER: replace(plugin, command=("./k8s-node-labeller",)),
        },
    )


def of_kit(name: str) -> Path | None:
    kit = kits.load(name)
    return _archive(f"images-{name}", kit.images()) if hasattr(kit, "images") else None
