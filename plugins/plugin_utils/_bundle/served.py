"""A bundle as its server gives it to the controller."""

from __future__ import annotations

import hashlib
import http.client
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import quote

from ...module_utils._bundle import access
from ...module_utils._bundle.images import Image
from ...module_utils._errors import Refusal
from . import manifest
from .manifest import Manifest

_CHUNK = 1 << 20


def base_of(address: str) -> str:
    """Return accel_bundle without the checksum that may follow it."""
    return address.partition("#")[0].rstrip("/")


def _chunks(url: str, limit: int) -> Iterator[bytes]:
    """Yield a file in pieces, and stop once it has passed the limit."""
    with access.read(url) as stream:
        try:
            while limit >= 0 and (chunk := stream.read(_CHUNK)):
                limit -= len(chunk)
                yield chunk
        except (OSError, http.client.HTTPException) as error:
            raise Refusal(f"{url} was cut short ({error})", "", "Check the bundle's server") from error


@dataclass(frozen=True)
class Bundle:
    url: str
    manifest: Manifest

    @classmethod
    def at(cls, address: str) -> Bundle:
        """Read the manifest, and refuse one that has another sha256 than the address gives."""
        url = f"{base_of(address)}/{manifest.NAME}"
        data, pinned = b"".join(_chunks(url, manifest.LIMIT)), address.partition("#sha256=")[2].lower()
        if pinned and (found := hashlib.sha256(data).hexdigest()) != pinned:
            remedy = "Copy it again, or give accel_bundle the sha256 that its build printed"
            raise Refusal(f"{url} has the sha256 {found}", pinned, remedy)
        return cls(base_of(address), manifest.parse(data, url))

    def _checked(self, path: str) -> Iterator[bytes]:
        """Yield a file in pieces, and refuse at its end unless it is as the manifest says."""
        if not (entry := self.manifest["files"].get(path)):
            raise Refusal(f"The bundle lacks {path}", "", access.REBUILD)
        digest, size = hashlib.sha256(), 0
        for chunk in _chunks(f"{self.url}/{quote(path)}", entry["size"]):
            digest.update(chunk)
            size += len(chunk)
            yield chunk
        if size < entry["size"]:
            raise Refusal(f"The bundle's {path} is cut short", f"{entry['size']} bytes, not {size}", "Copy it again")
        if digest.hexdigest() != entry["sha256"]:
            raise Refusal(f"The bundle's {path} is damaged", f"the sha256 {entry['sha256']}", "Copy it again")

    def read(self, path: str) -> bytes:
        """Return a small file."""
        return b"".join(self._checked(path))

    def require_whole(self, progress: Callable[[int], None]) -> None:
        """Read every file, and refuse the first that is missing or damaged. `progress` gets each piece's size."""
        for path in self.manifest["files"]:
            try:
                for chunk in self._checked(path):
                    progress(len(chunk))
            except Refusal as refusal:
                images = [name for name, blobs in self._paths_of_images() if path in blobs]
                found = f"{refusal.found}, a part of the image {images[0]}" if images else refusal.found
                raise Refusal(found, *refusal.args[1:]) from refusal

    def _paths_of_images(self) -> Iterator[tuple[str, list[str]]]:
        for name, image in self.manifest["images"].items():
            yield name, [access.blob_path(digest) for digests in image["blobs"].values() for digest in digests]

    def images(self, architecture: str) -> dict[str, Image]:
        """Return the images that it has whole for one architecture, by name."""
        found, files = {}, self.manifest["files"]
        for name, image in self.manifest["images"].items():
            paths = {digest: access.blob_path(digest) for digest in image["blobs"].get(architecture, ())}
            if image["digest"] in paths and files.keys() >= set(paths.values()):
                sizes = {digest: files[path]["size"] for digest, path in paths.items()}
                found[name] = Image(
                    name=name,
                    digest=image["digest"],
                    media_type=image["media_type"],
                    platform=f"linux/{access.ARCHITECTURES[architecture]}",
                    blobs=sizes,
                )
        return found
