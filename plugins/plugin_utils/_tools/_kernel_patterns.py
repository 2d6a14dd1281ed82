"""What kernel messages mean. The first pattern that matches a line decides."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Pattern:
    """A kind of message. A line must contain one of `subjects`, and match `text`."""

    check: str
    is_fault: bool
    subjects: tuple[str, ...]
    text: re.Pattern[str]
    advice: str


def _pattern(check: str, is_fault: bool, subjects: tuple[str, ...], text: str, advice: str) -> Pattern:
    return Pattern(check, is_fault, subjects, re.compile(text), advice)


_AMD = ("amdgpu", "kfd", "[drm")
_NVIDIA = ("NVRM",)
_MLX5 = ("mlx5",)
_SOME = r"(?<!\d)[1-9]\d{0,19} (?:new )?"  # The driver also logs counts of zero.

INIT = "init"
# drm_dev_register() logs this when a probe succeeds, which cancels an earlier driver's failure on that device.
AMD_INITIALIZED = re.compile(r"Initialized amdgpu .*for (\S+) on minor")

# AMD: Linux drivers/gpu/drm/amd, as in freebsd/drm-kmod@129bf0f (2026-05-02), and amd/node-scraper@c393416
# (2026-07-22) dmesg_analyzer.py. NVIDIA and mlx5: leptonai/gpud@4a8de33 components/accelerator/nvidia, and
# NVIDIA/open-gpu-kernel-modules for RmInitAdapter.
PATTERNS = (
    _pattern(
        INIT,
        True,
        _AMD,
        r"Fatal error during GPU init|probe (?:of \S+|with driver amdgpu) failed with error|[hs]w_init of IP block",
        "the driver could not start the GPU; error -12 points to PCI BAR space, so check Above 4G Decoding",
    ),
    _pattern(
        "ecc",
        True,
        _AMD,
        rf"uncorrectable hardware error ?\(|{_SOME}uncorrectable hardware errors|poison is consumed"
        r"|RAS poison consumption|Saved bad pages \d+ reaches threshold",
        "reboot the node, and replace the GPU if the error returns",
    ),
    _pattern(
        "reset",
        True,
        _AMD,
        r"GPU reset begin|GPU reset(?:\(\d+\))? failed|[Mm]ode\d reset failed|VRAM is lost"
        r"|cp might be in an unrecoverable state",
        "drain and reboot the node",
    ),
    _pattern("bus", True, _AMD, r"device lost from bus", "power-cycle the node"),
    _pattern(
        "ecc",
        False,
        _AMD,
        rf"{_SOME}(?:correctable|deferred) hardware errors|Poison is created",
        "watch whether the count grows",
    ),
    _pattern("throttle", False, _AMD, r"GPU is throttled", "check cooling and power"),
    _pattern("partition", False, _AMD, r"Skip xcp node", "the kernel has run out of DRM minors"),
    _pattern(
        "workload",
        False,
        _AMD,
        r"page fault|Runlist is getting oversubscribed|ring \S+ timeout",
        "usually caused by a workload",
    ),
    _pattern("bus", True, _NVIDIA, r"fallen off the bus", "reboot the node"),
    _pattern(INIT, True, _NVIDIA, r"RmInitAdapter failed", "the driver could not start the GPU; reboot the node"),
    _pattern("power", True, _MLX5, r"Detected insufficient power on the PCIe slot", "check the adapter's slot"),
    _pattern("temperature", True, _MLX5, r"Port module event.*High Temperature", "check the transceiver's cooling"),
)

# These concern a GPU only when they name it or a bridge above it, which the log alone does not tell.
SLOT_PATTERNS = (
    _pattern(
        "slot", True, ("pciehp",), r"Slot\([^)]*\): (?:Link Down|Card not present)", "reseat the device in that slot"
    ),
    _pattern(
        "slot",
        True,
        ("PCIe Bus Error", "DPC:"),
        r"severity=Uncorrect\w+ \(Fatal\)|DPC: containment event",
        "reboot the node, and reseat the device if the error returns",
    ),
    _pattern("slot", False, ("PCIe Bus Error",), r"severity=", "watch whether the errors go on"),
)

# NVIDIA's Xid catalogue of October 2025, by immediate action, as in leptonai/gpud@4a8de33 xid/catalog_generated.go.
# An Xid that is not listed here is a fault.
XID_WARNINGS = {
    **dict.fromkeys((8, 11, 13, 31, 32, 68, 69, 94), "restart the application"),
    **dict.fromkeys((38, 43, 92, 121, 137, 160), "needs no action by itself"),
    63: "a row remap is queued; check whether nvidia-smi shows it as pending",
    **dict.fromkeys((45, 154, 171, 172), "accompanies another event"),
}
XID_FAULTS = {
    **dict.fromkeys((62, 64, 95, 109, 110, 119, 120, 136, 140, 143, 156), "reset the GPU"),
    48: "a double-bit ECC error; reset the GPU",
    79: "the GPU has fallen off the bus; reboot the node",
    **dict.fromkeys((74, *range(144, 151)), "an NVLink error; reset the GPU and test its links"),
}
XID_UNKNOWN = "look it up in NVIDIA's Xid catalogue"
