"""Names the cause of a failed check, and chooses its fix. A check can have several causes, so its message decides."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..._core.model import Fault
from .cause import Cause

SET_UP = "Run node_setup.yml on the node, with accel_allow_drain=true if it serves"
_RECOVER = "Run recover.yml, which keeps the node out if it needs repair"
_RELEASE = "Then run node_setup.yml, which verifies the node"
_FAULTY = "faulty device"


class _Row(NamedTuple):
    """Both patterns are regular expressions. In `fix`, {own} is the remedy with which the fault's message ends."""

    check: str
    message: str
    name: str
    fix: str


_ROWS = (
    _Row(
        "driver",
        "nouveau has",
        "driver not loaded",
        f"Declare nvidia_driver_version, which keeps nouveau out. {SET_UP}",
    ),
    _Row(
        "driver",
        "module is not loaded",
        "driver not loaded",
        "Look for a blacklist or a rejected signature in dmesg.txt, and reboot",
    ),
    _Row("driver", "bound to (?!no driver)", "driver not bound", "Take the device from the other driver, and reboot"),
    _Row("driver", "no Ascend driver", "no driver", f"Declare cann_version. {SET_UP}. If that is done, read dmesg.txt"),
    _Row("version", "none is installed", "no driver", f"Do not reboot before the driver is installed again. {SET_UP}"),
    _Row("firmware", "", "firmware mismatch", f"Declare a matching pair of driver and firmware. {SET_UP}"),
    _Row("gfx", "", "unsupported GPU", f"Declare a rocm_version that supports this GPU. {SET_UP}"),
    _Row("rocminfo", "not found", "missing package", f"Declare rocm_version. {SET_UP}: it installs rocminfo"),
    _Row("toolkit", "", "missing package", f"Declare nvidia_toolkit_version. {SET_UP}"),
    _Row("mig", "no instance", "no MIG instance", f"Declare nvidia_mig_layout. {SET_UP}"),
    _Row("mig_layout", "", "wrong MIG layout", f"Check that the GPU has the profiles of nvidia_mig_layout. {SET_UP}"),
    _Row("peermem", "", "module not built", f"{SET_UP}: it builds the driver against the OFED that runs"),
    _Row("service", "", "service down", "{own}"),
    _Row(
        "fabric",
        "expected the driver's",
        "fabric manager mismatch",
        f"No restart can help. {SET_UP}: it installs the fabric manager of the driver's version",
    ),
    _Row(
        "fabric",
        r"^(?:nvidia-fabricmanager\S*|fabric\.state) is",
        "fabric manager down",
        "Run `systemctl restart nvidia-fabricmanager`. If it stops again, read its log in the archive",
    ),
    _Row("fabric", "", "fabric not ready", f"Read the fabric manager's log in the archive. {_RECOVER}"),
    _Row("slowdown", "", "slowed down", "{own}"),
    _Row("devices", "has gid", "wrong gid", "Run node_setup.yml, which rewrites the udev rules and applies them"),
    _Row("hccn", "does not have", "network address", f"{SET_UP}: it gives the chips their addresses"),
    _Row("hccn", "check the", "network link", "{own}"),
    _Row("plugin", "", "device plugin refused", f"Correct the inventory as the message says. {SET_UP}"),
    _Row("rdma_link", "check the", "network link", "{own}"),
    _Row("rdma_link|rdma_errors", "", "network link", "Check the port's cable and switch, and the declared ports"),
    _Row("rdma_driver", "", "wrong RDMA driver", f"{SET_UP}: it installs OFED's modules for this kernel"),
    _Row("rdma_devices|count", "mofed_fabric_ports", "wrong port", "Correct mofed_fabric_ports, or mend that adapter"),
    _Row("rdma_devices", "selector", "wrong selector", f"Correct the RDMA device plugin's selectors. {SET_UP}"),
    _Row("rdma_devices", "exclusive", "RDMA namespace mode", f"Set mofed_netns_mode to shared. {SET_UP}"),
    _Row("rdma_devices", "", "RDMA modules not loaded", f"Declare mofed_version. {SET_UP}"),
    _Row("acs", "", "ACS is on", f"{SET_UP}. If it stays on, turn it off in the BIOS"),
    _Row("count", "", _FAULTY, f"{_RECOVER}. If the device was taken out on purpose, set accel_device_count"),
    _Row(
        "kernel_log", "^cannot be read", "could not check", "See that `journalctl -k -b` works as root, and run again"
    ),
)
_OWN_REMEDY = re.compile(r"; ([^;]+)$")
_ADVICE = re.compile(r"\(([^()]+)\)$")  # follows a quoted line of the kernel log
# Remedies that recover.yml carries out, and those that only say where to look.
_MENDABLE = re.compile(r"\b(?:reset|reboot|restart|take that action|kernel log|npu-smi|look it up)\b")


def of(fault: Fault) -> Cause:
    """Without a row, the fault's own remedy is the fix, unless a reset or a reboot may mend it."""
    remedy = (_ADVICE if fault.check == "kernel_log" else _OWN_REMEDY).search(fault.message)
    own = remedy[1][0].upper() + remedy[1][1:] if remedy else ""
    for row in _ROWS:
        if re.fullmatch(row.check, fault.check) and re.search(row.message, fault.message):
            return Cause(row.name, str(fault), row.fix.replace("{own}", own or SET_UP))
    # Ascend's health ends with the chip's own description of the error.
    if not remedy or fault.check == "health" or _MENDABLE.search(remedy[1]):
        return Cause(_FAULTY, str(fault), _RECOVER)
    return Cause(_FAULTY, str(fault), f"{own.rstrip('.')}. {_RELEASE}")
