"""Pointing the collection's own repositories at the bundle. The files on the node keep the vendors' URLs."""

from __future__ import annotations

import re
from typing import Sequence

from .._bundle import access
from .._bundle.access import Access
from .._errors import Refusal
from .model import Source


def located(bundle: Access, url: str) -> str:
    """Return where a repository is for a node that uses the bundle."""
    return f"{bundle['url']}/{access.repository_path(url)}" if access.is_remote(url) else url


def planned(sources: Sequence[Source]) -> list[Source]:
    """Return the sources as the present call reaches them. Refuse one that its bundle lacks."""
    if not (bundle := access.current):
        return list(sources)
    found = []
    for source in sources:
        if access.is_remote(source["url"]) and source["url"] not in bundle["vendors"]:
            raise Refusal(f"The bundle lacks the repository {source['url']}", "", access.REBUILD)
        moved = source.copy()
        moved["url"] = located(bundle, source["url"])
        found.append(moved)
    return found


def written(bundle: Access, text: str) -> str:
    """Return a file of sources that the collection wrote, with only those that the bundle has."""
    kept = []
    for block in text.split("\n\n"):
        url = re.search(r"^(?:URIs: |baseurl=)(\S+)", block, re.MULTILINE)
        if url and (url[1] in bundle["vendors"] or not access.is_remote(url[1])):
            kept.append(block.replace(url[1], located(bundle, url[1]), 1).strip() + "\n")
    return "\n".join(kept)
