"""iDRAC 9, after libredfish's tests/mockups/dell.

The service tag is `SKU`, and `SerialNumber` is the board's. Only the manager has logs. The status 409 follows
libredfish's src/network.rs, and the lock-out the manager's recorded `IPBlocking` attributes.
"""

from ..shape import BiosShape, LogShape, Member, Part, ResetShape, Shape
from ..wire import ROOT, link

_SYSTEM = "Systems/System.Embedded.1"
_MANAGER = "Managers/iDRAC.Embedded.1"
_IDENTITY = {"SKU": "{serial}", "SerialNumber": "{board_serial}", "UUID": "{uuid}"}

JOBS = f"{ROOT}/{_MANAGER}/Oem/Dell/Jobs"

SHAPE = Shape(
    name="dell",
    root={"Vendor": "Dell", "JobService": link(f"{ROOT}/JobService"), "Oem": {"Dell": {"ServiceTag": "{serial}"}}},
    members=(
        Member(_SYSTEM, {"Manufacturer": "Dell Inc.", "Model": "PowerEdge Lab", "BiosVersion": "{bios}", **_IDENTITY}),
        Member(_MANAGER, {"UUID": "{bmc_uuid}", "Links": {"Oem": {"Dell": {"Jobs": link(JOBS)}}}}),
        Member("Chassis/System.Embedded.1", _IDENTITY),
        Member("Chassis/Enclosure.Internal.0-1"),
    ),
    reset=ResetShape(
        (
            *("On", "ForceOff", "ForceRestart", "GracefulRestart", "GracefulShutdown"),
            *("PushPowerButton", "Nmi", "PowerCycle"),
        ),
        "inline",
        accepted=204,
        needless=409,
    ),
    bios=BiosShape(
        f"{ROOT}/{_SYSTEM}/Bios",
        f"{ROOT}/{_SYSTEM}/Bios/Settings",
        "changes",
        {
            "SriovGlobalEnable": "Enabled",
            "LogicalProc": "Enabled",
            "MmioAbove4Gb": "Enabled",
            "SysProfile": "PerfOptimized",
            "AcPwrRcvryUserDelay": 60,
            "SystemServiceTag": "{serial}",
            "SystemBiosVersion": "{bios}",
            "AssetTag": "",
            "SetupPassword": None,
            "SHA256SetupPassword": "{hash}",
            "SHA256SetupPasswordSalt": "{salt}",
        },
        example=("SriovGlobalEnable", "Disabled"),
    ),
    # The inventory puts a prefix before each id and the version into it; see firmware.py.
    firmware=(
        Part("159__BIOS.Setup.1-1", "BIOS", "2.4.1", "bios"),
        Part("25227__iDRAC.Embedded.1-1", "Integrated Dell Remote Access Controller", "7.00.10.00", "bmc"),
        Part("0__NIC.Slot.5-1", "Mellanox Network Adapter - {mac}", "28.39.10.02", "nic"),
        Part("0__Disk.Bay.0:Enclosure.Internal.0-1", "PCIe SSD in Slot 0 in Bay 1", "1.2.0"),
        Part("27763__CPLD.Embedded.1", "System CPLD", "1.1.2"),
    ),
    logs=(
        LogShape(
            _MANAGER,
            "Sel",
            "events",
            (("OK", "The log was cleared."), ("Critical", "Power supply 2 lost its input.")),
            kind="SEL",
            entry_type="SEL",
            order="newest first",
            ids="by position",  # assumed: the newest entry of the recorded log has the id 1024, its capacity
        ),
        LogShape(
            _MANAGER,
            "Lclog",
            "logins",
            (*(("OK", "Somebody logged in."),) * 120, ("Critical", "A certificate could not be exported.")),
            kind="OEM",
            entry_type="Oem",
            capacity=500_000,
            order="newest first",
        ),
        LogShape(_MANAGER, "FaultList", kind="SEL"),
    ),
    update_service={"MultipartHttpPushUri": f"{ROOT}/UpdateService/MultipartUpload"},
    session_timeout=1800,
    lockout=(3, 60),
    page_size=50,
    zone="-05:00",
)
