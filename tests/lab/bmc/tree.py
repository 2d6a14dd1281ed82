"""The top of the tree: the root, the systems, the managers and the chassis."""

from __future__ import annotations

from . import sessions, task_documents
from .firmware import Firmware
from .identity import Identity
from .power import Power
from .shape import Member, Shape
from .wire import ROOT, Clock, Document, collection, link, resource, timestamp

_KINDS = {"Systems": "ComputerSystem", "Managers": "Manager", "Chassis": "Chassis"}


class Tree:
    def __init__(self, shape: Shape, identity: Identity, power: Power, firmware: Firmware, clock: Clock) -> None:
        self.board_first = False  # list the GPU board before the host; Redfish promises no order
        self.reset_target = f"{shape.system}/Actions/ComputerSystem.Reset"
        self._action_info = f"{shape.system}/ResetActionInfo"
        self._shape = shape
        self._identity = identity
        self._power = power
        self._firmware = firmware
        self._clock = clock

    def get(self, path: str) -> Document | None:
        name = path.removeprefix(f"{ROOT}/")
        if path == "/redfish":
            return {"v1": f"{ROOT}/"}
        if path == ROOT:
            return self._root()
        if name in _KINDS:
            members = [link(member.path) for member in self._shape.members_of(name)]
            return collection(path, _KINDS[name], members[::-1] if self.board_first else members)
        if path == self._action_info and self._shape.reset.listed != "inline":
            values = list(self._shape.reset.types)
            parameter = {"Name": "ResetType", "Required": True, "DataType": "String", "AllowableValues": values}
            return resource(path, "ActionInfo", Parameters=[parameter])
        return next((self._member(member) for member in self._shape.members if member.path == path), None)

    def _root(self) -> Document:
        links = {name: link(f"{ROOT}/{name}") for name in (*_KINDS, "SessionService", "UpdateService")}
        links |= {"Tasks": link(task_documents.SERVICE), "Links": {"Sessions": link(sessions.SESSIONS)}}
        root = resource(ROOT, "ServiceRoot", Id="RootService", Name="Root Service", RedfishVersion="1.11.0", **links)
        return {**root, **self._identity.fill(self._shape.root)}

    def _member(self, member: Member) -> Document:
        group = member.name.partition("/")[0]
        document = resource(member.path, _KINDS[group], Status={"State": "Enabled", "Health": "OK"})
        if member.logs_of or any(log.owner == member.name for log in self._shape.logs):
            document["LogServices"] = link(f"{ROOT}/{member.logs_of or member.name}/LogServices")
        if group == "Systems":
            document |= {"SystemType": "Physical", "PowerState": self._power.state}
        elif member == self._shape.members_of("Managers")[0]:
            now = timestamp(self._clock(), self._shape.zone)
            document |= {"ManagerType": "BMC", "FirmwareVersion": self._firmware.version("bmc"), "DateTime": now}
        elif group == "Chassis":
            document["ChassisType"] = "RackMount" if member == self._shape.members_of(group)[0] else "Component"
        if member.path == self._shape.system:
            document |= self._host()
        return {**document, **self._identity.fill(member.properties, bios=self._firmware.version("bios") or "")}

    def _host(self) -> Document:
        reset: Document = {"target": self.reset_target}
        if self._shape.reset.listed != "action info":
            reset["ResetType@Redfish.AllowableValues"] = list(self._shape.reset.types)
        if self._shape.reset.listed != "inline":
            reset["@Redfish.ActionInfo"] = self._action_info
        chassis, manager = (link(self._shape.members_of(group)[0].path) for group in ("Chassis", "Managers"))
        return {
            "Actions": {"#ComputerSystem.Reset": reset},
            "Bios": link(self._shape.bios.path.rstrip("/")),
            "Boot": {"BootSourceOverrideEnabled": "Disabled", "BootSourceOverrideTarget": "None"},
            "Links": {"Chassis": [chassis], "ManagedBy": [manager]},
        }
