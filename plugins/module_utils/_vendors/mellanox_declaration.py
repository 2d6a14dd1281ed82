"""What the generic code knows of Mellanox's RDMA adapters."""

from .._hardware.kernel_patterns import INIT, PROBE_FAILED, Messages, fault, warning
from .declaration import ETHERNET, INFINIBAND, INFINIBAND_BUS, Declaration

# Linux 6.12, drivers/net/ethernet/mellanox/mlx5/core: health.c, cmd.c, main.c, fw_reset.c and events.c. A command
# that the firmware refuses is routine, and so is waiting for the firmware at boot.
_PATTERNS = (
    fault(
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
    fault(
        INIT,
        "the driver could not start the adapter; power-cycle the node",
        r"Firmware over \d+ MS in .* aborting",
        r"mlx5_(?:pci_init|init_one|load_one) failed with error",
        PROBE_FAILED,
    ),
    fault("power", "check the adapter's slot", r"Detected insufficient power on the PCIe slot"),
    fault("temperature", "check the transceiver's cooling", r"Port module event.*High Temperature"),
    warning("temperature", "check the adapter's cooling", r"High temperature"),
    warning("cable", "check the cable and its transceiver", r"Port module event\[error\]"),
    warning(
        "adapter",
        "its firmware is slow or complains; watch whether it goes on",
        r"Health issue observed",
        r"recovered after timeout|canceled on out of queue timeout",
        r"timed out while waiting for a slot|timeout while waiting for command semaphore",
    ),
)

# pciutils/pciids@c1c1254 (2026-08-22). The same vendor id covers PCIe switches and management functions.
VENDOR = Declaration(
    name="mellanox",
    pci_id="15b3",
    fact="rdma_adapters",
    classes=(ETHERNET, INFINIBAND, INFINIBAND_BUS),
    excluded={},
    compute_nodes=(),
    modules=("mlx5_core",),
    messages=Messages(
        driver="mlx5",
        subjects=("mlx5",),
        patterns=_PATTERNS,
        start=r"mlx5_core \S+ firmware version: ",  # begins a new attempt
    ),
    sensors=None,
    operations={"unpack_mofed": "mellanox_tarball.unpack"},
    settings_reader="mellanox_settings",
    checked_trees=("mofed",),
)
