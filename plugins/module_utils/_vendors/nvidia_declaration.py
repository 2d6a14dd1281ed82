"""What the generic code knows of NVIDIA's GPUs."""

from .._hardware.kernel_patterns import INIT, PROBE_FAILED, Messages, fault, warning
from . import nvidia_xids
from .declaration import CONTROLLER_3D, PROCESSING_ACCELERATOR, VGA, Declaration

# NVIDIA/open-gpu-kernel-modules 595.45.04. That the NVLink lines are faults follows leptonai/gpud@4a8de33.
_PATTERNS = (
    fault("bus", "reboot the node", r"fallen off the bus|GPU is lost"),
    fault("power", "check the GPU's power cables", r"does not have the necessary power cables"),
    fault(INIT, "the GPU has no PCI BAR space; check Above 4G Decoding", r"NVRM: BAR\d is \d+M @"),
    fault(INIT, "declare a driver that supports this GPU", r"installed in this system is not supported by"),
    fault(
        INIT,
        "the driver could not start the GPU; reboot the node",
        r"RmInitAdapter failed",
        r"NVIDIA probe routine failed",
        PROBE_FAILED,
    ),
    fault("reset", "reboot the node", r"requiring os reboot|Encountered a global fatal error|SEC_FAULT lockdown"),
    fault("reset", "reset the GPU", r"needs? to be reset", r"[Mm]ark(?:ed|ing GPU\d*) for reset"),
    fault("nvlink", "reboot the node", r"Failed to update Rx Detect Link mask|postRxDetLinkMask failed"),
    warning("mismatch", "a program brought the libraries of another driver", r"NVRM: API mismatch"),
    warning("unbound", "another driver had the GPUs", r"NVIDIA probe routine was not called"),
)

# pciutils/pciids@c1c1254 (2026-08-22). NVSwitches have the class 0680.
VENDOR = Declaration(
    name="nvidia",
    pci_id="10de",
    fact="accelerators",
    classes=(VGA, CONTROLLER_3D, PROCESSING_ACCELERATOR),
    excluded={},
    compute_nodes=(r"nvidia\d+",),
    modules=("nvidia",),
    messages=Messages(
        driver="nvidia",
        subjects=("NVRM", "nvidia"),
        patterns=_PATTERNS,
        start=r"Nvlink Core is being initialized",  # begins a new attempt
        decode=nvidia_xids.decode,
    ),
    sensors="nvidia_sensors.NvidiaSensors",
    operations={"toolkit_settings": "nvidia_toolkit.configure", "former_toolkit_settings": "nvidia_toolkit.restore"},
    k3s_handlers={
        "nvidia": "nvidia-container-runtime",
        "nvidia-cdi": "nvidia-container-runtime.cdi",
        "nvidia-experimental": "nvidia-container-runtime-experimental",
    },
)
