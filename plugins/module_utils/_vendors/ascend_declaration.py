"""What the generic code knows of Huawei's Ascend NPUs."""

from .._hardware.kernel_patterns import Messages, fault
from .declaration import PROCESSING_ACCELERATOR, Declaration

# Ascend/mind-cluster@22bb3d9, ascend-faultdiag's kg-config.json. Its other host messages are an application's errors.
_PATTERNS = (
    fault("heartbeat", "the chip has stopped answering; reset it", r"Heartbeat lost"),
    fault("dma", "the driver could not start the chip; reboot the node", r"Dma chan init failed"),
)

# ascend-deployer 26.0.0 (2026) module_utils/common_info.py.
VENDOR = Declaration(
    name="ascend",
    pci_id="19e5",
    fact="accelerators",
    classes=(PROCESSING_ACCELERATOR,),
    # Engines inside Kunpeng CPUs, such as the compressor a250 (pciutils/pciids@c1c1254, 2026-08-22).
    excluded={PROCESSING_ACCELERATOR: ("a",)},
    compute_nodes=(r"davinci\d+", "davinci_manager"),
    modules=(),  # they have no release in them, so npu-smi is asked instead
    messages=Messages(driver="ascend", subjects=("[ascend]", "drv_soft_fault", "devdrv"), patterns=_PATTERNS),
    sensors="ascend_sensors.AscendSensors",
    operations={"ascend_unpack": "ascend_installers.unpack"},
)
