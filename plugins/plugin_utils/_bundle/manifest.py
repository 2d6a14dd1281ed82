"""manifest.json: all that a bundle has, with the sha256 of each file and the digest of each image."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import TypedDict, cast

from ...module_utils._bundle.access import Repository
from ...module_utils._errors import Refusal
from ...module_utils._state import shape
from .._core.clock import parse_timestamp
from .._core.model import Artifact

NAME = "manifest.json"
FORMAT = 1
LIMIT = 64 << 20
REPOSITORY_SHAPE = {"name": str, "url": str, "type": str, "suite": str, "components": [str]}
_SHAPE = {
    "created": str,
    "kinds": [{"hosts": [str], "system": str, "repositories": [REPOSITORY_SHAPE]}],
    "vendors": [str],
    "images": {"*": {"digest": str, "media_type": str, "blobs": {"*": [str]}}},
    "files": {"*": {"sha256": str, "size": int}},
}


class File(TypedDict):
    sha256: str
    size: int


class Kind(TypedDict):
    hosts: list[str]
    system: str  # the distribution, its version and the architecture
    repositories: list[Repository]


class Image(TypedDict):
    digest: str
    media_type: str
    blobs: dict[str, list[str]]  # the digests that each architecture needs


class Manifest(TypedDict):
    format: int
    created: str
    kinds: list[Kind]
    vendors: list[str]  # the URLs of the repositories that the inventory names
    images: dict[str, Image]
    files: dict[str, File]  # by path, with those that were left to an earlier bundle


def artifact_path(artifact: Artifact) -> str:
    return f"files/{artifact.sha256}"


def chart_path(name: str, version: str) -> str:
    return f"charts/{name}-{version}.tgz"


def is_inside(path: str) -> bool:
    """Tell whether a path names a file below the bundle's folder, on any file system."""
    return all(part not in ("", ".", "..") and not re.search(r"[\x00-\x1f\\]", part) for part in path.split("/"))


def read_document(data: bytes, where: str, number: int, form: Mapping[str, object], remedy: str) -> dict[str, object]:
    """Return a JSON document that has this format and shape, and refuse any other."""
    if len(data) > LIMIT:
        raise Refusal(f"{where} is too large", f"at most {LIMIT >> 20} MiB", remedy)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{where} is damaged or cut short ({error})", "JSON", remedy) from error
    if not (flaw := shape.flaw(document, {"format": int})) and document["format"] != number:
        found = f"{where} has the format {document['format']}"
        raise Refusal(found, f"format {number}", "Use the release of the collection that wrote it")
    if flaw := flaw or shape.flaw(document, dict(form)):
        raise Refusal(f"{where} is damaged: {flaw}", "", remedy)
    return cast("dict[str, object]", document)


def parse(data: bytes, where: str) -> Manifest:
    remedy = "Copy it again"
    manifest = cast(Manifest, read_document(data, where, FORMAT, _SHAPE, remedy))
    if outside := [path for path in manifest["files"] if not is_inside(path)]:
        raise Refusal(f"{where} names {outside[0]!r}, which is not within its folder", "", remedy)
    try:
        parse_timestamp(manifest["created"])
    except ValueError as error:
        raise Refusal(f"{where} is damaged: {error}", "", remedy) from error
    return manifest
