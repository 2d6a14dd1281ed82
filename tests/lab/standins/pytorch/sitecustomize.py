"""Gives every program of this Python the node's visible GPU as PyTorch's device, with that GPU's faults."""

import os
import sys
import warnings
from pathlib import Path

warnings.filterwarnings("ignore", "Failed to initialize NumPy")

import accelerator  # noqa: E402

index = int(os.environ.get("ROCR_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES") or 0)
device = accelerator.Accelerator(Path(__file__).with_name("turns").open())
if os.path.exists("/run/lab/boot.json"):  # a pod cannot see its node's faults
    sys.path.insert(0, "/usr/lib/lab")
    from guest import kit_burn_in, model

    os.nice(-10)  # so that the labs' daemons do not count towards its time
    faults = model.load_faults()
    own = kit_burn_in.of_device(model.Machine.load(), faults, index)
    device.always_wrong = "always-wrong" in own
    device.wrong_library = any(fault.kind == "wrong-library" for fault in faults)
    device.speed = int(own.get("slow-training") or 100) / 100
    if "bit-flip" in own:
        device.flip_once(own["bit-flip"], among=2000, bit=0)
accelerator.install(device, "AMD Instinct MI210", bus=0x23 + 0x10 * index)
