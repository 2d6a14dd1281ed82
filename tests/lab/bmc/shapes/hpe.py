"""iLO 5, after libredfish's tests/mockups/hpe.

`SKU` is the same on every server of a model. The BIOS is linked in lower case, and its documents name themselves
with a trailing slash. The statuses of a reset follow a transcript from the REST service of an earlier iLO, and
sushy 5.14.0's connector.py. The recorded `SessionTimeout` is taken as seconds, as the schema has it.
"""

from ..shape import BiosShape, LogShape, Member, Part, ResetShape, Shape
from ..wire import ROOT

_IDENTITY = {"SKU": "P00000-B21", "SerialNumber": "{serial}"}

SHAPE = Shape(
    name="hpe",
    root={"Vendor": "HPE", "UUID": "{bmc_uuid}"},
    members=(
        Member(
            "Systems/1",
            {"Manufacturer": "HPE", "Model": "ProLiant Lab", "BiosVersion": "{bios}", "UUID": "{UUID}", **_IDENTITY},
        ),
        Member("Managers/1", {"UUID": "{bmc_uuid}"}),
        Member("Chassis/1", _IDENTITY),
    ),
    reset=ResetShape(
        ("On", "ForceOff", "GracefulShutdown", "ForceRestart", "Nmi", "PushPowerButton", "GracefulRestart"),
        "inline",
        accepted=200,
        needless=400,
    ),
    bios=BiosShape(
        f"{ROOT}/systems/1/bios/",
        f"{ROOT}/systems/1/bios/settings/",
        "everything",
        {
            "Sriov": "Enabled",
            "ProcSMT": "Enabled",
            "NumaMemoryDomainsPerSocket": "Auto",
            "WorkloadProfile": "GeneralPowerEfficientCompute",
            "SerialNumber": "{serial}",
            "ServerName": "host-{serial}",
            "ServerAssetTag": "",
        },
        example=("Sriov", "Disabled"),
    ),
    # The ids are positions in a list, and names repeat.
    firmware=(
        Part("1", "iLO 5", "3.01 Jan 10 2024", "bmc"),
        Part("2", "System ROM", "A42 v2.90 (01/10/2024)", "bios"),
        Part("3", "Power Supply Firmware", "2.01", state=None),
        Part("4", "Power Supply Firmware", "2.01", state=None),
        Part("5", "Redundant System ROM", "A42 v2.80 (06/01/2023)", state=None),
        Part("6", "ConnectX-6 100GE 1P NIC", "20.39.1002", "nic", state=None),
        Part("7", "NVMe Drive", "LAB1000Q", state=None),
    ),
    logs=(
        LogShape(
            "Systems/1",
            "IML",
            "events",
            (("OK", "The log was cleared."), ("Warning", "The power supplies are not redundant.")),
            entry_type="Oem",
            counts_repeats=True,
        ),
        LogShape(
            "Systems/1",
            "SL",
            history=(("Warning", "The security settings are weak."),),
            entry_type="Oem",
            adds={"Created": "0000-00-00T00:00:00Z"},
        ),
        LogShape(
            "Systems/1",
            "Event",
            "boots",
            (("Warning", ""),),
            entry_type="Oem",
            omits=("Message",),
            adds={"MessageId": "iLOEvents.3.7.ServerResetDetected"},
        ),
        LogShape("Managers/1", "IEL", "logins", entry_type="Oem"),
    ),
    update_service={"HttpPushUri": "/cgi-bin/uploadFile"},
    session_timeout=30,
    zone="Z",
)
