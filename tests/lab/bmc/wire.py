"""What a client gets: responses, errors, and the pieces that every document is made of."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

ROOT = "/redfish/v1"

Clock = Callable[[], float]
Document = dict[str, Any]


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    def json(self) -> Any:
        return json.loads(self.body)


class Unreachable(ConnectionError):
    """The request never arrived."""


class Dropped(ConnectionError):
    """The request was carried out, and the connection ended before the answer."""


class Refused(Exception):
    """Ends a request with a Redfish error."""

    def __init__(self, status: int, message_id: str, text: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(text)
        self.response = answer(status, error(message_id, text), headers)


def answer(status: int, document: Document, headers: dict[str, str] | None = None) -> Response:
    kind = {"Content-Type": "application/json;charset=utf-8", "OData-Version": "4.0"}
    return Response(status, kind | (headers or {}), json.dumps(document).encode())


def error(message_id: str, text: str) -> Document:
    """Return an error's body. As on Dell and HPE, only the extended information says what is wrong."""
    detail = {"MessageId": message_id, "Message": text}
    return {"error": {"code": "Base.1.12.GeneralError", "message": "See below.", "@Message.ExtendedInfo": [detail]}}


def link(path: str) -> Document:
    return {"@odata.id": path}


def resource(path: str, kind: str, **properties: Any) -> Document:
    name = path.rstrip("/").rpartition("/")[2]
    return {"@odata.id": path, "@odata.type": f"#{kind}.v1_0_0.{kind}", "Id": name, "Name": name, **properties}


def collection(path: str, kind: str, members: Iterable[str | Document]) -> Document:
    """Return a whole collection. A member is a link if it is given as its id, and expanded if as a document."""
    listed = [link(f"{path}/{member}") if isinstance(member, str) else member for member in members]
    return {
        "@odata.id": path,
        "@odata.type": f"#{kind}Collection.{kind}Collection",
        "Name": f"{kind} Collection",
        "Members": listed,
        "Members@odata.count": len(listed),
    }


def find(path: str, base: str, kind: str, members: dict[str, Document]) -> Document | None:
    """Return the collection at `base` or one of its members, whichever `path` names."""
    if path == base:
        return collection(base, kind, members)
    parent, _, name = path.rpartition("/")
    return members.get(name) if parent == base else None


def timestamp(seconds: float, zone: str = "+00:00") -> str:
    """Format a Unix time in a zone that is `Z` or a whole number of hours."""
    offset = timezone(timedelta(hours=0 if zone == "Z" else int(zone[:3])))
    moment = datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=seconds)
    return moment.astimezone(offset).strftime("%Y-%m-%dT%H:%M:%S") + zone
