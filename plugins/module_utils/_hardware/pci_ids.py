"""Which PCI functions are accelerators or RDMA adapters. A new model is one more row."""

from __future__ import annotations

from dataclasses import dataclass, field

VGA = "0300"
CONTROLLER_3D = "0302"
OTHER_DISPLAY = "0380"
PROCESSING_ACCELERATOR = "1200"
ETHERNET = "0200"
INFINIBAND = "0207"
INFINIBAND_BUS = "0c06"

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Vendor:
    """One vendor's devices.

    `models` and `virtual_functions` map a device id to a model. Any other id counts, as an unknown model,
    when its class is in `classes` and it starts with none of the prefixes that `excluded` has for that class.
    """

    name: str
    fact: str
    classes: tuple[str, ...]
    models: dict[str, str]
    virtual_functions: dict[str, str] = field(default_factory=dict)
    excluded: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def model(self, device_id: str, device_class: str) -> str | None:
        """The model's name, UNKNOWN for an id that is newer than this table, or None for another kind of device."""
        counts = device_class in self.classes and not device_id.startswith(self.excluded.get(device_class, ()))
        return self.models.get(device_id) or self.virtual_functions.get(device_id) or (UNKNOWN if counts else None)


def _by_id(ids_of_model: dict[str, str]) -> dict[str, str]:
    return {device: model for model, devices in ids_of_model.items() for device in devices.split()}


# ROCm/k8s-device-plugin@ed76468 (2026-08-11) cmd/k8s-node-labeller/amdgpu.ids; pciutils/pciids@c1c1254 (2026-08-22).
# 75c1 is in ROCm/ROCmValidationSuite@21584e1 src/gpu_util.cpp.
# 7410 is in the kernel's amdgpu_drv.c (freebsd/drm-kmod@129bf0f, 2026-05-02). That it, 74b6 and 74bd are virtual
# functions comes from a third party's copy of the GPU Operator's rules.
# MI100 and MI200 have the class OTHER_DISPLAY, and MI300 onwards PROCESSING_ACCELERATOR. No Instinct is a VGA
# device, so desktop cards and the ES1000 of old servers drop out by class. Integrated graphics take the class
# OTHER_DISPLAY when they are not the boot display, so they are excluded by id.
AMD = Vendor(
    name="amd",
    fact="accelerators",
    classes=(OTHER_DISPLAY, PROCESSING_ACCELERATOR),
    models=_by_id(
        {
            "MI100": "738c 738e",
            "MI210": "740f",
            "MI250": "740c",  # Some MI250X boards have this id too.
            "MI250X": "7408",
            "MI300A": "74a0",
            "MI300X": "74a1 74a9",
            "MI308X": "74a2 74a8",
            "MI325X": "74a5",
            "MI350P": "75a8",
            "MI350X": "75a0",
            "MI355X": "75a3",
            "MI450X": "75c1",
        }
    ),
    virtual_functions=_by_id(
        {
            "MI210": "7410",
            "MI300X": "74b5 74bd",
            "MI308X": "74b6 74bc",
            "MI325X": "74b9",
            "MI350X": "75b0",
            "MI355X": "75b3",
        }
    ),
    # The ranges of Ryzen and EPYC 4004 graphics (Raven to Krackan), then those of old Radeons,
    # whose second head is a function of its own.
    excluded={OTHER_DISPLAY: ("11", "13", "15", "16", "19", "3", "4", "5", "71", "72", "79")},
)

# pciutils/pciids@c1c1254 (2026-08-22). NVSwitches have the class 0680.
NVIDIA = Vendor(
    name="nvidia",
    fact="accelerators",
    classes=(VGA, CONTROLLER_3D, PROCESSING_ACCELERATOR),
    models=_by_id(
        {
            "V100": "1db1 1db2 1db3 1db4 1db5 1db6 1db7 1db8 1df5 1df6",
            "T4": "1eb8",
            "A10": "2236",
            "A10G": "2237",
            "A30": "20b7",
            "A40": "2235",
            "A100": "20b0 20b1 20b2 20b3 20b5 20f1",
            "A800": "20bd 20f3 20f5 20f6",
            "L4": "27b8",
            "L20": "26b7 26ba",
            "L40": "26b5",
            "L40S": "26b9",
            "H20": "230c 230e 2329 232c",
            "H100": "2321 2330 2331 2336 2337 2338 2339 233d",
            "H200": "2335 233b",
            "H800": "2322 2324 233a",
            "GH200": "2342 2348",
            "B100": "2920 29bc",
            "B200": "2901 2909",
            "GB200": "2941",
            "B300": "3182",
            "GB300": "31a1 31c2 31c3",
            "RTX-PRO-4500": "2c3a",  # Both are the Blackwell Server Edition.
            "RTX-PRO-6000": "2bb5",
            "GR100": "3000 3021 3040",  # Rubin's chips, which have no product names there yet
            "GR102": "30c0",
        }
    ),
)

# ascend-deployer 26.0.0 (2026) module_utils/common_info.py.
ASCEND = Vendor(
    name="ascend",
    fact="accelerators",
    classes=(PROCESSING_ACCELERATOR,),
    models=_by_id({"310": "d100", "310P": "d500", "910": "d801", "910B": "d802", "910C": "d803", "Atlas350": "d806"}),
    # Engines inside Kunpeng CPUs, such as the compressor a250 (pciutils/pciids@c1c1254, 2026-08-22).
    excluded={PROCESSING_ACCELERATOR: ("a",)},
)

# pciutils/pciids@c1c1254 (2026-08-22). The same vendor id covers PCIe switches and management functions.
MELLANOX = Vendor(
    name="mellanox",
    fact="rdma_adapters",
    classes=(ETHERNET, INFINIBAND, INFINIBAND_BUS),
    models=_by_id(
        {
            "Connect-IB": "1011",
            "ConnectX-3": "1003",
            "ConnectX-3 Pro": "1007",
            "ConnectX-4": "1013",
            "ConnectX-4 Lx": "1015",
            "ConnectX-5": "1017",
            "ConnectX-5 Ex": "1019",
            "ConnectX-6": "101b",
            "ConnectX-6 Dx": "101d",
            "ConnectX-6 Lx": "101f",
            "ConnectX-7": "1021",
            "ConnectX-8": "1023",
            "ConnectX-9": "1025",
            "ConnectX-10": "1027",
            "BlueField": "a2d2",
            "BlueField-2": "a2d6",
            "BlueField-3": "a2d9 a2dc",
            "BlueField-4": "a2df",
        }
    ),
    virtual_functions=_by_id(
        {
            "Connect-IB": "1012",
            "ConnectX-3": "1004",
            "ConnectX-4": "1014",
            "ConnectX-4 Lx": "1016",
            "ConnectX-5": "1018",
            "ConnectX-5 Ex": "101a",
            "ConnectX-6": "101c",
            "ConnectX": "101e",  # One id serves ConnectX-6 Dx and everything after it.
            "BlueField": "a2d3",
        }
    ),
)

AMD_ID = "1002"
VENDORS = {AMD_ID: AMD, "10de": NVIDIA, "19e5": ASCEND, "15b3": MELLANOX}
