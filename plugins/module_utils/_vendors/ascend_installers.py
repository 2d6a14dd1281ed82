"""Getting a .run installer out of the file in which Huawei publishes it."""

from __future__ import annotations

import math
import os
import re
import shutil
import tempfile
import zipfile
from fnmatch import fnmatchcase
from pathlib import Path

from .._errors import Refusal
from .._state import artifacts
from .._state.journal import STATE

# Empty files: unfinished-COMPONENT while its installer runs or after it failed, and for-all for the devices' mode,
# which a failed upgrade erases from the vendor's own record.
MARKS = STATE / "ascend"
SCRATCH = "/root"  # where an installer unpacks itself; Huawei's own default, since /tmp is often small or noexec
_HEADER_BYTES = 1 << 16


def directory(file: str, component: str) -> Path:
    """Return where `unpack` leaves the installer, alone and under its own name."""
    return Path(file).parent / artifacts.UNPACKED / component


def _extract(archive: Path, pattern: str, target: Path, depth: int = 2) -> None:
    """Extract the installer.

    The published archive holds another, beside its signature. Members' own paths are never used.
    """
    with zipfile.ZipFile(archive) as reader:
        members = {Path(member.filename).name: member for member in reader.infolist() if not member.is_dir()}
        installers = [name for name in members if fnmatchcase(name, pattern)]
        chosen = installers or [name for name in members if name.endswith(".zip") and depth > 1]
        if len(chosen) != 1:
            raise Refusal(
                f"{archive.name} holds {', '.join(members) or 'nothing'}",
                f"one {pattern}",
                "Unpack it yourself, and name the .run file in cann_checksums",
            )
        artifacts.require_room(members[chosen[0]].file_size)
        path = (target if installers else Path(tempfile.mkdtemp(dir=target.parent))) / chosen[0]
        with reader.open(members[chosen[0]]) as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
            copy.flush()
            os.fsync(copy.fileno())
    if not installers:
        _extract(path, pattern, target, depth - 1)


def _require_scratch(installer: Path) -> None:
    """Make the test for room of makeself's header. Failing there would mark the component as half installed."""
    with installer.open("rb") as stream:
        stated = re.search(rb'\$leftspace" -lt (\d+)', stream.read(_HEADER_BYTES))
    need = int(stated[1]) << 10 if stated else installer.stat().st_size
    if (free := shutil.disk_usage(SCRATCH).free) < need:
        raise Refusal(
            f"{SCRATCH} has {free >> 20} MiB free",
            f"{math.ceil(need / (1 << 20))} MiB, in which {installer.name} unpacks itself",
            "Free some space there",
        )


def unpack(*, file: str, component: str, pattern: str) -> None:
    """Make the installer ready to run. It is called before the drain, and again just before the installer."""
    target = directory(file, component)
    if not target.is_dir():
        _place(Path(file), pattern, target)
    for installer in target.iterdir():
        _require_scratch(installer)


def _place(source: Path, pattern: str, target: Path) -> None:
    if not artifacts.is_whole(source):
        raise Refusal(f"{source} is damaged or gone", "", "Copy the file there again")
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        draft.mkdir()
        try:
            if source.suffix == ".zip":
                _extract(source, pattern, draft)
            else:
                os.link(source, draft / source.name)
        except (OSError, zipfile.BadZipFile) as error:
            raise Refusal(f"{source} cannot be unpacked ({error})", "", "Check cann_checksums") from error
        draft.rename(target)
