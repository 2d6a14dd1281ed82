"""Who may ask: sessions, Basic authentication and the lock-out.

Time-outs and lock-outs are the recorded ones. A login beyond the limit gets 503, as in bmcweb's
redfish-core/src/error_messages.cpp and on Dell.
"""

from __future__ import annotations

import base64
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .identity import Identity
from .shape import Shape
from .wire import ROOT, Clock, Document, Refused, Response, answer, find, link, resource

SERVICE = f"{ROOT}/SessionService"
SESSIONS = f"{SERVICE}/Sessions"
_BASIC_IS_LOGGED_EVERY = 60  # Dell and HPE fold repeated logins into one entry


@dataclass
class _Session:
    token: str
    last_used: float


class Sessions:
    def __init__(
        self, shape: Shape, identity: Identity, clock: Clock, account: tuple[str, str], on_login: Callable[[bool], None]
    ) -> None:
        self.account = account
        self.limit = 4
        self.timeout: float = shape.session_timeout
        self.lockout = shape.lockout
        self.wrong_passwords = 0
        self._full = "IDRAC.2.7.RAC0218" if shape.name == "dell" else "Base.1.12.SessionLimitExceeded"
        self._identity = identity
        self._clock = clock
        self._on_login = on_login
        self._sessions: dict[str, _Session] = {}
        self._created = 0
        self._wrong_in_a_row = 0
        self._locked_until = self._basic_logged = -math.inf

    @property
    def is_locked(self) -> bool:
        return self._clock() < self._locked_until

    def open(self) -> dict[str, _Session]:
        """Return the sessions that have not expired, by their ids."""
        now = self._clock()
        return {name: each for name, each in self._sessions.items() if now - each.last_used < self.timeout}

    def forget(self) -> None:
        """End every session, as a restart of the BMC does."""
        self._sessions = {}

    def log_in(self, request: Document) -> Response:
        if not {"UserName", "Password"} <= request.keys():
            raise Refused(400, "Base.1.12.PropertyMissing", "A login needs UserName and Password.")
        self._check(request["UserName"], request["Password"])
        self._sessions = self.open()
        if len(self._sessions) >= self.limit:
            raise Refused(503, self._full, "No more sessions can be opened.")
        self._created += 1
        name, token = str(self._created), self._identity.digest(f"token {self._created}")[:32]
        self._sessions[name] = _Session(token, self._clock())
        self._on_login(True)
        return answer(201, self._document(name), {"X-Auth-Token": token, "Location": f"{SESSIONS}/{name}"})

    def log_out(self, path: str) -> Response:
        if self._sessions.pop(path.removeprefix(f"{SESSIONS}/"), None) is None:
            raise Refused(404, "Base.1.12.ResourceNotFound", f"There is no session {path}.")
        return Response(204)

    def authenticate(self, headers: Mapping[str, str]) -> None:
        """Refuse a request that has neither a live token nor the password. The headers' names are in lower case."""
        for session in self.open().values():
            if session.token == headers.get("x-auth-token"):
                session.last_used = self._clock()
                return
        scheme, _, encoded = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "basic":
            raise _unauthorised()
        try:
            username, _, password = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            raise _unauthorised() from None
        self._check(username, password)
        if self._clock() - self._basic_logged >= _BASIC_IS_LOGGED_EVERY:
            self._basic_logged = self._clock()
            self._on_login(True)

    def get(self, path: str) -> Document | None:
        if path == SERVICE:
            return resource(path, "SessionService", SessionTimeout=self.timeout, Sessions=link(SESSIONS))
        return find(path, SESSIONS, "Session", {name: self._document(name) for name in self.open()})

    def _document(self, name: str) -> Document:
        return resource(f"{SESSIONS}/{name}", "Session", UserName=self.account[0])

    def _check(self, username: object, password: object) -> None:
        """Refuse a wrong password, and during a lock-out the right one, with the same answer."""
        if (username, password) != self.account:
            self.wrong_passwords += 1
            self._wrong_in_a_row += 1
            self._on_login(False)
            if self.lockout and self._wrong_in_a_row >= self.lockout[0]:
                self._locked_until, self._wrong_in_a_row = self._clock() + self.lockout[1], 0
            raise _unauthorised()
        if self.is_locked:
            raise _unauthorised()
        self._wrong_in_a_row = 0


def _unauthorised() -> Refused:
    challenge = {"WWW-Authenticate": 'Basic realm="Redfish"'}
    return Refused(401, "Base.1.12.NoValidSession", "The request is not authenticated.", challenge)
