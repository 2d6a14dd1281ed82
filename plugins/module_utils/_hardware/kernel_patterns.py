"""What kernel messages mean, other than Xids. The first pattern that matches a line decides.

The node picks its lines by this table and the controller judges them by it, so the two cannot disagree.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

INIT, SLOT = "init", "slot"
AMD, NVIDIA, MLX5, ASCEND, PCI = "amdgpu", "nvidia", "mlx5", "ascend", "pci"
# A line is a driver's when it contains one of these.
SUBJECTS = {
    PCI: ("pciehp", "PCIe Bus Error", "DPC:", "AER:", "giving up", "device inaccessible"),
    AMD: ("amdgpu", "kfd", "[drm"),
    NVIDIA: ("NVRM", "nvidia"),
    MLX5: ("mlx5",),
    ASCEND: ("[ascend]", "drv_soft_fault", "devdrv"),
}


@dataclass(frozen=True)
class Pattern:
    """A kind of message."""

    check: str
    is_fault: bool
    text: re.Pattern[str]
    advice: str


def _fault(check: str, advice: str, *texts: str) -> Pattern:
    return Pattern(check, True, re.compile("|".join(texts)), advice)


def _warning(check: str, advice: str, *texts: str) -> Pattern:
    return Pattern(check, False, re.compile("|".join(texts)), advice)


_SOME = r"(?<!\d)[1-9]\d{0,19} (?:new )?"  # The driver also logs counts of zero.
_PROBE_FAILED = r"probe (?:of \S+|with driver \S+) failed with error"

# Linux 6.12, drivers/pci: pcie/aer.c, dpc.c and err.c, hotplug/pciehp_ctrl.c, and pci.c. These concern an accelerator
# only when they name it or a bridge above it, which the log alone does not tell.
_PCI = (
    _fault(SLOT, "reseat the device in that slot", r"Slot\([^)]*\): (?:Link Down|Card not present|Power fault)"),
    _fault(
        SLOT,
        "reboot the node, and reseat the device if the error returns",
        r"severity=Uncorrect\w+ \(Fatal\)",
        r"DPC: containment event",
        r"subordinate device reset failed",
        r"not ready \d+ms after .*; giving up",
        r"Unable to change power state .* device inaccessible",
    ),
    # Recovery also "fails" after a non-fatal error, wherever the driver has no handler for it.
    _warning(SLOT, "watch whether the errors go on", "severity=", "aer_status: ", "device recovery failed"),
)

# drivers/gpu/drm/amd of Linux 6.12 and of freebsd/drm-kmod@129bf0f, and amd/node-scraper's dmesg_analyzer.py.
_AMD = (
    _fault(
        "bad_pages",
        "its memory is worn out; replace the GPU",
        r"Saved bad pages \d+ reaches threshold",
        r"RAS records:\d+ exceed (?:error )?threshold",
        r"GPU is in BAD status",
    ),
    _fault(
        INIT,
        "the driver could not start the GPU; error -12 points to PCI BAR space, so check Above 4G Decoding",
        r"Fatal error during GPU init",
        _PROBE_FAILED,
        r"(?:[hs]w|early|late)_init of IP block",
        r"amdgpu_device_ip_(?:late_)?init failed",
        r"asic reset on init failed",
    ),
    _fault("kfd", "the GPU cannot compute; reboot the node", r"NOT added due to errors"),
    _fault(
        "ecc",
        "reboot the node, and replace the GPU if the error returns",
        r"uncorrectable hardware error ?\(",
        rf"{_SOME}uncorrectable hardware errors",
        r"Uncorrectable error detected in UMC",
        r"poison is consumed|RAS poison consumption",
    ),
    _fault(
        "reset",
        "drain and reboot the node",
        r"GPU (?:reset|jobs stop) begin",
        r"(?:GPU|ASIC|pre asic|[Mm]ode\d) reset(?:\(\d+\))? failed",
        r"GPU reset end with ret = -?[1-9]|GPU Recovery Failed",
        r"VRAM is lost",
        r"might be in (?:an )?unrecoverable state",
    ),
    _fault(
        "hang", "reboot the node", r"SMU is in hanged state", r"IP block:\S+ is hung", r"(?:ring \S+|IB) test failed"
    ),
    _fault("temperature", "check the cooling before the node serves again", r"\((?:SW|aka) CTF\) detected"),
    _fault(
        "bus",
        "power-cycle the node",
        r"device lost from bus",
        r"PCIe error recovery failed",
        r"PCI error: detected callback, state\([23]\)",  # frozen, or failed for good
    ),
    _warning("bad_pages", "its memory is wearing out; plan to replace the GPU", r"RAS records:\d+ exceeds 90%"),
    _warning(
        "ecc",
        "watch whether the count grows",
        rf"{_SOME}(?:correctable|deferred) hardware errors",
        r"Poison is created",
    ),
    _warning("ras", "the GPU may not be retiring bad pages", r"Failed to initialize ras recovery"),
    # MI300 lists its reasons. PPT is the package's power limit, which any GPU may reach under full load.
    _warning("power_cap", "it ran at its power limit", r"GPU is throttled, expect performance decrease\. PPT\.$"),
    _warning("throttle", "check cooling and power", r"GPU is throttled|GPU thermal throttling temperature reached"),
    _warning("firmware", "the power controller was late; watch whether it goes on", r"SMU: I'm not done with your"),
    _warning("partition", "the kernel has run out of DRM minors", r"Skip xcp node"),
    _warning(
        "workload",
        "usually caused by a workload",
        r"page fault",
        r"Runlist is getting oversubscribed",
        r"ring \S+ timeout|qcm fence wait loop timeout",
    ),
)

# NVIDIA/open-gpu-kernel-modules 595.45.04. That the NVLink lines are faults follows leptonai/gpud@4a8de33.
_NVIDIA = (
    _fault("bus", "reboot the node", r"fallen off the bus|GPU is lost"),
    _fault("power", "check the GPU's power cables", r"does not have the necessary power cables"),
    _fault(INIT, "the GPU has no PCI BAR space; check Above 4G Decoding", r"NVRM: BAR\d is \d+M @"),
    _fault(INIT, "declare a driver that supports this GPU", r"installed in this system is not supported by"),
    _fault(
        INIT,
        "the driver could not start the GPU; reboot the node",
        r"RmInitAdapter failed",
        r"NVIDIA probe routine failed",
        _PROBE_FAILED,
    ),
    _fault("reset", "reboot the node", r"requiring os reboot|Encountered a global fatal error|SEC_FAULT lockdown"),
    _fault("reset", "reset the GPU", r"needs? to be reset", r"[Mm]ark(?:ed|ing GPU\d*) for reset"),
    _fault("nvlink", "reboot the node", r"Failed to update Rx Detect Link mask|postRxDetLinkMask failed"),
    _warning("mismatch", "a program brought the libraries of another driver", r"NVRM: API mismatch"),
    _warning("unbound", "another driver had the GPUs", r"NVIDIA probe routine was not called"),
)

# Linux 6.12, drivers/net/ethernet/mellanox/mlx5/core: health.c, cmd.c, main.c, fw_reset.c and events.c. A command
# that the firmware refuses is routine, and so is waiting for the firmware at boot.
_MLX5 = (
    _fault(
        "adapter",
        "the adapter has stopped working; reboot the node, and update its firmware or replace it if that returns",
        r"health compromised",
        r"Health issue observed, .*severity\([0-3]\)",  # the kernel's log levels: an error, or worse
        r"Fatal error \d+ detected",
        r"PCI slot is unavailable|PCI reads still not working",
        r"health recovery failed|Driver is in error state",
        r"Firmware is not responsive",
        r"timeout\. Will cause a leak of a command resource",
    ),
    _fault(
        INIT,
        "the driver could not start the adapter; power-cycle the node",
        r"Firmware over \d+ MS in .* aborting",
        r"mlx5_(?:pci_init|init_one|load_one) failed with error",
        _PROBE_FAILED,
    ),
    _fault("power", "check the adapter's slot", r"Detected insufficient power on the PCIe slot"),
    _fault("temperature", "check the transceiver's cooling", r"Port module event.*High Temperature"),
    _warning("temperature", "check the adapter's cooling", r"High temperature"),
    _warning("cable", "check the cable and its transceiver", r"Port module event\[error\]"),
    _warning(
        "adapter",
        "its firmware is slow or complains; watch whether it goes on",
        r"Health issue observed",
        r"recovered after timeout|canceled on out of queue timeout",
        r"timed out while waiting for a slot|timeout while waiting for command semaphore",
    ),
)

# Ascend/mind-cluster@22bb3d9, ascend-faultdiag's kg-config.json. Its other host messages are an application's errors.
_ASCEND = (
    _fault("heartbeat", "the chip has stopped answering; reset it", r"Heartbeat lost"),
    _fault("dma", "the driver could not start the chip; reboot the node", r"Dma chan init failed"),
)

PATTERNS = {PCI: _PCI, AMD: _AMD, NVIDIA: _NVIDIA, MLX5: _MLX5, ASCEND: _ASCEND}
# These cancel an earlier failure to start: amdgpu's ends a probe that succeeded, and the others begin a new attempt.
STARTS = {
    AMD: re.compile(r"Initialized amdgpu .*for \S+ on minor"),
    NVIDIA: re.compile(r"Nvlink Core is being initialized"),
    MLX5: re.compile(r"mlx5_core \S+ firmware version: "),
}
