"""DGX H100, after libredfish's tests/mockups/nvidia_viking.

The GPU board is a second system with a UUID and a power state, and without actions. It has a manager of its own, whose
clock is years off. The root's UUID is the BMC's. Each reset leaves a task, and the status 202 is assumed from that.
If-Match follows libredfish's src/nvidia_viking.rs.
"""

from ..shape import BiosShape, LogShape, Member, Part, PartRole, ResetShape, Shape
from ..wire import ROOT

_BOARD = "Systems/HGX_Baseboard_0"
_GPUS = range(1, 9)
_BEHIND = -4 * 365 * 86400
_UNRESOLVED = {"Resolved": False}


def _part(name: str, version: str, role: PartRole = "other") -> Part:
    return Part(name, name, version, role, state=None)


SHAPE = Shape(
    name="dgx",
    root={"Vendor": "AMI", "UUID": "{bmc_uuid}"},
    members=(
        Member(
            "Systems/DGX",
            {
                "Manufacturer": "NVIDIA",
                "Model": "DGXH100",
                "BiosVersion": "1.2.0",
                "SKU": "920-00000-0000-000",
                "SerialNumber": "{serial}",
                "UUID": "{UUID}",
            },
        ),
        Member(_BOARD, {"Manufacturer": "NVIDIA", "UUID": "{board_uuid}"}),
        Member("Managers/BMC", {"UUID": "{bmc_uuid}"}),
        Member("Managers/HGX_BMC_0", {"Id": "bmc"}),
        Member("Managers/HGX_FabricManager_0"),
        Member("Chassis/DGX", {"SerialNumber": "{chassis_serial}"}),
        Member("Chassis/CPUBaseboard", {"SerialNumber": "{serial}"}),
        Member("Chassis/HGX_Chassis_0", {"SerialNumber": "{board_serial}"}),
        *(Member(f"Chassis/HGX_GPU_SXM_{n}") for n in _GPUS),
        Member("Chassis/HGX_NVSwitch_0"),
    ),
    reset=ResetShape(("ForceOff", "ForceRestart", "GracefulShutdown", "On"), "action info", accepted=202),
    bios=BiosShape(
        f"{ROOT}/Systems/DGX/Bios",
        f"{ROOT}/Systems/DGX/Bios/SD",
        "everything",
        {
            "SriovSupport": "Enabled",
            "SRIOVEnable": "Enable",
            "NumaEn": "Enable",
            "AdminPassword": None,
            "BootOption742": "Network boot from {mac}",
            "BootOrder": "Disk,0x0001,true;Network boot from {mac},0x0002,true;",
        },
        example=("SriovSupport", "Disabled"),
        needs_if_match=True,
    ),
    firmware=(
        _part("CPLDMB_0", "0.2.2.0"),
        _part("HGX_FW_BMC_0", "HGX-23.01-1-rc10"),
        *(_part(f"HGX_FW_ERoT_GPU_SXM_{n}", "00.02.0160.0000_n00") for n in _GPUS),
        *(_part(f"HGX_FW_GPU_SXM_{n}", "96.00.90.00.01", "gpu") for n in _GPUS),
        _part("HGX_FW_NVSwitch_0", "96.10.50.00.01"),
        _part("HostBIOS_0", "01.02.00", "bios"),
        _part("HostBMC_0", "24.01.05", "bmc"),
    ),
    logs=(
        LogShape("Systems/DGX", "BIOS", kind="SEL"),
        LogShape(
            _BOARD,
            "EventLog",
            history=(("Critical", "The board changed to its spare bus."), *(("OK", "A sensor is back."),) * 10),
            order="ids as text",
            adds={"Resolved": True},
            clock_error=_BEHIND,
        ),
        LogShape(_BOARD, "Dump"),
        LogShape(_BOARD, "DebugTokenService", state="no entries link"),
        LogShape("Managers/BMC", "AuditLog", "logins", kind="Event", capacity=150),
        LogShape(
            "Managers/BMC",
            "DiagnosticLog",
            history=(("Warning", "A dump was written."),),
            kind="Multiple",
            entry_type="Oem",
            adds={"DiagnosticDataType": "OEM"},
        ),
        LogShape("Managers/BMC", "SEL", "events", (("OK", "The log was cleared."),), "SEL", "SEL", capacity=3640),
        LogShape(
            "Managers/HGX_BMC_0",
            "Journal",
            "boots",  # assumed: the recorded one is all warnings of this kind
            (("Warning", "A daemon could not read the load of a GPU."),),
            entry_type="Oem",
            clock_error=_BEHIND,
        ),
        LogShape("Chassis/DGX", "Logs", kind="SEL"),
        *(
            LogShape(
                f"Chassis/HGX_GPU_SXM_{n}",
                "XID",
                "gpu",
                (("Critical", "The driver reported XID 62."),) if n == 1 else (),
                adds=_UNRESOLVED,
                clock_error=_BEHIND,
            )
            for n in _GPUS
        ),
        LogShape("Chassis/HGX_NVSwitch_0", "XID", adds=_UNRESOLVED, clock_error=_BEHIND),
    ),
    update_service={"MultipartHttpPushUri": f"{ROOT}/UpdateService/upload"},
    session_timeout=30,
    lockout=(5, 30),
)
