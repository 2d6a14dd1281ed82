"""What a change of the stack needs beside its packages: the tarball, and the modules that link against it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ....module_utils._errors import Refusal
from ....module_utils._state.journal import Snapshot
from ..._core.model import Artifact, Change
from ..._core.operations import NodeOperation
from ..._core.plans import Situation, platform
from ..base import Stages
from . import stack, state

_GPU_MODULES = re.compile(r"amdgpu|nvidia.*")  # built against OFED's headers where they exist
_ADD_ONS = ("iser", "isert", "srp", "knem", "xpmem", "mlnx-nvme", "mlnx-nfsrdma", "kernel-mft-dkms")
_OPTIONAL = ("fwctl", "virtiofs", "mlnx-rdma-rxe")  # not for every kernel, so built only where they are in use


@dataclass(frozen=True)
class UnpackTarball(NodeOperation):
    """Make a local package repository of MLNX_OFED's tarball."""

    name = "unpack_mofed"
    archive: str
    tree: str
    packages: str
    keep: list[str]


def _moves_modules(names: Iterable[str]) -> bool:
    return any(re.fullmatch(stack.MODULE_PACKAGES, name) for name in names)


def _dependants(situation: Situation) -> tuple[str, ...]:
    """List the built DKMS packages that link against the stack."""
    built = {build["name"] for build in situation.observed["dkms"]}
    return tuple(sorted(name for name in built if _GPU_MODULES.fullmatch(name) or name in (*_ADD_ONS, *_OPTIONAL)))


def _add_ons(situation: Situation, moving: Iterable[str]) -> tuple[str, ...]:
    """List the DKMS packages that come with the stack. Their scripts build nothing during the transaction."""
    solved = situation.transaction
    present = {*situation.observed["packages"]["versions"], *(solved["install"] if solved else ())}
    arriving = present.intersection(moving).difference(solved["remove"] if solved else ())
    names = [name for name in _ADD_ONS if f"{name}-dkms" in arriving]
    if "kernel-mft-dkms" in arriving and platform(situation.observed).family == "deb":  # its name on RPM is unconfirmed
        names.append("kernel-mft-dkms")
    return tuple(name for name in names if name not in situation.settings.kernel_skip_modules)


def _tarball(situation: Situation) -> Stages:
    """Return the download and the unpacking of MLNX_OFED's tarball, unless the node has it."""
    observed, tarball = situation.observed, situation.target.details.get(stack.ROLE)
    if not isinstance(tarball, Artifact):
        return Stages()
    name = stack.tree(situation.target.versions[stack.ROLE], tarball.sha256)
    if name in state.host(observed)["tarballs"]:
        return Stages()
    # The package manager still lists the tree in use, and a rollback brings back the one before it.
    before = situation.open_change["before"] if situation.open_change else None
    snapshots = filter(None, (observed["journal"]["previous"], before))
    stacks = (stack.installed(observed), *(snapshot["stack"] for snapshot in snapshots))
    unpack = Change(
        stack.ROLE,
        f"unpack {tarball.name}",
        operation=UnpackTarball(
            archive=tarball.path,
            tree=name,
            packages=stack.package_directory(platform(observed)),
            keep=sorted({f"{each[stack.ROLE]}_" for each in stacks if stack.ROLE in each}),
        ),
    )
    return Stages(artifacts=(tarball,), preparation=(unpack,))


def stages(situation: Situation) -> Stages:
    """Return the tarball and the builds that the transaction needs. Refuse one that would flash the adapters."""
    solved, change = situation.transaction, situation.open_change
    if solved and stack.FIRMWARE_UPDATER in solved["install"]:
        raise Refusal(
            f"The packages would bring {stack.FIRMWARE_UPDATER}, which flashes the adapters as it is installed",
            "firmware to stay as it is",
            "Install that release of it yourself on a drained node, or remove the package that depends on it",
        )
    moving = list(solved["replaced"]) if solved else []
    if change and change["phase"] == "apply":  # the packages may be in place, and the builds not
        moving += change["before"]["packages"]
    download = _tarball(situation)
    rebuilt = _dependants(situation) if _moves_modules(moving) else ()
    removed = set(solved["remove"] if solved else ())
    gone = [name for name in (*_ADD_ONS, *_OPTIONAL, "mlnx-ofa_kernel") if {name, f"{name}-dkms"} & removed]
    added = _add_ons(situation, moving)
    return replace(download, dkms_modules=added, rebuilt_modules=rebuilt, dropped_modules=tuple(gone))


def rebuilt_on_rollback(situation: Situation, before: Snapshot) -> tuple[str, ...]:
    """List the DKMS packages to build again because a rollback moves the stack's modules."""
    return _dependants(situation) if _moves_modules(before["packages"]) else ()
