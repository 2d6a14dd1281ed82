"""Images for the bundle, which skopeo copies with their digests, for the architectures that the nodes have."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from ....module_utils._bundle import access
from ....module_utils._errors import Refusal
from ....module_utils._system.commands import check, numbers, tail
from ..._bundle import image_names
from ..._bundle.manifest import Image
from ..._core.settings import Settings
from ..._schedulers.kubernetes import pull_secret
from .contents import Contents, Item
from .mirror import require_program

_TIMEOUT = 600  # of a question to a registry
_OCI = "application/vnd.oci.image"


def _registry(name: str) -> str:
    """Return the host in an image's name, or in a registry's as a login has it."""
    return re.sub(r"^https?://", "", name).partition("/")[0].replace("index.docker.io", "docker.io")


class Skopeo:
    """Runs skopeo, with the inventory's login for the registry that it names and the user's own for the others."""

    def __init__(self, scratch: Path, settings: Sequence[Settings]) -> None:
        require_program("skopeo", "copy images")
        if numbers(version := check(["skopeo", "--version"]).strip())[:2] < [1, 6]:
            raise Refusal(f"This machine has {version}", "1.6 or later, which keeps digests", "Install a newer one")
        self._scratch = scratch
        users = (each for each in settings if each.device_plugins_pull_registry)
        self._logins = {_registry(str(each.device_plugins_pull_registry)): pull_secret.login(each) for each in users}

    def _command(self, verb: str, name: str, *options: str) -> list[str]:
        argv = ["skopeo", verb, "--retry-times=2", *options]
        if login := self._logins.get(_registry(name)):
            (path := self._scratch / "auth.json").write_text(login)  # in a directory that only the user can enter
            argv.append(f"--authfile={path}")
        return [*argv, f"docker://{name}"]

    @staticmethod
    def _refusal(name: str, said: bytes) -> Refusal:
        found = f"The image {name} cannot be fetched: {tail(said.decode(errors='replace'), 2)}"
        return Refusal(found, "", "Check its name, accel_proxy, and `skopeo login`")

    def inspect(self, name: str, *options: str) -> bytes:
        """Return an image's manifest or index, or with --config its configuration, byte for byte."""
        argv = self._command("inspect", name, "--raw", *options)
        try:
            done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT, check=False)
        except subprocess.TimeoutExpired as error:
            raise self._refusal(name, f"no answer in {_TIMEOUT} s".encode()) from error
        if done.returncode:
            raise self._refusal(name, done.stderr)
        return done.stdout

    def copy(self, name: str, blobs: Path, progress: Callable[[int], None]) -> None:
        """Add an image's blobs to a directory. Those that are there are not fetched again."""
        layout = blobs / "unfinished"
        shutil.rmtree(layout, ignore_errors=True)
        layout.mkdir(parents=True)
        options = ("--quiet", "--preserve-digests", "--remove-signatures", f"--dest-shared-blob-dir={blobs}")
        argv, counted = [*self._command("copy", name, *options), f"oci:{layout.name}"], _size(blobs)
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(argv, cwd=blobs, stdin=subprocess.DEVNULL, stdout=errors, stderr=errors) as process,
        ):
            while process.returncode is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(2)
                progress((now := _size(blobs)) - counted)
                counted = now
            errors.seek(0)
            if process.returncode:
                raise self._refusal(name, errors.read())
        shutil.rmtree(layout)


def _size(directory: Path) -> int:
    total = 0
    for path in directory.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # skopeo has just renamed it
            total += path.stat().st_size
    return total


def _manifest(skopeo: Skopeo, name: str, group: str, scratch: Path) -> tuple[dict[str, Any], Item]:
    """Return an image's manifest or index, and its file for the bundle."""
    data = skopeo.inspect(name)
    digest, pinned, document = (
        f"sha256:{hashlib.sha256(data).hexdigest()}",
        image_names.split(name)[2],
        json.loads(data),
    )
    if pinned not in ("", digest):
        raise Refusal(f"The registry gives {name} with the digest {digest}", "", "Check your registry's mirror")
    if document.get("schemaVersion") != 2:
        raise Refusal(f"{name} has Docker's first format, which containerd 2 refuses", "", "Push it again")
    (local := scratch / digest.replace(":", "-")).write_bytes(data)
    return document, Item(access.blob_path(digest), group, len(data), local=local, digest=digest)


def add(contents: Contents, skopeo: Skopeo, name: str, architectures: Collection[str], scratch: Path) -> None:
    """List what these architectures need of an image. Refuse one that is not built for all of them."""
    group, repository = "image " + re.sub(r"(?<=@sha256:.{12}).*", "", name), image_names.split(name)[0]
    top, top_file = _manifest(skopeo, name, group, scratch)
    media_type = top.get("mediaType") or f"{_OCI}.{'index' if 'manifests' in top else 'manifest'}.v1+json"
    image, items, parts = Image(digest=top_file.digest, media_type=media_type, blobs={}), [top_file], {}
    single = None if "manifests" in top else json.loads(skopeo.inspect(f"{repository}@{top_file.digest}", "--config"))
    entries = top["manifests"] if single is None else [{"digest": top_file.digest, "platform": single}]
    for architecture in sorted(architectures):
        wanted = {"os": "linux", "architecture": access.ARCHITECTURES[architecture]}
        fitting = [each["digest"] for each in entries if wanted.items() <= each.get("platform", {}).items()]
        if not fitting:
            raise Refusal(f"The image {name} is not built for {architecture}", "", "Name one that is")
        digests = [top_file.digest]
        for digest in fitting:
            own, file = _manifest(skopeo, f"{repository}@{digest}", group, scratch)
            blobs = {each["digest"]: each["size"] for each in (own["config"], *own["layers"])}
            items += [file, *(Item(access.blob_path(each), group, size, digest=each) for each, size in blobs.items())]
            parts[f"{repository}@{digest}"] = list(map(access.blob_path, blobs))
            digests += [digest, *blobs]
        image["blobs"][architecture] = list(dict.fromkeys(digests))
    contents.images[name] = image
    contents.parts |= parts
    contents.add(*items)
