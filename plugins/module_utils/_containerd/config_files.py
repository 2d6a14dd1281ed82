"""containerd's configuration files on a node: reading them, following imports, and asking the binary about them."""

from __future__ import annotations

import fnmatch
import hashlib
import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any, Mapping, Sequence

from .._errors import Refusal
from .._system import commands
from .toml import Statement, dotted, flatten, redact, statements

CRI_V1 = "cri"
CRI_V2 = "io.containerd.grpc.v1.cri"
CRI_V3 = "io.containerd.cri.v1.runtime"
CRI_PLUGINS = (CRI_V1, CRI_V2, CRI_V3, "io.containerd.cri.v1.images")

# What a dump shows for a setting that nobody made. 1.7 fills in the last one only after it has dumped.
_UNSET: tuple[object, ...] = (None, "", False, "0", [], "podsandbox")


def read(path: str) -> str | None:
    """Return a file's exact text, or None when there is no such file."""
    try:
        return commands.read_bytes(path).decode("utf-8", "surrogateescape")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Refusal(
            f"{path} cannot be read: {error.strerror}",
            "",
            "Check the path, and run with become: true",
        ) from error


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def release(version: str | None) -> tuple[int, ...] | None:
    """Return the numbers of a version."""
    return tuple(int(part) for part in version.split(".")) if version else None


def version_of(binary: str) -> str | None:
    found = re.search(r"\bv?(\d+\.\d+\.\d+)", commands.run([binary, "--version"], timeout=30).stdout)
    return found.group(1) if found else None


def load(path: str, version: str | None) -> dict[str, str | None]:
    """Return the root file and all that it imports, in the order in which containerd merges them."""
    files: dict[str, str | None] = {}
    pending = [path]
    while pending:
        current = pending.pop(0)
        if current not in files:
            files[current] = read(current)
            pending += _imported(current, files[current] or "", version)
    return files


def checksum(files: Mapping[str, str | None]) -> str:
    return hashlib.sha256(json.dumps(list(files.items())).encode()).hexdigest()


def _imports(text: str) -> Statement | None:
    return next((each for each in statements(text) if each.path == ("imports",)), None)


def _imported(parent: str, text: str, version: str | None) -> list[str]:
    number = release(version)
    # These releases expand a relative glob in the daemon's working directory.
    globs_from_root = number is not None and (number < (1, 6, 29) or (1, 7) <= number < (1, 7, 16))
    if (statement := _imports(text)) is None:
        return []
    paths = []
    for entry in statement.strings:
        base = "/" if "*" in entry and globs_from_root else os.path.dirname(parent)
        path = os.path.normpath(os.path.join(base, entry))
        paths += _glob(path) if "*" in path else [path]
    return paths


def _glob(pattern: str) -> list[str]:
    """Match as Go's filepath.Glob does, which unlike Python's matches hidden files."""
    matches = ["/"]
    for part in pattern.strip("/").replace("[^", "[!").split("/"):
        matches = [os.path.join(parent, name) for parent in matches for name in _entries(parent, part)]
    return matches


def _entries(directory: str, pattern: str) -> list[str]:
    if not re.search(r"[*?\[]", pattern):
        return [pattern] if os.path.lexists(os.path.join(directory, pattern)) else []
    try:
        return sorted(fnmatch.filter(os.listdir(directory), pattern))
    except OSError:
        return []


def dump(binary: str, path: str) -> commands.Output:
    return commands.run([binary, "--config", path, "config", "dump"], timeout=60, cwd=Path("/"))


def dump_candidate(binary: str, version: str | None, path: str, text: str) -> commands.Output:
    """Return the dump that `text` would give if it were at `path`.

    The copy names its imports in full. A copy beside the file would not do: a file made by `config dump` imports
    itself, so the copy would import the old text.
    """
    statement = _imports(text)
    if statement:
        imports = [each for each in _imported(path, text, version) if each != path]
        text = f"{text[: statement.start]}imports = {json.dumps(imports, ensure_ascii=False)}\n{text[statement.end :]}"
    with tempfile.TemporaryDirectory(prefix="accel-nodes-") as directory:
        candidate = Path(directory, "config.toml")
        candidate.write_bytes(encode(text))
        output = dump(binary, str(candidate))
    return commands.Output(output.rc, output.stdout, output.stderr.replace(str(candidate), path))


def validate(
    *,
    binary: str,
    version: str | None,
    path: str,
    files: Mapping[str, str | None],
    text: str,
    expect: Sequence[Mapping[str, Any]],
    touched: Sequence[Sequence[str]],
) -> None:
    """Refuse a text that containerd rejects, that lacks an expected value, or that changes anything not touched.

    The keys in `expect` and `touched` are relative to the CRI plugin's table.
    """
    output = dump_candidate(binary, version, path, text)
    if output.rc != 0:
        reason = redact(commands.tail(output.stderr, 3), [each or "" for each in files.values()])
        raise Refusal(
            f"{binary} rejects the planned {path}: {reason}",
            "",
            "Nothing was changed. Correct the setting that the message names and run again",
        )
    after = flatten(output.stdout)
    table = ("plugins", CRI_V3 if any(key[:2] == ("plugins", CRI_V3) for key in after) else CRI_V2)
    problems = [
        f"{dotted(each['key'])} would not be {json.dumps(each['value'])}"
        for each in expect
        if after.get((*table, *each["key"]), False) != each["value"]
    ]
    if _cri_disabled(after):
        problems.append("CRI would stay disabled")
    current = dump(binary, os.devnull if files[path] is None else path)
    if current.rc == 0:
        moved = _moved(flatten(current.stdout), after, [(*table, *key) for key in touched])
        problems += [f"{dotted(key)} would change" for key in moved]
    if problems:
        raise Refusal(
            f"With the planned {path}, containerd reports that {'; '.join(problems[:8])}",
            "the wanted values and no other change in `containerd config dump`",
            f"Nothing was changed. Look in {', '.join(files)} for settings that override each other, "
            "and give all these files the same config version",
        )


def _cri_disabled(settings: Mapping[tuple[str, ...], object]) -> bool:
    disabled = settings.get(("disabled_plugins",))
    return isinstance(disabled, list) and any(name in CRI_PLUGINS for name in disabled)


def _moved(
    before: Mapping[tuple[str, ...], object],
    after: Mapping[tuple[str, ...], object],
    touched: Sequence[tuple[str, ...]],
) -> list[tuple[str, ...]]:
    """List the keys whose values differ between two dumps and were not meant to."""
    # 1.x echoes a version 1 table beside its decoded form, and a dump does not decode a disabled plugin.
    ignored = [*touched, ("imports",), ("plugins", CRI_V1)]
    if _cri_disabled(before):
        ignored += [("disabled_plugins",), *(("plugins", name) for name in CRI_PLUGINS)]
    return sorted(
        key
        for key in {*before, *after}
        if before.get(key) != after.get(key)
        and not (before.get(key) in _UNSET and after.get(key) in _UNSET)
        and not any(key[: len(prefix)] == prefix for prefix in ignored)
    )
