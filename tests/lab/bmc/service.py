"""The Redfish service, in memory: it has no socket, thread or time of its own, so a simulation can use it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import unquote

from . import paging
from .bios import Bios
from .firmware import INVENTORY, Firmware
from .identity import Identity
from .logs import Logs
from .power import Power, Server
from .sessions import SESSIONS, Sessions
from .shapes import SHAPES
from .task_documents import TaskDocuments
from .tasks import Task, Tasks
from .tree import Tree
from .wire import ROOT, Clock, Document, Dropped, Refused, Response, Unreachable, answer, error, link, resource

_UPDATE_SERVICE = f"{ROOT}/UpdateService"


class Service:
    """One server's BMC. `uuid` and `serial` are Linux's product_uuid and product_serial, and `clock` is Unix time.

    More knobs are on its parts: `power`, `sessions`, `logs`, `tasks` and `tree`.
    """

    def __init__(
        self,
        server: Server,
        clock: Clock,
        shape: str,
        *,
        uuid: str,
        serial: str,
        username: str = "admin",
        password: str = "lab-bmc-password",
    ) -> None:
        self.shape = SHAPES[shape]
        self.username, self.password = username, password
        self.requests: list[tuple[str, str]] = []  # the method and path of each that arrived

        self.down = False
        self.busy_for = 0  # so many requests get 503
        self.drop_next_write = False  # logins and logouts do not count
        self.lockdown = False
        # The two kinds of 403 in libredfish's tests/mockups/forbidden
        self.forbidden: Literal["password change", "html"] | None = None
        self.page_size = self.shape.page_size
        self.clock_error = 0.0  # what the logs' and the manager's time is ahead

        self._clock = clock
        self.identity = Identity(uuid, serial)
        self.logs = Logs(self.shape, self._own_time)
        self.sessions = Sessions(self.shape, self.identity, clock, (username, password), self.logs.note_login)
        self.power = Power(self.shape, server, clock, self._power_changed)
        self.firmware = Firmware(self.shape, self.identity)
        self.bios = Bios(self.shape, self.identity, self.firmware)
        self.tasks = Tasks(self.firmware, clock)
        self.tree = Tree(self.shape, self.identity, self.power, self.firmware, self._own_time)
        self._task_documents = TaskDocuments(self.shape, self.tasks, clock)
        if shape == "dell":  # as recorded, these two have old tasks
            self.tasks.add("bios", "completed").ends -= 86400
        elif shape == "dgx":
            self.tasks.add("reset", "completed")
            self.tasks.add("reset", "failed")

    @property
    def resets(self) -> list[str]:
        """Each ResetType that was accepted, whether or not it did anything."""
        return self.power.resets

    @property
    def open_sessions(self) -> int:
        return len(self.sessions.open())

    def handle(
        self, method: str, path: str, headers: Mapping[str, str] | None = None, body: bytes | None = None
    ) -> Response:
        """Answer a request, or raise `Unreachable` or `Dropped`. The path may have a query."""
        self.tick()
        if self.down:
            raise Unreachable("the BMC is down")
        self.requests.append((method, path))
        path, _, query = path.partition("?")
        lowered = {name.lower(): value for name, value in (headers or {}).items()}
        try:
            return self._route(method, unquote(path).removesuffix("/"), query, lowered, body)
        except Refused as refusal:
            return refusal.response

    def tick(self) -> None:
        """Let happen what is due. Each request does this first."""
        self.tasks.tick()
        self.power.tick()
        self.tasks.tick()

    def note_boot(self) -> None:
        """Do what a boot does. Call it when the host restarts by itself, which the service cannot see."""
        if self.shape.name != "dell" or self.tasks.having("bios", "scheduled"):
            self.bios.apply_pending()
        self.firmware.note_boot()
        self.tasks.note_boot()
        self.logs.note_boot()

    def add_log_entry(self, severity: str, message: str, log: str = "events") -> None:
        """Add an entry to the log with a role (`events`; `gpu` on NVIDIA's shapes) or with that end of its path."""
        self.logs.named(log).add(severity, message)

    def clear_log(self, log: str = "events") -> None:
        self.logs.named(log).clear()

    def set_firmware(self, part: str, version: str) -> None:
        """Set the running version of a part, named by its id or role. Every shape has a `bios` and a `bmc`."""
        self.firmware.set(part, version)

    def set_bios(self, name: str, value: Any) -> None:
        self.bios.changed[name] = value

    def stage_bios(self, name: str, value: Any, *, job: bool = True) -> None:
        """Have the next boot change an attribute. On Dell it does so only with a job."""
        self.bios.pending[name] = value
        if job:
            self._schedule_bios_job()

    def start_update(self, part: str, version: str, *, at_next_boot: bool = False) -> Task:
        """Start an update that runs until `finish_task`, or schedule one that the next boot starts."""
        return self.tasks.add("update", "scheduled" if at_next_boot else "running", self.firmware.part(part), version)

    def start_other_task(self) -> Task:
        """Start a task that is no update and never ends by itself: a stuck job on Dell, and a dump elsewhere."""
        return self.tasks.add("other", "scheduled" if self.shape.name == "dell" else "running")

    def finish_task(self, task: Task, *, failed: bool = False) -> None:
        self.tasks.finish(task, failed=failed)

    def _own_time(self) -> float:
        return self._clock() + self.clock_error

    def _power_changed(self, is_on: bool) -> None:
        if is_on:
            self.note_boot()
        else:
            self.tasks.note_power_off()

    def _schedule_bios_job(self) -> None:
        if self.shape.name == "dell" and not self.tasks.having("bios", "scheduled"):
            self.tasks.add("bios", "scheduled")

    def _route(self, method: str, path: str, query: str, headers: dict[str, str], body: bytes | None) -> Response:
        if self.busy_for > 0:
            self.busy_for -= 1
            raise Refused(503, "Base.1.12.ServiceTemporarilyUnavailable", "The service is busy.", {"Retry-After": "1"})
        if method == "GET" and path in ("/redfish", ROOT):
            return self._read(path, query)
        if (method, path) == ("POST", SESSIONS):
            return self.sessions.log_in(_parsed(headers, body))
        self.sessions.authenticate(headers)
        if method == "DELETE" and path.startswith(f"{SESSIONS}/"):
            return self.sessions.log_out(path)
        if self.forbidden == "html":
            return Response(403, {"Content-Type": "text/html"}, b"<html><body>Forbidden</body></html>")
        if self.forbidden:
            raise Refused(403, "Base.1.12.PasswordChangeRequired", "The account needs a new password.")
        if method == "GET":
            return self._read(path, query)
        if self.lockdown:  # the id is in the recorded Dell's registry; the statuses are assumed
            dell = self.shape.name == "dell"
            status, message_id = (400, "IDRAC.2.7.SYS406") if dell else (403, "Base.1.12.InsufficientPrivilege")
            raise Refused(status, message_id, "The system is locked down.")
        response = self._write(method, path, headers, body)
        if self.drop_next_write:
            self.drop_next_write = False
            raise Dropped(f"the connection ended after {method} {path}")
        return response

    def _document(self, path: str) -> Document:
        if path == _UPDATE_SERVICE:
            document = resource(path, "UpdateService", ServiceEnabled=True, FirmwareInventory=link(INVENTORY))
            extras = self._task_documents.update_service_extras()
            return {**document, "Actions": {}, **self.shape.update_service, **extras}
        for part in (self.firmware, self.logs, self.tree, self.bios, self._task_documents, self.sessions):
            if found := part.get(path):
                return found
        raise Refused(404, "Base.1.12.ResourceMissingAtURI", f"There is nothing at {path}.")

    def _read(self, path: str, query: str) -> Response:
        document = paging.page(self._document(path), query, self.page_size)
        return answer(self._task_documents.status_of(document), document)

    def _write(self, method: str, path: str, headers: dict[str, str], body: bytes | None) -> Response:
        if (method, path) == ("POST", self.tree.reset_target):
            return self._reset(_parsed(headers, body).get("ResetType"))
        if method == "PATCH" and self.bios.is_pending_object(path):
            request = _parsed(headers, body)
            self.bios.patch(request, has_if_match="if-match" in headers)
            if "@Redfish.SettingsApplyTime" in request:
                self._schedule_bios_job()
            return Response(204)
        for log in self.logs.all:
            if (method, path) == ("POST", log.clear_target):
                log.clear()
                return Response(204)
        self._document(path)
        raise Refused(405, "Base.1.12.OperationNotAllowed", f"{path} takes no {method}.", {"Allow": "GET"})

    def _reset(self, kind: object) -> Response:
        takes_effect = self.power.reset(kind)
        if self.shape.reset.accepted == 202:
            task = self.tasks.add("reset", "running")
            task.ends, task.outcome = task.started + self.power.delay, "completed" if takes_effect else "failed"
            document = self._task_documents.task(task)
            return answer(202, document, {"Location": document["@odata.id"]})
        if self.shape.reset.accepted == 204:
            return Response(204)
        success = error("Base.1.12.Success", "Done.")
        return answer(200, success if self.shape.name == "hpe" else success["error"])  # HPE's success is an `error`


def _parsed(headers: Mapping[str, str], body: bytes | None) -> Document:
    """Return a request's JSON object. Every shape insists on the content type, as bmcweb's http/parsing.hpp does."""
    if not headers.get("content-type", "").lower().startswith("application/json"):
        raise Refused(415, "Base.1.12.HeaderInvalid", "The content type is not application/json.")
    try:
        request = json.loads(body or b"")
    except ValueError:
        request = None
    if not isinstance(request, dict):
        raise Refused(400, "Base.1.12.MalformedJSON", "The body is not a JSON object.")
    return request
