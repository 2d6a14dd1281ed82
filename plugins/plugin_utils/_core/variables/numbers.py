"""Refuses whole numbers that YAML reads as something else than was typed, such as 010, which is 8.

Only the source can tell 010 from 8. From 2.19, ansible-core notes where each value stands; before, only each key.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

import yaml
from ansible.errors import AnsibleError

from ....module_utils._errors import Refusal

if TYPE_CHECKING:
    from ansible.parsing.dataloader import DataLoader

try:
    from ansible._internal._datatag._tags import Origin
except ImportError:
    HAS_ORIGIN = False
else:
    HAS_ORIGIN = True

_TOKEN = r"([-+]?\d\w*(?::\w+)*)"
_LABELS = ("node_labels_extra", "accel_drain_wait_labels", "monitoring_operator_labels")
_OPAQUE = ("device_plugins_hami_values",)  # Helm's own YAML, in which a file mode is meant as octal


def _refuse_ambiguous(name: str, typed: str, *, is_text: bool, place: str = "") -> None:
    """Refuse a number that has lost its spelling where text is wanted, or that is not read in the base it shows."""
    number = yaml.safe_load(typed)
    if type(number) is not int or str(number) == typed or name in _OPAQUE:
        return
    digits = typed.replace("_", "")
    if is_text or name in _LABELS or ":" in typed or (digits.lstrip("+-").isdigit() and int(digits) != number):
        raise Refusal(
            f"{name} has {typed}{place}, which YAML reads as the number {number}",
            "a value with one reading",
            "Write a number in plain decimal digits, and put text in quotes",
        )


def check_text(name: str, source: str) -> None:
    """Refuse an ambiguous number in a list or a mapping that was given as text."""
    for token in yaml.scan(source):
        if isinstance(token, yaml.ScalarToken) and token.plain and re.fullmatch(_TOKEN, token.value):
            _refuse_ambiguous(name, token.value, is_text=False)


def _numbers(name: str, key: object, value: object) -> Iterator[tuple[object, int]]:
    """Yield each whole number with its key. Refuse a key that is neither that nor text, such as `no`."""
    if isinstance(value, Mapping):
        for inner, item in value.items():
            if (inner is None or isinstance(inner, bool | float)) and name not in _OPAQUE:
                raise Refusal(f"{name} has the key {inner!r}, as YAML reads it", "text", "Put the key in quotes")
            yield from _numbers(name, None, inner)
            yield from _numbers(name, inner, item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _numbers(name, key, item)
    elif isinstance(value, int) and not isinstance(value, bool):
        yield key, value


def _position(key: object, number: int) -> tuple[str | None, int | None, int | None]:
    """Return the file, the line and the column, each of them counted from 1 and only if it is known."""
    if HAS_ORIGIN:
        origin = Origin.get_tag(number)
        return (origin.path, origin.line_num, origin.col_num) if origin else (None, None, None)
    path, line, _ = getattr(key, "ansible_pos", (None, None, None))
    return path, line, None


@lru_cache(maxsize=64)
def _lines(loader: DataLoader, path: str) -> list[str]:
    try:
        content: bytes = loader._get_file_contents(path)[0]  # which opens a vault
    except (AnsibleError, OSError):
        return []
    return content.decode("utf-8-sig", "replace").split("\n")


def check(name: str, value: object, loader: DataLoader, *, is_text: bool) -> None:
    """Refuse an ambiguous number in a value that Ansible's loader has read, going by the line that it came from."""
    for key, number in _numbers(name, name, value):
        path, line, column = _position(key, number)
        if not path or not line:
            continue
        text = "".join(_lines(loader, path)[line - 1 : line])
        if column:
            found = re.match(rf"(?:&\S+\s+)?{_TOKEN}", text[column - 1 :])
        else:
            found = re.search(rf"""(?<![\w./-]){re.escape(str(key))}["']?\s*[:=]\s*{_TOKEN}""", text)
        if found and found[1] != str(number) and yaml.safe_load(found[1]) == number:
            _refuse_ambiguous(name, found[1], is_text=is_text, place=f" in line {line} of {path}")
