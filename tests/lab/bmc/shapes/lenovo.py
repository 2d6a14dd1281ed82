"""XClarity Controller, after libredfish's tests/mockups/lenovo.

The system, the manager and the chassis link the same logs. The SEL has no `Entries`, and the events are in
PlatformLog. Names of BIOS attributes hold a MAC address. A needless reset is accepted (libredfish's src/network.rs).
"""

from ..shape import BiosShape, LogShape, Member, Part, ResetShape, Shape
from ..wire import ROOT

_SYSTEM = "Systems/1"
_IDENTITY = {"SKU": "7X00CTO1WW", "SerialNumber": "{serial}"}
_MODEL = {"Manufacturer": "Lenovo", "Model": "ThinkSystem Lab", "BiosVersion": "U8E100A"}

SHAPE = Shape(
    name="lenovo",
    root={"@odata.id": f"{ROOT}/", "Vendor": "Lenovo", "UUID": "{UUID}"},
    members=(
        Member(_SYSTEM, {"UUID": "{uuid}", **_MODEL, **_IDENTITY}),
        Member("Managers/1", {"UUID": "{UUID}"}, logs_of=_SYSTEM),
        Member("Chassis/1", {"UUID": "{UUID}", **_IDENTITY}, logs_of=_SYSTEM),
        Member("Chassis/3"),
    ),
    reset=ResetShape(
        ("On", "Nmi", "GracefulShutdown", "GracefulRestart", "ForceOn", "ForceOff", "ForceRestart"),
        "both",
        accepted=204,
    ),
    bios=BiosShape(
        f"{ROOT}/{_SYSTEM}/Bios",
        f"{ROOT}/{_SYSTEM}/Bios/Pending",
        "everything",
        {
            "DevicesandIOPorts_SRIOV": "Enabled",
            "Processors_HyperThreading": "Enabled",
            "Processors_PCIeACSCTL": "Enabled",
            "MellanoxNetworkAdapter_{bare_mac}__Slot15_VirtualizationMode": "SR_IOV",
            "MellanoxNetworkAdapter_{bare_mac}__Slot15_BannerMessageTimeout": 4,
            "BroadcomNetXtremeGigabitEthernetAdapter__Slot27PhysicalPort1LogicalPort1_PermanentMACAddress": "{mac}",
        },
        example=("DevicesandIOPorts_SRIOV", "Disabled"),
    ),
    firmware=(
        Part("BMC-Primary", "Firmware:BMC", "50A-3.10", "bmc"),
        Part("BMC-Primary-Pending", "Firmware:BMC", "-*", state="Disabled"),
        Part("BMC-Backup", "Firmware:BMC", "40A-2.70", state="StandbySpare"),
        Part("UEFI", "Firmware:UEFI", "00A-2.10", "bios"),
        Part("UEFI-Pending", "Firmware:UEFI", None, state="Disabled"),
        Part("Slot_15.Bundle", "Firmware:DEVICE-NetworkAdapter", "28.39.1002", "nic"),
        Part("Slot_15.1", "Firmware:DEVICE-Firmware", "28.39.1002"),
        *(Part(f"GPU{number}", "GPU firmware", "95.02.50.00.01", "gpu") for number in (1, 2)),
    ),
    logs=(
        LogShape(_SYSTEM, "PlatformLog", "events", (("OK", "A cable was connected."),), "Multiple", "Oem"),
        LogShape(_SYSTEM, "AuditLog", "logins", kind="Multiple", entry_type="Oem"),
        LogShape(_SYSTEM, "ActiveLog", kind="Multiple"),
        LogShape(_SYSTEM, "MaintenanceLog", history=((None, "A CPU was added."),), kind="Multiple", entry_type="Oem"),
        LogShape(_SYSTEM, "SEL", state="no entries link"),
        LogShape(
            _SYSTEM,
            "DiagnosticLog",
            history=((None, ""),),
            kind="Multiple",
            entry_type="Oem",
            omits=("Severity", "Message", "Created"),
            adds={"DiagnosticDataType": "Manager"},
        ),
    ),
    update_service={"MultipartHttpPushUri": "/mfwupdate", "HttpPushUri": "/fwupdate"},
    session_timeout=300,
)
