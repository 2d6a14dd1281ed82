"""The bundle's folder: filling it, so that a build goes on where one has stopped, and writing its manifest last."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from ....module_utils._errors import Refusal
from ....module_utils._system.commands import write
from ..._bundle import manifest
from ..._bundle.manifest import File, Manifest
from ..._core.text import size
from ..._flow.progress import Progress
from . import downloads, listing
from .contents import Contents, Item
from .images import Skopeo

_MARK = ".accel-nodes-bundle"
_PARTS = ("charts", "controller", "files", "images", "keys", "repositories")


def require_usable(directory: Path) -> None:
    """Refuse a folder that has other things in it, since all of it is going to be served."""
    names = {each.name for each in directory.iterdir()} - {"lost+found"} if directory.is_dir() else set()
    if directory.is_file() or (names and _MARK not in names):
        raise Refusal(f"{directory} exists and is no bundle", "a new or empty folder", "Set bundle_dir to one")
    if link := next((path for path in directory.rglob("*") if path.is_symlink()), None):
        raise Refusal(f"{link} is a link, which could lead out of the bundle", "", "Remove it")


@contextlib.contextmanager
def claimed(directory: Path) -> Iterator[None]:
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / _MARK).open("a") as mark:
        try:
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise Refusal(f"Another build is writing {directory}", "", "Wait for it") from error
        yield


def read_base(path: Path) -> dict[str, File]:
    """Return the files of a bundle that the site has."""
    path = path / manifest.NAME if path.is_dir() else path
    try:
        with path.open("rb") as stream:
            return manifest.parse(stream.read(manifest.LIMIT + 1), str(path))["files"]
    except OSError as error:
        raise Refusal(f"{path} cannot be read ({error.strerror})", "", "Check bundle_base") from error


def in_the_base(contents: Contents, base: Mapping[str, File]) -> dict[str, File]:
    """Return those of the base's files that are known to be as the contents need them."""
    found = {}
    for path in contents.items.keys() & base.keys():
        item = contents.items[path]
        if (downloads.digest_of(item.local) if item.local else item.digest) == f"sha256:{base[path]['sha256']}":
            found[path] = base[path]
    return found


def write_lists(directory: Path, contents: Contents) -> None:
    for name, text in listing.files(contents).items():
        write(directory / "lists" / name, text)


def require_room(directory: Path, items: list[Item]) -> None:
    need = sum(item.size for item in items if not (directory / item.path).exists())
    if (free := shutil.disk_usage(directory).free) < need:
        raise Refusal(f"{directory} has {size(free)} free", size(need), "Make room, or set bundle_dir to another disk")


def _fetch(directory: Path, item: Item, progress: Progress) -> None:
    target = directory / item.path
    if item.digest and downloads.has(target, item.digest):
        progress.advance(item.size)
    elif item.local:
        downloads.copy(item.local, target)
        progress.advance(item.size)
    elif item.url:
        downloads.fetch(item.url, target, item.digest, item.headers, lambda count: progress.advance(count, item.group))
    else:
        target.unlink(missing_ok=True)  # or skopeo would take a damaged blob for done


def fill(directory: Path, contents: Contents, left_out: Mapping[str, File], skopeo: Skopeo, progress: Progress) -> None:
    """Fetch what the folder lacks. The indexes come last, so a download that fails leaves an earlier build whole."""
    items = [item for path, item in contents.items.items() if path not in left_out]
    for item in (each for each in items if not each.local):
        _fetch(directory, item, progress)
    for name, paths in contents.parts.items():
        if any(path not in left_out and not (directory / path).exists() for path in paths):
            advance = partial(progress.advance, detail=contents.items[paths[-1]].group)
            had = {path for path in paths if (directory / path).exists()}
            skopeo.copy(name, directory / "images", advance)
            for path in set(paths).difference(had).intersection(left_out):
                (directory / path).unlink(missing_ok=True)
    for item in (each for each in items if each.local):
        _fetch(directory, item, progress)


def _entry(directory: Path, item: Item) -> File:
    path = directory / item.path
    digest = downloads.digest_of(path)
    if item.digest.startswith("sha256:") and digest != item.digest:
        raise Refusal(f"{path} has the checksum {digest}", item.digest, "Run again")
    path.chmod(0o644)
    return File(sha256=digest.partition(":")[2], size=path.stat().st_size)


def _prune(directory: Path, kept: Mapping[str, File]) -> None:
    """Remove what earlier builds have left, and let a server of any user read the rest."""
    for part in _PARTS:
        for path in sorted([*(directory / part).rglob("*"), *directory.glob(part)], reverse=True):
            if not path.is_dir():
                if str(path.relative_to(directory)) not in kept:
                    path.unlink()
            elif any(path.iterdir()):
                path.chmod(0o755)
            else:
                path.rmdir()


def finish(directory: Path, contents: Contents, left_out: Mapping[str, File], created: str) -> str:
    """Write the manifest, and return its sha256."""
    files = {path: left_out.get(path) or _entry(directory, item) for path, item in sorted(contents.items.items())}
    whole = Manifest(
        format=manifest.FORMAT,
        created=created,
        kinds=contents.kinds,
        vendors=sorted(contents.vendors),
        images=contents.images,
        files=files,
    )
    data = (json.dumps(whole, indent=1) + "\n").encode()
    write(directory / manifest.NAME, data)
    _prune(directory, files)
    return hashlib.sha256(data).hexdigest()
