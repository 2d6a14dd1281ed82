"""JSON in and out of the Kubernetes API, through the official client."""

from __future__ import annotations

import contextlib
import email.utils
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ...module_utils._errors import Refusal
from .._core import manual
from .._core.clock import SYSTEM, Clock
from .._core.errors import Outage
from . import login

try:
    import urllib3
    from kubernetes import client, dynamic, utils
except ImportError:
    HAS_CLIENT = False
else:
    HAS_CLIENT = True

Object = dict[str, Any]
T = TypeVar("T")
_AUTHORIZER = re.compile(r" cannot \w+ (resource|path) |attempting to grant RBAC permissions")
_ATTEMPTS = 20  # of a write that meets conflicts
_GRANT = f"Grant the rights that {manual.page('cluster.md')} lists"
_LOGIN_PAUSE = 10  # each attempt may run the kubeconfig's login program


class Unavailable(Outage):
    """No answer. That proves nothing about a node, good or bad."""


class Rejected(Outage):
    """The server's verdict on a request. `causes` are its names for the reasons."""

    def __init__(self, status: int, message: str, request: str, causes: Sequence[str] = ()) -> None:
        lacks_right = status == 403 and _AUTHORIZER.search(message)  # admission answers 403 too
        remedy = _GRANT if lacks_right else "Correct the cause and run again"
        super().__init__(f"The API server answered {request} with {status}: {message}", "", remedy)
        self.status = status
        self.message = message
        self.causes = causes


def _require_client() -> None:
    if not HAS_CLIENT:
        found = "The controller lacks the Kubernetes client"
        raise Refusal(found, "", f"Run `{sys.executable} -m pip install kubernetes`")


def quantity(text: str) -> int:
    """Return a quantity as a whole number, which that of an extended resource is. The server writes 1000 as 1k."""
    _require_client()
    return int(utils.parse_quantity(text))


@contextlib.contextmanager
def ignoring(status: int) -> Iterator[None]:
    """Leave the block, and go on after it, if the server rejects a request with this status."""
    try:
        yield
    except Rejected as error:
        if error.status != status:
            raise


def despite_conflicts(attempt: Callable[[], T]) -> T:
    """Repeat a read and its write for as long as someone else writes between them."""
    for _ in range(_ATTEMPTS - 1):
        with ignoring(409):
            return attempt()
    return attempt()


class Api:
    """A connection to one cluster. A request renews the login and waits out downtime as far as it may."""

    _dated: tuple[str | None, float] = (None, 0)  # the last answer's Date, and when it came

    def __init__(self, login_options: login.LoginOptions, outage_timeout: float = 0, clock: Clock = SYSTEM) -> None:
        """Log in. `outage_timeout` is how many seconds of downtime a request waits out."""
        _require_client()
        self.clock = clock
        self._outage_timeout = outage_timeout
        self._login_options = login_options
        self._log_in()

    def _log_in(self) -> None:
        self._login = login.load(self._login_options)
        self._client = dynamic.DynamicClient(client.ApiClient(self._login.configuration), discoverer=lambda *_: None)

    def request(self, method: str, path: str, body: Object | None = None, **options: object) -> Object:
        """Send a request and return its answer. Raise Rejected for the server's no, and Unavailable for no answer."""
        answer: Object = self._send(json.loads, method, path, body, **options)
        return answer

    def text(self, path: str) -> str:
        return self._send(lambda data: bytes(data).decode(errors="replace"), "GET", path, None)

    def _send(self, decode: Callable[[bytes], T], method: str, path: str, body: Object | None, **options: object) -> T:
        deadline = self.clock.monotonic() + self._outage_timeout
        renewed = False
        while True:
            try:
                response = self._client.request(
                    method, path, body, serialize=False, _request_timeout=(10, 60), **options
                )
                self._dated = response.headers.get("Date"), self.clock.monotonic()
                return decode(response.data)
            except client.ApiException as error:
                message, causes = _status(error.body)
                if error.status == 401 or (error.status == 403 and 'User "system:anonymous"' in message):
                    if renewed and self.clock.monotonic() >= deadline:
                        raise self._login_failure(message) from error
                    if renewed:
                        self.clock.sleep(_LOGIN_PAUSE)
                    with contextlib.suppress(Refusal):  # its files may be in the middle of their renewal
                        self._log_in()  # the client reads a token or a certificate only once
                    renewed = True
                    continue
                if _is_final(error.status, path):
                    raise Rejected(error.status, message, f"{method} {path}", causes) from error
                cause = message or str(error.reason)
            except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
                cause = str(error).split(">: ")[-1]
            if self.clock.monotonic() >= deadline:
                raise Unavailable(
                    f"The Kubernetes API at {self._login.configuration.host} is unreachable ({cause})",
                    "an answer, since nothing else can prove that a node is drained",
                    "Check accel_kubeconfig and the route from the controller, and run again",
                )
            self.clock.sleep(2)

    def server_time(self) -> float:
        """Return the API server's time, from its last good answer. Ours stands in if a proxy has removed the date."""
        date, received = self._dated
        if date and (fields := email.utils.parsedate_tz(date)):
            return email.utils.mktime_tz(fields) + self.clock.monotonic() - received
        return self.clock.time()

    def _login_failure(self, message: str) -> Unavailable:
        return Unavailable(
            f"The API server does not accept the login {self._login.name} ({self._login.complaint or message})",
            "credentials that last for the whole run, or that the kubeconfig can renew",
            "Log in again, check that kubectl works with that file, and run again",
        )

    def get(self, path: str) -> Object | None:
        """Return an object, or None if there is none."""
        with ignoring(404):
            return self.request("GET", path)
        return None

    def items(self, path: str, **selectors: str) -> Iterator[Object]:
        """Yield the objects of a collection, which is read in pages."""
        token = None
        while True:
            page = self.request("GET", path, None, limit=500, _continue=token, **selectors)
            yield from page["items"] or ()
            if not (token := page["metadata"].get("continue")):
                return

    def patch(self, path: str, body: Object) -> Object:
        return self.request("PATCH", path, body, content_type="application/merge-patch+json")

    def delete(self, path: str) -> None:
        """Delete an object, unless it has gone already."""
        with ignoring(404):
            self.request("DELETE", path)

    def require_rights(self, rights: list[tuple[str, str, str, str]]) -> None:
        """Refuse a login that lacks any of these rights. Each is a verb, an API group, a resource and a namespace."""
        denied = []
        for verb, group, resource, namespace in rights:
            kind, _, subresource = resource.partition("/")
            wanted = {
                "verb": verb,
                "group": group,
                "resource": kind,
                "subresource": subresource,
                "namespace": namespace,
            }
            path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            if not self.request("POST", path, {"spec": {"resourceAttributes": wanted}})["status"]["allowed"]:
                denied.append(f"{verb} {resource}")
        if denied:
            raise Refusal(f"The kubeconfig may not {', '.join(denied)}", "", _GRANT)


def _is_final(status: int | None, path: str) -> bool:
    """Tell whether an error is the server's verdict, as opposed to one that passes with time."""
    if status in (429, 500):
        return path.endswith("/eviction")  # it gets 429 from its budget, and 500 from having two
    return 0 < (status or 0) < 500


def _status(body: str | bytes | None) -> tuple[str, list[str]]:
    """Return the message of an error's body, and the names of its causes."""
    try:
        status = json.loads(body or "")
        causes = status.get("details", {}).get("causes", [])
        details = [text for cause in causes if (text := cause.get("message", "")) not in status["message"]]
        return " ".join([status["message"], *details]), [cause.get("reason", "") for cause in causes]
    except (ValueError, KeyError, AttributeError):
        return str(body or "")[:200], []
