"""A GB200 compute tray, after libredfish's tests/mockups/nvidia_gb200.

The host's system has a UUID, and no serial number, manufacturer or model. The GPU board has those three and no UUID.
That Chassis_0 has the serial number that Linux shows is assumed. Three logs of the board answer with an error. The
transitions of the power follow bmcweb's redfish-core/lib/systems.hpp, and the page size its query_param.hpp.
"""

from ..shape import BiosShape, LogShape, Member, Part, ResetShape, Shape
from ..wire import ROOT

_SYSTEM = "Systems/System_0"
_BOARD = "Systems/HGX_Baseboard_0"
_NAME = "Software Inventory"
_UNRESOLVED = {"Resolved": False}

SHAPE = Shape(
    name="gb200",
    root={"Vendor": "NVIDIA", "Product": "GB200 NVL", "UUID": "{bmc_uuid}"},
    members=(
        Member(_SYSTEM, {"UUID": "{uuid}", "BootProgress": {"LastState": "OSRunning"}}),
        Member(_BOARD, {"Manufacturer": "NVIDIA", "Model": "GB200 NVL", "SerialNumber": "{board_serial}"}),
        Member("Managers/BMC_0", {"UUID": "{bmc_uuid}"}),
        Member("Managers/HGX_BMC_0", {"UUID": "{board_uuid}"}),
        Member("Chassis/BMC_0", {"SerialNumber": "{chassis_serial}"}),
        Member("Chassis/Chassis_0", {"SerialNumber": "{serial}"}),
        Member("Chassis/HGX_Chassis_0", {"SerialNumber": "N/A", "SKU": "N/A"}),
        *(Member(f"Chassis/HGX_GPU_{n}", logs_of=f"Chassis/HGX_GPU_{n}") for n in range(4)),
    ),
    reset=ResetShape(
        ("ForceOff", "PowerCycle", "Nmi", "GracefulShutdown", "On", "ForceOn", "GracefulRestart", "ForceRestart"),
        "action info",
        accepted=200,
        shows_transitions=True,
    ),
    bios=BiosShape(
        f"{ROOT}/{_SYSTEM}/Bios",
        f"{ROOT}/{_SYSTEM}/Bios/Settings",
        "changes",
        {
            "Socket0Pcie0AdvertiseACS": True,
            "Socket0Pcie0Ext10BitTagReq": False,
            "EGMHypervisorReservedMemory": 0,
            "ProductAssetTag": "",
        },
        example=("Socket0Pcie0AdvertiseACS", False),
    ),
    firmware=(
        Part("CX7_0", _NAME, "28.43.1000", "nic"),
        Part("FW_BMC_0", _NAME, "GB200Nvl-25.01-1", "bmc"),
        Part("FW_CPLD_0", _NAME, "0x00 0x0c 0x01 0x02"),
        Part("UEFI", "UEFI", "build-40000000", "bios"),
        Part("HGX_FW_BMC_0", _NAME, "GB200Nvl-25.01-1"),
        *(Part(f"HGX_FW_GPU_{n}", _NAME, "97.00.80.00.01", "gpu", state="Absent") for n in range(4)),
        *(Part(f"HGX_InfoROM_GPU_{n}", _NAME, "G548.0201.00.05") for n in range(4)),
    ),
    logs=(
        LogShape(_SYSTEM, "SEL", history=(("OK", "OpenBMC.0.1"),), entry_type="SEL", adds=_UNRESOLVED),
        LogShape(_SYSTEM, "FaultLog"),
        LogShape(
            _SYSTEM,
            "EventLog",
            "events",
            (("Critical", "A fan was too slow."), *(("OK", "A sensor is back."),) * 10),
            order="ids as text",
            adds=_UNRESOLVED,
        ),
        LogShape(
            _SYSTEM, "Dump", history=((None, ""),), omits=("Severity", "Message"), adds={"DiagnosticDataType": "OEM"}
        ),
        LogShape(_SYSTEM, "PostCodes", "boots", (("OK", "POST code 0x01"), ("OK", "POST code 0x02")), ids="by boot"),
        LogShape(_BOARD, "FDR", state="broken"),
        LogShape(_BOARD, "FaultLog", state="broken"),
        LogShape(
            _BOARD,
            "EventLog",
            "gpu",
            (("Warning", "The board's controller restarted."), ("Critical", "An internal call failed.")),
            order="ids as text",
            adds=_UNRESOLVED,
        ),
        LogShape(_BOARD, "Dump", state="broken"),
        LogShape("Managers/BMC_0", "Journal", "logins", entry_type="Oem"),
        LogShape("Managers/BMC_0", "EventLog"),
        LogShape("Managers/HGX_BMC_0", "EventLog", history=(("Warning", "A sensor could not be read."),)),
    ),
    update_service={"MultipartHttpPushUri": f"{ROOT}/UpdateService/update-multipart"},
    session_timeout=1800,
    page_size=1000,
)
