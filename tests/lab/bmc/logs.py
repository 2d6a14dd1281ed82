"""The log services. Each vendor's file says what is in them and how they differ."""

from __future__ import annotations

from dataclasses import dataclass

from .shape import LogShape, Shape
from .wire import ROOT, Clock, Document, Refused, collection, link, resource, timestamp

_AGE_OF_HISTORY = 30 * 86400


@dataclass
class _Entry:
    number: int
    severity: str | None
    message: str
    created: float
    updated: float
    boot: int
    count: int = 1


class Log:
    def __init__(self, shape: LogShape, zone: str, clock: Clock) -> None:
        self.shape = shape
        self.path = f"{ROOT}/{shape.owner}/LogServices/{shape.id}"
        self.clear_target = f"{self.path}/Actions/LogService.ClearLog"
        self.capacity = shape.capacity
        self._zone = zone
        self._clock = clock
        self._boot = 0
        self.clear()
        for severity, message in shape.history:
            self.add(severity, message, age=_AGE_OF_HISTORY)

    def add(self, severity: str | None, message: str, *, age: float = 0) -> None:
        """Add an entry. A full log loses its oldest."""
        now = self._clock() + self.shape.clock_error - age
        if self.shape.counts_repeats:
            for entry in self._entries:
                if (entry.severity, entry.message) == (severity, message):
                    entry.count, entry.updated = entry.count + 1, now
                    return
        self._added += 1
        self._entries.append(_Entry(self._added, severity, message, now, now, self._boot))
        del self._entries[: -self.capacity]

    def add_boot(self) -> None:
        self._boot += 1
        for severity, message in self.shape.history:
            self.add(severity, message)

    def clear(self) -> None:
        """Empty the log, whose ids then start again."""
        self._entries: list[_Entry] = []
        self._added = 0

    def document(self) -> Document:
        document = resource(self.path, "LogService", ServiceEnabled=True, OverWritePolicy="WrapsWhenFull")
        document["Actions"] = {"#LogService.ClearLog": {"target": self.clear_target}}
        if self.shape.kind:
            document |= {"LogEntryType": self.shape.kind, "MaxNumberOfRecords": self.capacity}
        if self.shape.state != "no entries link":
            document["Entries"] = link(f"{self.path}/Entries")
        return document

    def entries(self) -> list[Document]:
        if self.shape.state == "broken":  # the body is recorded, and the status is bmcweb's for it
            raise Refused(500, "Base.1.18.1.InternalError", "The service could not read this log.")
        documents = [self._entry(entry, position) for position, entry in enumerate(self._entries, 1)]
        if self.shape.order == "ids as text":
            return sorted(documents, key=lambda document: document["Id"])
        return documents[::-1] if self.shape.order == "newest first" else documents

    def _id(self, entry: _Entry, position: int) -> str:
        if self.shape.ids == "by boot":  # the form is recorded; that B1 is the latest boot is assumed
            return f"B{self._boot - entry.boot + 1}-{sum(e.boot == entry.boot for e in self._entries[:position])}"
        return str(position if self.shape.ids == "by position" else entry.number)

    def _entry(self, entry: _Entry, position: int) -> Document:
        document = resource(
            f"{self.path}/Entries/{self._id(entry, position)}",
            "LogEntry",
            EntryType=self.shape.entry_type,
            Severity=entry.severity,
            Message=entry.message,
            Created=timestamp(entry.created, self._zone),
        )
        if self.shape.counts_repeats:
            updated = timestamp(entry.updated, self._zone)
            document["Oem"] = {"Hpe": {"Count": entry.count, "Updated": updated, "Repaired": False}}
        return {key: value for key, value in (document | self.shape.adds).items() if key not in self.shape.omits}


class Logs:
    def __init__(self, shape: Shape, clock: Clock) -> None:
        self.all = [Log(each, shape.zone, clock) for each in shape.logs]
        # Every recorded log expands its entries. Other collections are links, so a client should take both.
        self.links_only = False
        self._owners = {each.owner for each in shape.logs} | {member.logs_of for member in shape.members}

    def named(self, name: str) -> Log:
        """Return the first log with a role, or whose path ends in `name`."""
        for log in self.all:
            if name == log.shape.role or log.path.endswith(f"/{name}"):
                return log
        raise KeyError(f"this shape has no log {name}")

    def note_login(self, succeeded: bool) -> None:
        """Log a login. A failed one is a warning, as on the recorded Supermicro."""
        self.named("logins").add(*(("OK", "Somebody logged in.") if succeeded else ("Warning", "A login failed.")))

    def note_boot(self) -> None:
        for log in self.all:
            if log.shape.role == "boots":
                log.add_boot()

    def get(self, path: str) -> Document | None:
        owner, found, rest = path.removeprefix(f"{ROOT}/").partition("/LogServices")
        if not found or owner not in self._owners:
            return None
        if not rest:
            return collection(path, "LogService", [log.shape.id for log in self.all if log.shape.owner == owner])
        for log in self.all:
            if path == log.path:
                return log.document()
            if path.startswith(f"{log.path}/Entries") and log.shape.state != "no entries link":
                entries = log.entries()
                if path == f"{log.path}/Entries":
                    return collection(path, "LogEntry", [each["Id"] if self.links_only else each for each in entries])
                return next((entry for entry in entries if entry["@odata.id"] == path), None)
        return None
