"""The warnings and faults in a BMC's logs of hardware events. No log is ever cleared.

Ids restart or shift and BMCs' clocks drift, so an entry is new if an earlier reading did not have it.
"""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .._core.text import some
from .client import Client, Document, NoAnswer, link, part, text

# The other logs have logins, boots and dumps, of which a sound server's are warnings too.
_OF_HARDWARE = ("sel", "iml", "platformlog", "eventlog", "xid")

Marks = Mapping[str, Sequence[str]]  # by log, a digest of each entry


@dataclass(frozen=True)
class Entry:
    log: str
    created: str  # on the BMC's clock
    severity: str  # Warning or Critical
    message: str
    count: str = ""  # HPE counts a repeated event in its first entry

    def __str__(self) -> str:
        return " ".join(filter(None, [self.created, f"{self.severity}:", self.message, f"({self.log})"]))

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self} {self.count}".encode(errors="replace")).hexdigest()[:10]


Reading = dict[str, list[Entry]]  # by log


def _logs(client: Client) -> Iterator[Document]:
    """Yield each log of hardware events once. On DGX, each GPU's chassis has one."""
    seen = {""}
    for kind in ("Systems", "Managers", "Chassis"):
        for owner in client.members(client.root, kind):
            if link(owner, "LogServices") in seen:
                continue
            seen.add(link(owner, "LogServices"))
            for log in client.members(owner, "LogServices"):
                if text(log, "Id").lower() in _OF_HARDWARE or text(log, "LogEntryType") == "SEL":
                    yield log


def _entry(log: str, raw: Document) -> Entry:
    message = text(raw, "Message") or text(raw, "MessageId")
    return Entry(
        log, text(raw, "Created"), text(raw, "Severity"), message[:300], text(part(raw, "Oem", "Hpe"), "Count")
    )


def read(client: Client) -> Reading:
    """Return the entries of each log that can be read. GB200 has some that cannot."""
    found = {}
    for log in _logs(client):
        name = link(log).strip("/").removeprefix("redfish/v1/").replace("/LogServices", "")
        with contextlib.suppress(NoAnswer):
            entries = [_entry(name, raw) for raw in client.members(log, "Entries")]
            found[name] = [entry for entry in entries if entry.severity in ("Warning", "Critical")]
    return found


def marks(reading: Reading) -> dict[str, list[str]]:
    """Return what has to be kept of a reading in order to tell new entries from it."""
    return {log: sorted({entry.digest for entry in entries}) for log, entries in reading.items()}


def since(earlier: Marks, reading: Reading) -> list[Entry]:
    """List the new entries. A log that could not be read the first time has none."""
    known = {log: set(digests) for log, digests in earlier.items()}
    return [entry for log in known for entry in reading.get(log, ()) if entry.digest not in known[log]]


def blind_spot(earlier: Marks, reading: Reading) -> str:
    """Say where a new entry would go unseen, if anywhere."""
    if uncompared := sorted(earlier.keys() ^ reading.keys()):
        return f"{some(uncompared, 3)} could not be read both times"
    return "" if reading else "the BMC gives no log of hardware events"
