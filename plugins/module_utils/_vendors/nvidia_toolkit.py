"""The two settings of NVIDIA's container toolkit that say how a container may ask for GPUs.

The names and defaults are those of api/config/v1/config.go in NVIDIA/nvidia-container-toolkit v1.20.0.
"""

from __future__ import annotations

import base64
import re
from pathlib import Path
from typing import Callable, Iterable, Mapping

from .._errors import Refusal
from .._state import journal
from .._system.commands import read, write

CONFIG = "/etc/nvidia-container-runtime/config.toml"
# The package rewrites its file without comments, so the collection's mark has a file of its own.
MARK = "/etc/nvidia-container-runtime/accel-nodes-requests-only"
KEYS = {
    "variable": "accept-nvidia-visible-devices-envvar-when-unprivileged",
    "mounts": "accept-nvidia-visible-devices-as-volume-mounts",
}
_DEFAULTS = {"variable": True, "mounts": False}


def _line(name: str) -> re.Pattern[str]:
    return re.compile(rf"""^[ \t]*["']?{KEYS[name]}["']?[ \t]*=[ \t]*([^\s#]*).*\n?""", re.MULTILINE)


def _split(text: str) -> tuple[str, str]:
    """Divide the file before its first table, after which a key belongs to that table."""
    table = re.search(r"^[ \t]*\[", text, re.MULTILINE)
    end = table.start() if table else len(text)
    return text[:end], text[end:]


def parse(text: str) -> dict[str, bool] | None:
    """Return both settings, or None where one is no boolean or stands twice, which the toolkit rejects too."""
    values = {}
    for name, default in _DEFAULTS.items():
        found = _line(name).findall(_split(text)[0])
        if found not in ([], ["true"], ["false"]):
            return None
        values[name] = found == ["true"] if found else default
    return values


def _without(text: str, names: Iterable[str]) -> str:
    top, tables = _split(text)
    for name in names:
        top = _line(name).sub("", top)
    return top + tables


def edited(text: str, values: Mapping[str, bool]) -> str:
    """Return the text with these settings, and all else as it is."""
    return "".join(f"{KEYS[name]} = {str(value).lower()}\n" for name, value in values.items()) + _without(text, values)


def restored(text: str, former: str) -> str:
    """Return the text with the settings of the former one. What the package or a person changed beside them stays."""
    if _without(text, KEYS) == _without(former, KEYS):
        return former
    values = parse(former)
    return edited(text, values) if values and values != parse(text) else text


def _text(path: str) -> str | None:
    return read(path, errors="surrogateescape") if Path(path).exists() else ""


def observe() -> dict[str, bool] | None:
    """Return the settings, and as `ours` whether the collection made them. None says that they cannot be read."""
    text = _text(CONFIG)
    values = None if text is None else parse(text)
    return {**values, "ours": Path(MARK).exists()} if values else None


def _rewrite(path: str, edit: Callable[[str], str]) -> None:
    file = Path(path).resolve()
    if (text := _text(path)) is None:
        raise Refusal(f"{path} cannot be read", "", "Correct or remove that file")
    if (new := edit(text)) != text:
        write(file, new.encode("utf-8", "surrogateescape"), file.stat().st_mode & 0o7777 if file.exists() else 0o644)


def configure(*, path: str, values: Mapping[str, bool]) -> None:
    """Make these settings in the toolkit's file."""
    _rewrite(path, lambda text: edited(text, values))


def restore(*, path: str) -> None:
    """Put back the two settings as the open change found them.

    The journal restores only files that nobody else has written, and each version of the package rewrites this one.
    """
    saved = journal.open_change(journal.load())["before"]["files"][path]
    former = base64.b64decode(saved["content"]).decode("utf-8", "surrogateescape") if saved else ""
    _rewrite(path, lambda text: restored(text, former))
