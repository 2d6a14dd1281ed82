"""The builder's copy of each repository's index and key. Each is fetched once, so all solutions see the same."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from ....module_utils._bundle import access
from ....module_utils._errors import Refusal
from ....module_utils._packages import keys, openpgp
from ....module_utils._packages.model import Source
from . import downloads
from .contents import Item


class Staging:
    def __init__(self, directory: Path, replacements: Mapping[str, str]) -> None:
        self.directory = directory
        self.trees: dict[str, Path] = {}  # for each directory into which nodes unpack a tarball, the builder's own
        self._replacements = replacements
        self._mirrors: dict[str, str] = {}

    def public(self, url: str) -> str:
        """Return the URL at which the builder reaches a repository. It is empty for one that is left out."""
        starts = [start for start in self._replacements if f"{url}/".startswith(f"{start.rstrip('/')}/")]
        if url in self._mirrors or not starts:
            return self._mirrors.get(url, url)
        new = self._replacements[start := max(starts, key=len)]
        return new and new.rstrip("/") + url[len(start.rstrip("/")) :]

    def choose_mirror(self, url: str, mirror: str) -> None:
        """Have a repository that is known by its list of mirrors come from one of them."""
        self._mirrors[url] = mirror

    def root(self, url: str) -> Path:
        """Return the directory that stands for a repository."""
        if access.is_remote(url):
            return self.directory / access.repository_path(url)
        path = re.sub(r"^file:(//)?", "", url)
        own = (tree / Path(path).relative_to(top) for top, tree in self.trees.items() if path.startswith(f"{top}/"))
        return next(own, Path(path))

    def item(self, url: str, name: str, size: int, digest: str) -> Item:
        """Return a file that a repository's index names."""
        name = "/".join(part for part in name.split("/") if part not in ("", "."))
        where = f"{self.public(url).rstrip('/')}/{quote(name)}"
        return Item(f"{access.repository_path(url)}/{name}", url, size, where, digest=digest)

    def index_file(self, url: str, name: str, digest: str = "", aliases: Sequence[str] = ()) -> Item | None:
        """Fetch a file of a repository's index, under an alias if it can. Return None if the repository lacks it."""
        item = self.item(url, name, 0, digest)
        local = self.directory / item.path
        places = (self.item(url, each, 0, digest).url for each in (*aliases, name))
        if local.exists() or any(downloads.fetch_if_there(place, local, digest) for place in places):
            return Item.of(local, item.path, url, item.url)
        return None

    def key(self, source: Source, trusted: Callable[[], Collection[str]]) -> tuple[bytes, list[Item]]:
        """Return a repository's keyring, and its file for the bundle. Refuse it wherever a node would."""
        url = source["key_url"]
        if not access.is_remote(url):  # a tarball's checksum vouches for it, or the node will have to
            try:
                return openpgp.dearmour(self.root(url).read_bytes()), []
            except OSError as error:
                raise Refusal(f"The builder has no key {url}", "", f"Check {source['role']}_key_url") from error
        keyring = keys.vouched_for(source, keys.download(source), trusted)
        local = self.directory / access.key_path(url)
        local.parent.mkdir(exist_ok=True)
        local.write_bytes(keyring)
        return keyring, [Item.of(local, access.key_path(url), "signing keys", url)]
