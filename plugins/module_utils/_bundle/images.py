"""The images that containerd has for the kubelet, and importing one from a bundle under its own name."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import re
from typing import IO, TypedDict

from .._containerd import owners, reader, service
from .._errors import Refusal
from .._state import artifacts
from .._system.commands import check, run, tail
from . import access

# RKE2's is from docs/reference/cli_tools.md of rancher/rke2-docs@8b027d12. k3s has ctr as a subcommand.
_RANCHERS_CTR = {
    "k3s": ["k3s", "ctr"],
    "rke2": ["/var/lib/rancher/rke2/bin/ctr", "--address=/run/k3s/containerd/containerd.sock"],
}
_ROOT = "/var/lib/containerd"
_ROOM = 4  # times the packed size: containerd keeps each layer packed and unpacked
_IMPORT_TIMEOUT = 4 * 3600


class Images(TypedDict):
    names: list[str]
    sandbox: str  # the one that every pod needs; empty if it is not known


class Image(TypedDict):
    """What one architecture needs of an image."""

    name: str
    digest: str  # of the manifest or the index by which its registry knows it
    media_type: str
    platform: str  # without which ctr asks for the 32-bit image too
    blobs: dict[str, int]  # the size of each, by digest; that manifest is among them


def _ctr() -> list[str] | None:
    """Return the command that reaches the kubelet's images, if containerd runs."""
    embedded = owners.embedded(service.units(*owners.UNITS))
    command = _RANCHERS_CTR.get(embedded.name) if embedded else reader.client()
    return [*command, "--namespace=k8s.io"] if command else None


def observe() -> Images | None:
    """List the images, or return None where containerd cannot be asked."""
    if not (ctr := _ctr()) or (listing := run([*ctr, "images", "list", "--quiet"])).rc != 0:
        return None
    unit = service.units(service.UNIT)[service.UNIT]
    dump = run([service.binary_of(unit) or "containerd", "--config", service.config_of(unit), "config", "dump"]).stdout
    sandbox = re.search(r"""^\s*sandbox(?:_image)? = ["'](\S+)["']$""", dump, re.MULTILINE)
    return Images(names=listing.stdout.split(), sandbox=sandbox[1] if sandbox and unit.active else "")


class _Hashing(io.RawIOBase):
    """A stream that takes the sha256 of what is read from it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.hash = hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        chunk = self._stream.read(size)
        self.hash.update(chunk)
        return chunk


def write_archive(base: str, image: Image, target: IO[bytes]) -> None:
    """Write an image as an OCI archive. Its name comes last, so an archive that is cut off gives no image."""
    import http.client
    import tarfile

    def add(name: str, size: int, content: IO[bytes] | _Hashing) -> None:
        member = tarfile.TarInfo(name)
        member.size = size
        archive.addfile(member, content)

    with tarfile.open(fileobj=target, mode="w|", bufsize=1 << 20) as archive:
        for digest, size in image["blobs"].items():
            url = f"{base}/{access.blob_path(digest)}"
            with access.read(url) as response:
                try:
                    add(f"blobs/{digest.replace(':', '/')}", size, content := _Hashing(response))
                except BrokenPipeError:
                    raise
                except (OSError, http.client.HTTPException) as error:
                    raise Refusal(f"{url} was cut short ({error})", "", "Check the bundle's server") from error
            if f"sha256:{content.hash.hexdigest()}" != digest:
                raise Refusal(f"{url} is damaged", "the sha256 in its name", "Copy that file again")
        top = {"mediaType": image["media_type"], "digest": image["digest"], "size": image["blobs"][image["digest"]]}
        named = {**top, "annotations": {"io.containerd.image.name": image["name"]}}
        documents = {
            "oci-layout": {"imageLayoutVersion": "1.0.0"},
            "index.json": {"schemaVersion": 2, "manifests": [named]},
        }
        for name, document in documents.items():
            text = json.dumps(document).encode()
            add(name, len(text), io.BytesIO(text))


def load(*, base: str, image: Image) -> None:
    """Stream an image from the bundle at `base` into containerd. No pod notices that."""
    from concurrent.futures import ThreadPoolExecutor

    if not (ctr := _ctr()):
        raise Refusal(f"containerd cannot be given {image['name']}", "it to run, with its ctr", "Start it")
    artifacts.require_room(_ROOM * sum(image["blobs"].values()), _ROOT)
    reading, writing = os.pipe()

    def feed() -> None:
        with contextlib.suppress(BrokenPipeError), open(writing, "wb") as pipe:  # then ctr says why it has ended
            write_archive(base, image, pipe)

    with ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            output = run(
                [*ctr, "images", "import", f"--platform={image['platform']}", "-"],
                timeout=_IMPORT_TIMEOUT,
                stdin=reading,
            )
        finally:
            os.close(reading)
        feeding.result()
    if output.rc != 0 or image["name"] not in check([*ctr, "images", "list", "--quiet"]).split():
        run([*ctr, "images", "remove", image["name"]])  # it is named before it is unpacked
        found = f"containerd did not take {image['name']}: {tail(output.stderr or output.stdout, 4)}"
        raise Refusal(found, "", "Fix the cause on the node and run again")
