"""An 8-GPU Supermicro, after libredfish's tests/mockups/supermicro.

The root names no vendor. Two logs have the id Log1. The inventory lists each GPU twice, and spare images beside the
running ones. The pending BIOS object has no `Attributes` while nothing is pending. The statuses of a reset are assumed.
"""

from ..shape import BiosShape, LogShape, Member, Part, ResetShape, Shape
from ..wire import ROOT

SHAPE = Shape(
    name="supermicro",
    root={"UUID": "{UUID}"},
    members=(
        Member(
            "Systems/1",
            {
                "Manufacturer": "Supermicro",
                "Model": "SYS-LAB",
                "BiosVersion": "2.1",
                "SKU": "0x1D0015D9",
                "SerialNumber": "{serial}",
                "UUID": "{UUID}",
                "BootProgress": {"LastState": "SystemHardwareInitializationComplete"},
            },
        ),
        Member("Managers/1", {"UUID": "{UUID}"}),
        Member("Chassis/1", {"SerialNumber": "{chassis_serial}"}),
        Member("Chassis/UBB_1"),
    ),
    reset=ResetShape(
        ("On", "ForceOff", "GracefulShutdown", "GracefulRestart", "ForceRestart", "Nmi", "ForceOn", "PowerCycle"),
        "action info",
        accepted=200,
    ),
    bios=BiosShape(
        f"{ROOT}/Systems/1/Bios",
        f"{ROOT}/Systems/1/Bios/SD",
        "changes or no Attributes",
        {
            "SR_IOVSupport_0047": "Enabled",
            "Above4GDecoding_0041": "Enabled",
            "Hyper_Threading_ALL__F27F": "Enable",
            "PCIeACSCTL_1E3C": "Disable",
            "AdministratorPassword_0117": None,
        },
        example=("SR_IOVSupport_0047", "Disabled"),
    ),
    firmware=(
        Part("BMC", "BMC", "11.02.03", "bmc"),
        Part("Backup_BMC", "BMC Backup", "Not Present"),
        Part("Golden_BMC", "BMC Golden", "01.00.10"),
        Part("Staging_BMC", "BMC Staging", "11.02.03"),
        Part("BIOS", "BIOS", "BIOS Date: 01/10/2024 Ver 2.1", "bios"),
        Part("Backup_BIOS", "BIOS Backup", "Not Present"),
        Part("Golden_BIOS", "BIOS Golden", "BIOS Date: 01/10/2023 Ver 1.0"),
        Part("Staging_BIOS", "BIOS Staging", "BIOS Date: 01/10/2024 Ver 2.1"),
        Part("NIC1", "NIC1 System Slot1", "28.39.10.02", "nic"),
        Part("NIC2", "NIC2 System Slot10", "3.60 0x80001000", "nic"),
        *(Part(f"GPU{n}", f"GPU{n} System Slot{n}", "96.00.70.00.01", "gpu") for n in range(1, 9)),
        *(Part(f"HGX_FW_GPU_SXM_{n}", "Software Inventory", "96.00.70.00.01", "gpu") for n in range(1, 9)),
        Part("HGX_FW_NVSwitch_0", "Software Inventory", "96.10.40.00.01"),
    ),
    logs=(
        LogShape(
            "Systems/1",
            "Log1",
            "events",
            (("Warning", "The management port lost its link."), ("Critical", "Power supply 3 lost its input.")),
            kind="SEL",
            entry_type="SEL",
            capacity=4096,
        ),
        LogShape(
            "Managers/1",
            "Log1",
            "logins",
            (("Warning", "A login failed."),),
            kind="OEM",
            entry_type="Oem",
            capacity=512,
        ),
    ),
    update_service={"MultipartHttpPushUri": f"{ROOT}/UpdateService/upload"},
    session_timeout=300,
    lockout=(3, 30),
    zone="Z",
)
