"""The real PyTorch, on the CPU in place of an MI210: as an environment on lab nodes, and as an image."""

from __future__ import annotations

import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from . import cache, downloads, host
from .images import REGISTRY
from .node import Node

REQUIREMENT = "torch==2.13.0"
PYTHON = "/var/lib/lab/pytorch/python"
IMAGE = f"{REGISTRY}/rocm/pytorch:v1"
STAND_IN = Path(__file__).with_name("standins") / "pytorch"


def packages() -> Path:
    """Return the directory of PyTorch and what it needs, for the nodes' Python 3.11."""

    def build(directory: Path) -> None:
        options = ["--quiet", "--python-version=3.11", "--only-binary=:all:", f"--target={directory}"]
        host.run([sys.executable, "-m", "pip", "install", *options, REQUIREMENT], timeout=1800)

    return cache.artefact("pytorch", REQUIREMENT, build)


def _fill(directory: Path, turns: Path) -> None:
    """Link the packages into a directory. All stand-in devices lock the same file, whichever node they are on."""
    host.run(["cp", "--archive", "--link", packages(), directory])
    for path in STAND_IN.glob("*.py"):
        shutil.copy(path, directory)
    (directory / "turns").hardlink_to(turns)


def install(nodes: Iterable[Node]) -> None:
    """Give the nodes the interpreter PYTHON."""
    with tempfile.NamedTemporaryFile(dir=cache.home()) as turns:
        for node in nodes:
            directory = node.directory / "lab/pytorch"
            _fill(directory, Path(turns.name))
            (directory / "python").write_text(f'#!/bin/sh\nPYTHONPATH={Path(PYTHON).parent} exec python3 "$@"\n')
            (directory / "python").chmod(0o755)


def import_image(node: Node) -> None:
    """Give a node IMAGE, which is Debian with that environment."""
    with tempfile.TemporaryDirectory(dir=node.directory / "lab") as name:
        work = Path(name)
        (work / "turns").touch()
        _fill(work / "pytorch", work / "turns")
        system = ["-C", downloads.debian_tree(), "bin", "lib", "lib64", "etc", "tmp", "usr/bin", "usr/lib", "usr/lib64"]
        host.run(["tar", "-cf", work / "layer", *system, "-C", work, "pytorch"], timeout=600)
        with (work / "layer").open("rb") as layer:
            digest = hashlib.sha256()
            while block := layer.read(1 << 20):
                digest.update(block)
        config = {"Env": ["PATH=/usr/bin", "PYTHONPATH=/pytorch"]}
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest.hexdigest()}"]}
        description = {"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs}
        (work / "config").write_text(json.dumps(description))
        (work / "manifest.json").write_text(
            json.dumps([{"Config": "config", "RepoTags": [IMAGE], "Layers": ["layer"]}])
        )
        packed = f"tar -cC /var/lib/lab/{work.name} config manifest.json layer"
        node.run(f"{packed} | ctr -n k8s.io images import -", timeout=900)
