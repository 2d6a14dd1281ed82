"""Fetching one file, so that it appears only whole and checked, and a download that was cut goes on."""

from __future__ import annotations

import contextlib
import hashlib
import http.client
import shutil
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ....module_utils._errors import Refusal

_CHUNK = 1 << 20
_ATTEMPTS = 3
_NETWORK_ERRORS = (OSError, ValueError, http.client.HTTPException)
Headers = Iterable[tuple[str, str]]


class Absent(Refusal):
    """The server has no such file."""


def digest_of(path: Path, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm)
    with path.open("rb") as stream:
        while chunk := stream.read(_CHUNK):
            digest.update(chunk)
    return f"{algorithm}:{digest.hexdigest()}"


def has(path: Path, digest: str) -> bool:
    """Tell whether a file is there with this ALGORITHM:HEX."""
    return path.is_file() and digest_of(path, digest.partition(":")[0]) == digest


def _open(url: str, headers: Headers, method: str = "GET") -> Any:
    return urllib.request.build_opener().open(
        urllib.request.Request(url, None, dict(headers), method=method), timeout=60
    )


def _refusal(url: str, error: Exception) -> Refusal:
    kind = Absent if isinstance(error, urllib.error.HTTPError) and error.code in (403, 404, 410) else Refusal
    return kind(f"{url} cannot be fetched ({error})", "", "Check that URL and accel_proxy, and run again")


def size_of(url: str, headers: Headers = ()) -> int:
    """Return the size that the server announces, or 0. Some servers turn HEAD down, so the body is left unread."""
    try:
        with _open(url, headers) as response:
            return int(response.headers.get("Content-Length") or 0)
    except _NETWORK_ERRORS as error:
        raise _refusal(url, error) from error


def _go_on(url: str, headers: Headers, partial: Path, progress: Callable[[int], None]) -> None:
    """Fetch the rest of a file, or all of it from a server that does not take a range."""
    have = partial.stat().st_size if partial.exists() else 0
    try:
        response = _open(url, [*headers, *([("Range", f"bytes={have}-")] if have else [])])
    except urllib.error.HTTPError as error:
        if error.code == http.client.REQUESTED_RANGE_NOT_SATISFIABLE:  # nothing is left
            return
        raise
    resumes = response.status == http.client.PARTIAL_CONTENT
    progress(have if resumes else 0)
    with response, partial.open("ab" if resumes else "wb") as target:
        while chunk := response.read(_CHUNK):
            target.write(chunk)
            progress(len(chunk))
        if getattr(response, "length", 0):
            raise http.client.IncompleteRead(b"", response.length)


def _partial(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f"{target.name}.partial")


def fetch(
    url: str, target: Path, digest: str = "", headers: Headers = (), progress: Callable[[int], None] = lambda _: None
) -> None:
    """Fetch a file. A part that an earlier attempt has left is kept only if a digest will judge the whole."""
    partial, failure = _partial(target), Refusal("", "", "")
    for _ in range(_ATTEMPTS):
        if not digest:
            partial.unlink(missing_ok=True)
        try:
            _go_on(url, headers, partial, progress)
        except _NETWORK_ERRORS as error:
            if isinstance(failure := _refusal(url, error), Absent):
                break
            continue
        if not digest or has(partial, digest):
            partial.replace(target)
            return
        found = f"{url} has the checksum {digest_of(partial, digest.partition(':')[0])}"
        failure = Refusal(found, digest, "If that server was being updated, run again")
        partial.unlink()
    raise failure


def fetch_if_there(url: str, target: Path, digest: str = "") -> bool:
    with contextlib.suppress(Absent):
        fetch(url, target, digest)
        return True
    return False


def copy(source: Path, target: Path) -> None:
    shutil.copyfile(source, partial := _partial(target))
    partial.replace(target)
