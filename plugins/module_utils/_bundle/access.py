"""Where things lie in a bundle, and the bundle from which the present call has to download."""

from __future__ import annotations

import hashlib
import re
from typing import IO, Iterable, TypedDict

from .._errors import Refusal

REBUILD = "Describe the nodes again with audit.yml, and build a bundle from this inventory"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}  # as dpkg and images name them


class Repository(TypedDict):
    """One of a node's own repositories. For dnf, the suite and the components are empty."""

    name: str  # dnf's id
    url: str
    type: str  # what is at the URL: baseurl, mirrorlist or metalink
    suite: str
    components: list[str]


class Access(TypedDict):
    url: str
    own: list[Repository]  # that stand for the node's own
    vendors: list[str]  # the URLs of the other repositories that it has


current: Access | None = None


def use(access: Access | None) -> None:
    """Make every later download of this process come from a bundle."""
    global current  # noqa: PLW0603 (like the proxy, it holds for all operations of a call)
    current = access


def _name(url: str) -> str:
    """Return a file name that shows the URL's end, and that no other URL has."""
    words = re.findall(r"[A-Za-z0-9][A-Za-z0-9.]*", url.partition("://")[2].partition("?")[0])
    return f"{'-'.join(words)[-80:].lstrip('.-')}-{hashlib.sha256(url.encode()).hexdigest()[:8]}"


def repository_path(url: str) -> str:
    return f"repositories/{_name(url.rstrip('/'))}"


def key_path(url: str) -> str:
    return f"keys/{_name(url)}"


def blob_path(digest: str) -> str:
    return f"images/{digest.replace(':', '/')}"


def is_remote(url: str) -> bool:
    """Tell whether a URL leaves the node. What lies on the node is read there, with or without a bundle."""
    return url.startswith(("http://", "https://"))


def read(url: str, method: str = "GET") -> IO[bytes]:
    """Open a file of a bundle, through no proxy. Refuse one that its server does not give."""
    import http.client  # slow to import, and an observation needs neither
    import urllib.error
    import urllib.request

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        stream: IO[bytes] = opener.open(urllib.request.Request(url, method=method), timeout=60)
    except (OSError, ValueError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 404:
            raise Refusal(f"The bundle lacks {url}", "", f"Copy it again. If it was never there: {REBUILD}") from error
        raise Refusal(f"{url} cannot be read ({error})", "", "Check accel_bundle, and its server") from error
    return stream


def require_files(urls: Iterable[str]) -> None:
    """Refuse unless the bundle has these files. Its indexes are the vendors' own, and so list more than it holds."""
    for url in filter(is_remote, urls):
        read(url, "HEAD").close()
