"""Causes that the host alone shows. A root cause comes first, and hides the faults that only follow from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ....module_utils._observation import Observation
from ..._components.amd import host
from ..._containerd._config import DEFAULT, RUNTIMES, Config
from ..._containerd._toml import get
from ..._core.model import Fault
from ..._core.settings import Settings
from ..._schedulers.kubernetes import plugins
from . import fixes
from .cause import Cause
from .fixes import SET_UP

# These checks do not depend on the accelerators' driver.
_INDEPENDENT = ("count", "kernel_log", "rdma_", "acs")
_MODULES = {"amd": "amdgpu", "nvidia": "nvidia"}
HANDLERS = {"nvidia": "nvidia", "ascend": "ascend"}


def vendor(observed: Observation) -> str | None:
    return next((device["vendor"] for device in observed["accelerators"]), None)


def _is_mismatch(fault: Fault) -> bool:
    if fault.check == "version":
        return "reboot the node" in fault.message
    return fault.check in ("driver", "gpus") and "mismatch" in fault.message


def _driver(observed: Observation, faults: Sequence[Fault]) -> Cause | None:
    name, kernel = _MODULES.get(vendor(observed) or "", ""), observed["kernel"]
    module = observed["modules"].get(name)
    if module and not module["loaded"] and not module["on_disk"]:
        others = sorted({build["kernel"] for build in observed["dkms"] if build["name"] == name})
        if others or any(name in package and "dkms" in package for package in observed["packages"]["versions"]):
            built = f"only for {', '.join(others)}" if others else "for no kernel"
            found = f"The node runs kernel {kernel}, and DKMS has built {name} {built}"
            return Cause("module not built", found, f"{SET_UP}: it installs the headers, builds the module and reboots")
        return Cause("no driver", f"No {name} module is installed", f"Declare the driver's version. {SET_UP}")
    if module and module["loaded"] and module["on_disk"] not in (None, module["loaded"]):
        found = f"{name} {module['loaded']} is loaded, while {module['on_disk']} and its libraries are installed"
        return Cause(
            "driver and library mismatch", found, f"The node needs a reboot. {SET_UP}, which also holds the packages"
        )
    if mismatch := next(filter(_is_mismatch, faults), None):
        return Cause("driver and library mismatch", mismatch.message, f"The node needs a reboot. {SET_UP}")
    if vendor(observed) == "amd" and "/dev/kfd" not in observed["device_nodes"]:
        if module and module["loaded"]:
            why, fix = "amdgpu is loaded", "Run recover.yml, which reboots it; dmesg.txt in the archive may say why"
        else:
            why, fix = (
                "amdgpu is installed but not loaded",
                "Look for a blacklist or a rejected signature in dmesg.txt, and reboot",
            )
        return Cause("/dev/kfd missing", f"There is no /dev/kfd, through which ROCm reaches every GPU; {why}", fix)
    return None


def _gids(settings: Settings, observed: Observation) -> Iterator[Cause]:
    wanted = host.gids(settings, observed).get("render")
    nodes = {
        path: state for path, state in observed["device_nodes"].items() if path == "/dev/kfd" or "/renderD" in path
    }
    wrong = {path: gid for path, (gid, mode) in nodes.items() if gid != wanted and mode & 0o006 != 0o006}
    if vendor(observed) == "amd" and wrong:
        path = min(wrong)
        found = (
            f"{path} belongs to gid {wrong[path]}, while pods are told to join gid {wanted}, so only root can open it"
        )
        yield Cause("wrong gid", found, "Run node_setup.yml, which rewrites the udev rules and applies them")


def has_handler(observed: Observation, name: str) -> bool:
    if not observed["containerd"].get("files"):
        return True  # another runtime, which is not judged
    return name == "runc" or bool(get(Config.of(observed["containerd"]).cri(), (*RUNTIMES, name)))


def default_handler(observed: Observation) -> object:
    return get(Config.of(observed["containerd"]).cri(), DEFAULT) if observed["containerd"].get("files") else None


def missing_handler(observed: Observation, name: str) -> Cause:
    found = f"containerd has no runtime handler {name}, so a pod of that RuntimeClass cannot start"
    return Cause(
        "missing handler", found, f"Another tool may have rewritten {observed['containerd']['path']}. {SET_UP}"
    )


def causes(settings: Settings, observed: Observation) -> list[Cause]:
    faults = plugins.judge(settings, observed).faults
    found = list(filter(None, [_driver(observed, faults)]))
    if found:
        faults = tuple(fault for fault in faults if fault.check.startswith(_INDEPENDENT))
    # The fabric is one cause for all GPUs, and the fabric manager's own fault explains theirs.
    fabric = sorted((fault for fault in faults if fault.check == "fabric"), key=lambda fault: bool(fault.device))
    found += (fixes.of(fault) for fault in faults if fault not in fabric[1:])
    found += _gids(settings, observed)
    needed = {*observed["journal"]["owned"]["handlers"], *filter(None, [HANDLERS.get(vendor(observed) or "")])}
    return found + [missing_handler(observed, name) for name in sorted(needed) if not has_handler(observed, name)]
