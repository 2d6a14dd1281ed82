"""perftest as a package and as an image, and an all-reduce on Debian's real Open MPI."""

from __future__ import annotations

import shutil
import tarfile
from pathlib import Path
from typing import TYPE_CHECKING

from .. import cache, debian_archive, downloads, rpm_systems, rpms
from ..debs import Files, Package, standin
from ..images import REGISTRY, Image
from ..os_packages import SYSTEMS

if TYPE_CHECKING:
    from ..lab import Lab
    from ..node import Node

IMAGE = f"{REGISTRY}/perftest:4.5"
ALL_REDUCE = "/opt/nccl-tests/all_reduce_perf_mpi"

_MPI_PARTS = (
    "usr/bin/orte*",
    "usr/lib/x86_64-linux-gnu/**/*",
    "lib/x86_64-linux-gnu/libnl*",
    "usr/share/openmpi/*",
    "usr/share/pmix/*",
    "etc/openmpi/*",
)


def _programs() -> Files:
    names = (f"ib_{verb}_{kind}" for verb in ("write", "read") for kind in ("bw", "lat"))
    return {f"/usr/bin/{name}": standin("fabric/perftest.py") for name in names}


def publish(www: Path) -> None:
    for system in SYSTEMS:
        system.suite(www).add([Package("perftest", "4.5+0.17-1", ("python3",), _programs())])


def _publish_rpms(www: Path) -> None:
    for system in rpm_systems.SYSTEMS:
        system.repository(www).add([rpms.Package("perftest", f"4.5-1.{system.dist}", ("python3",), _programs())])


PUBLISH_WITH = {"rpm": _publish_rpms}


def images() -> dict[str, Image]:
    return {IMAGE: Image(("sh",), _programs(), python=True)}


def serve_pods(lab: Lab) -> None:
    """Route between the nodes' pods, and let the programs in them learn their node's ports. It lasts until a reboot."""
    lab.run(["sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward"], check=True)
    for node in lab.nodes:
        start = "systemd-run --quiet --unit=lab-ports python3 /run/lab/ports.py --describe-to-pods"
        node.run(
            f"cat > /run/lab/ports.py; systemctl --quiet is-active lab-ports || {start}",
            input=standin("fabric/perftest.py"),
        )


def _open_mpi() -> Path:
    """An archive of Open MPI with the libraries that a node lacks."""
    base = downloads.debian_tree()

    def build(directory: Path) -> None:
        tree = directory / "tree"
        debian_archive.bootstrap("bookworm", tree, "--variant=extract", "--include=openmpi-bin")
        paths = {path.relative_to(tree) for part in _MPI_PARTS for path in tree.glob(part)}
        with tarfile.open(directory / "open-mpi.tar", "w") as archive:
            for path in sorted(path for path in paths if not (base / path).exists()):
                archive.add(tree / path, path, recursive=False)
        shutil.rmtree(tree)

    return cache.artefact("open-mpi", (base.name, _MPI_PARTS), build) / "open-mpi.tar"


def install_all_reduce(node: Node) -> None:
    """What an operator does by hand: MPI, and the tests built against it."""
    with _open_mpi().open("rb") as archive:
        node.run("tar -xC / --keep-directory-symlink && ln -sf orterun /usr/bin/mpirun && ldconfig", stdin=archive)
    node.run(f"install -D /dev/stdin {ALL_REDUCE}", input=standin("fabric/all_reduce_perf.py"))
