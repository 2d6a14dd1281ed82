"""Logging in to a BMC, and reading its documents."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ...module_utils._errors import Refusal
from .._core.clock import Clock

Document = Mapping[str, Any]
ROOT = "/redfish/v1/"
_BUSY = (429, 503)
_ATTEMPTS = 4
_PAUSE = 3
_MOST_MEMBERS = 10_000


class NoAnswer(Refusal):
    """The BMC is out of reach or out of order. That says nothing about the inventory."""


class Missing(NoAnswer):
    """The BMC does not have a document that it links."""


@dataclass(frozen=True)
class Access:
    """How to reach one BMC."""

    url: str
    username: str
    password: str = field(repr=False)
    ca_file: str | None = None
    fingerprint: str | None = None


class Reply(NamedTuple):
    status: int
    document: Document  # empty where the body is no JSON object


class Transport(Protocol):
    """HTTPS to one BMC. Each method raises NoAnswer, or a Refusal for a wrong password or certificate."""

    def get(self, path: str) -> Reply: ...

    def post(self, path: str, body: Mapping[str, str]) -> Reply: ...

    def log_in(self, sessions: str | None) -> None:
        """Open a session in this collection. With none, send the password with each request."""

    def close(self) -> None:
        """End the session, if the BMC still answers."""


def part(document: Document, *keys: str) -> Document:
    """Return the object under these keys, or an empty one."""
    for key in keys:
        found = document.get(key)
        document = found if isinstance(found, Mapping) else {}
    return document


def text(document: Document, key: str) -> str:
    """Return a property on one line. One that is absent or null is empty."""
    return "" if document.get(key) is None else " ".join(str(document[key]).split())


def link(document: Document, *keys: str) -> str:
    """Return the path that is linked under these keys, or else an empty text."""
    return text(part(document, *keys), "@odata.id")


def _said(reply: Reply) -> str:
    """Return the status of a reply, with the BMC's own words for it."""
    error = part(reply.document, "error")
    details = [each for each in error.get("@Message.ExtendedInfo") or () if isinstance(each, Mapping)]
    words = [text(each, "Message") or text(each, "MessageId") for each in details] or [text(error, "message")]
    return f"HTTP {reply.status} {words[0][:200]}".strip()


class Client:
    """One visit to a BMC."""

    def __init__(self, url: str, transport: Transport, clock: Clock) -> None:
        self.url = url
        self.clock = clock
        self.root: Document = {}
        self._transport = transport

    def no_answer(self, what: str, kind: type[NoAnswer] = NoAnswer) -> NoAnswer:
        return kind(f"The BMC at {self.url} {what}", "", "")

    def log_in(self) -> None:
        self.root = self.root or self.get(ROOT)
        self._transport.log_in(link(self.root, "Links", "Sessions") or None)

    def _send(self, path: str, body: Mapping[str, str] | None = None) -> Reply:
        """Send a request. It is repeated while the BMC is busy, and once if the session has expired."""
        if not path.startswith("/"):  # or the session's token could go to another host
            raise self.no_answer(f"links {path[:80]!r}, which is no path")
        may_log_in = bool(link(self.root, "Links", "Sessions"))
        for _ in range(_ATTEMPTS):
            reply = self._transport.get(path) if body is None else self._transport.post(path, body)
            if reply.status == 401 and may_log_in:
                may_log_in = False  # BMCs lock an account after three wrong passwords
                self.log_in()
            elif reply.status in _BUSY:
                self.clock.sleep(_PAUSE)
            else:
                break
        if reply.status in (401, 403):
            found = f"The BMC at {self.url} does not let this account use {path}: {_said(reply)}"
            raise Refusal(found, "", "Check accel_bmc_username, its password and its role, and the BMC's lockdown")
        return reply

    def get(self, path: str) -> Document:
        reply = self._send(path)
        if reply.status >= 300 or not reply.document:
            raise self.no_answer(f"gives {_said(reply)} for {path}", Missing if reply.status == 404 else NoAnswer)
        return reply.document

    def post(self, path: str, body: Mapping[str, str]) -> None:
        """Ask for an action. A Refusal that is no NoAnswer says that the BMC has certainly not taken it."""
        reply = self._send(path, body)
        if reply.status >= 500:
            raise self.no_answer(f"gives {_said(reply)} for {path}")
        if reply.status >= 300:
            raise Refusal(f"The BMC at {self.url} refuses {', '.join(body.values())}: {_said(reply)}", "", "")

    def follow(self, document: Document, *keys: str) -> Document:
        """Return the document that is linked under these keys, or an empty one where the BMC has none."""
        with contextlib.suppress(Missing):
            if path := link(document, *keys):
                return self.get(path)
        return {}

    def listed(self, document: Document, *keys: str) -> Iterator[Document]:
        """Yield the members of the collection that is linked under these keys, from all its pages, as it has them."""
        page, seen = self.follow(document, *keys), 0
        while page:
            members = page.get("Members")
            if not isinstance(members, list) or not all(isinstance(each, Mapping) for each in members):
                raise self.no_answer(f"lists no members in {link(document, *keys)}")
            if (seen := seen + len(members)) > _MOST_MEMBERS:
                raise self.no_answer(f"lists more than {_MOST_MEMBERS} members in {link(document, *keys)}")
            yield from members
            following = text(page, "Members@odata.nextLink")
            page = self.get(following) if following and members else {}

    def members(self, document: Document, *keys: str) -> Iterator[Document]:
        """Yield the whole document of each member. One that has gone since it was listed is left out."""
        for member in self.listed(document, *keys):
            if whole := member if "Id" in member else self.follow(member):
                yield whole


@contextlib.contextmanager
def visit(url: str, transport: Transport, clock: Clock) -> Iterator[Client]:
    """Log in for the length of the block. A BMC has few sessions, so none is kept for longer."""
    with contextlib.closing(transport):
        client = Client(url, transport, clock)
        client.log_in()
        yield client
