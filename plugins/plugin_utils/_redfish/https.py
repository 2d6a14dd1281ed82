"""The transport to a real BMC, on DMTF's library. Only a host that has a BMC imports this."""

from __future__ import annotations

import contextlib
import logging
import re
import ssl
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import redfish
import requests
from redfish.messages import RedfishPasswordChangeRequiredError
from redfish.rest import v1

from ...module_utils._errors import Refusal
from .client import Access, NoAnswer, Reply

_TIMEOUTS = (10, 90)  # seconds to connect, and to answer
_NO_FREE_SESSION = re.compile(r"limit|maximum", re.IGNORECASE)

# Ansible's log would get the library's lines, and they quote the answer to a login.
logging.getLogger("redfish").propagate = False
logging.getLogger("redfish").addHandler(logging.NullHandler())


class _Direct(requests.adapters.HTTPAdapter):
    """Connects past any proxy of the environment, behind which a pinned certificate would go unchecked."""

    def __init__(self, fingerprint: str | None) -> None:
        self._fingerprint = fingerprint
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, assert_fingerprint=self._fingerprint, **options)

    def send(self, *arguments: Any, **options: Any) -> requests.Response:
        options["proxies"] = {}
        return super().send(*arguments, **options)


def _authorities(access: Access) -> str | None:
    """Return the file of the CAs to trust. The library verifies nothing without one, which suits only a pin."""
    if not access.ca_file:
        return None if access.fingerprint else requests.utils.DEFAULT_CA_BUNDLE_PATH
    path = Path(access.ca_file).expanduser()
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        found = f"accel_bmc_ca_file {path} cannot be used ({error.strerror})"
        raise Refusal(found, "certificates in PEM form, on the controller", "Correct it") from error
    return str(path)


def _root_cause(error: BaseException) -> BaseException:
    """Return the library's innermost error. A Refusal below it is only what its caller was dealing with."""
    while (inner := error.__cause__ or error.__context__) and not isinstance(inner, Refusal):
        error = inner
    return error


def _reply(response: v1.RestResponse) -> Reply:
    try:
        document = response.dict
    except v1.JsonDecodingError:
        document = None
    return Reply(response.status, document if isinstance(document, dict) else {})


class Https:
    def __init__(self, access: Access, adapter: requests.adapters.BaseAdapter | None = None) -> None:
        self._access = access
        self._library = redfish.redfish_client(
            base_url=access.url,
            cafile=_authorities(access),
            timeout=_TIMEOUTS,
            max_retry=0,  # a reset whose answer was lost must not be sent again
            check_connectivity=False,
            https_adapter=adapter or _Direct(access.fingerprint),
        )

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        """Turn the library's errors into refusals."""
        bmc = f"The BMC at {self._access.url}"
        remedy = "Correct accel_bmc_username or accel_bmc_password"
        wrong_login = Refusal(f"{bmc} does not accept the login of {self._access.username}", "", remedy)
        try:
            yield
        except v1.InvalidCredentialsError:
            raise wrong_login from None
        except RedfishPasswordChangeRequiredError:
            raise Refusal(f"{bmc} wants a new password for {self._access.username}", "", "Change it there") from None
        except (v1.SessionCreationError, v1.ServerDownOrUnreachableError, v1.JsonDecodingError) as error:
            if re.match(r"HTTP 40[03]:", str(error)) and not _NO_FREE_SESSION.search(str(error)):
                raise wrong_login from None
            raise NoAnswer(f"{bmc} opens no session: {' '.join(str(error).split())[:200]}", "", "") from None
        except v1.RetriesExhaustedError as error:
            cause = _root_cause(error)
            if isinstance(cause, ssl.SSLCertVerificationError) or "Fingerprints did not match" in str(cause):
                found = f"{bmc} has a certificate that is not trusted: {getattr(cause, 'verify_message', cause)}"
                remedy = "Put its CA in accel_bmc_ca_file, or its SHA-256 in accel_bmc_fingerprint"
                raise Refusal(found, "", remedy) from None
            raise NoAnswer(f"{bmc} does not answer: {cause}", "", "") from None

    def get(self, path: str) -> Reply:
        with self._translated():
            return _reply(self._library.get(path))

    def post(self, path: str, body: Mapping[str, str]) -> Reply:
        with self._translated():
            return _reply(self._library.post(path, body=dict(body)))

    def log_in(self, sessions: str | None) -> None:
        self._library.login_url = sessions or self._library.default_prefix
        self._library.set_session_key(None)
        with self._translated():
            self._library.login(self._access.username, self._access.password, "session" if sessions else "basic")

    def close(self) -> None:
        with contextlib.suppress(v1.RetriesExhaustedError, v1.BadRequestError):  # a session expires by itself
            self._library.logout()
