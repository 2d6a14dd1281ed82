"""Turning one YAML mapping into one typed row, or saying what is wrong with it."""

from __future__ import annotations

import dataclasses
import datetime
import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar, get_origin, get_type_hints

from ....module_utils._errors import Refusal
from .. import manual, versions
from .rows import ARGUMENT, EXACT, SPAN, Row

R = TypeVar("R", bound=Row)

SEE_MANUAL = f"Correct it; {manual.page('compatibility.md')} describes the rows"

_TEXT = (r"(?s).+", "text")
_hints: dict[type[Row], dict[str, object]] = {}  # the types of each class's fields, which are slow to evaluate


def mapping(value: object, where: str, keys: Collection[str]) -> Mapping[str, object]:
    """Return the value, once it is known to be a mapping with no key but these."""
    expected = ", ".join(keys)
    if not isinstance(value, Mapping):
        raise Refusal(f"{where} is {value!r}", f"a mapping with keys from {expected}", SEE_MANUAL)
    for name in value:
        if name not in keys:
            close = difflib.get_close_matches(str(name), keys, n=1)
            remedy = f"Rename it to {close[0]}, or remove it" if close else SEE_MANUAL
            raise Refusal(f"{where} has the unknown key {name!r}", f"one of {expected}", remedy)
    return value


def parse(kind: type[R], value: object, where: str, defaults: Mapping[str, object]) -> R:
    """Return the row that a mapping describes. `defaults` has values for the fields that it leaves out."""
    fields = {field.name: field for field in dataclasses.fields(kind)}
    values: dict[str, Any] = dict(defaults)
    for name, item in mapping(value, where, fields).items():
        values[name] = _field(kind, name, item, f"{where}.{name}")
    missing = [name for name, field in fields.items() if field.default is dataclasses.MISSING and name not in values]
    if missing:
        raise Refusal(f"{where} lacks {', '.join(missing)}", "", SEE_MANUAL)
    return kind(**values)


def _field(kind: type[Row], name: str, value: object, where: str) -> object:
    """Return a value as the type that the row's class gives the field."""
    if kind not in _hints:
        _hints[kind] = get_type_hints(kind)
    wanted, shape = _hints[kind][name], kind.SHAPES.get(name, _TEXT)
    if wanted is bool:
        if not isinstance(value, bool):
            raise Refusal(f"{where} is {value!r}", "true or false", SEE_MANUAL)
        return value
    if wanted in (int, float):
        kinds = int if wanted is int else (int, float)
        if isinstance(value, bool) or not isinstance(value, kinds) or value <= 0:
            raise Refusal(f"{where} is {value!r}", f"a positive {'whole ' if kinds is int else ''}number", SEE_MANUAL)
        return int(value) if wanted is int else float(value)
    if get_origin(wanted) is not tuple:
        return _text(value, where, shape, hexadecimal=name in kind.HEXADECIMAL)
    items = value if isinstance(value, list | tuple) else [value]
    if not items and shape is not ARGUMENT:
        # An empty condition would silently match everything.
        raise Refusal(f"{where} is an empty list", shape[1], "Give it a value, or leave the key out")
    return tuple(_text(item, where, shape, hexadecimal=name in kind.HEXADECIMAL) for item in items)


def _text(value: object, where: str, shape: tuple[str, str], *, hexadecimal: bool) -> str:
    """Return a value as text of the given shape, or refuse it."""
    if shape in (EXACT, SPAN):
        if isinstance(value, int | float):
            raise Refusal(
                f"{where} was read as the number {value}, and a number drops zeros (6.10 becomes 6.1)",
                "a version as text",
                "Put it in quotes",
            )
        value = versions.clean(value, where) if isinstance(value, str) else value
    elif isinstance(value, datetime.date):
        value = value.isoformat()
    elif isinstance(value, str) and hexadecimal:
        value = value.strip().lower().replace("0x", "")
    if not isinstance(value, str) or not re.fullmatch(shape[0], value, re.ASCII):
        raise Refusal(f"{where} is {value!r}", shape[1], SEE_MANUAL)
    if shape is SPAN:
        low, _, high = value.partition("..")
        if low and high and not (versions.within(low, value) or versions.within(high, value)):
            raise Refusal(f"{where} is {value!r}, which covers nothing", "the lower version first", SEE_MANUAL)
    return str(value)
