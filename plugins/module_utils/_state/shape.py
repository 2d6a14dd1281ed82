"""Checking the shape of stored JSON, so that a damaged record is refused by name and not where it is first used.

A shape is a type, None, a list of one shape, a tuple of alternatives, or a dictionary of shapes. In a dictionary, the
key "*" stands for any key, and a key that ends in "?" may be missing. Keys that a shape does not name are allowed.
"""

from __future__ import annotations

_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false", int: "a number", float: "a number"}


def _kind(shape: object) -> type:
    return shape if isinstance(shape, type) else type(shape)


def _name(kind: type) -> str:
    return _NAMES.get(kind, "null")


def flaw(value: object, shape: object, where: str = "") -> str | None:
    """Describe the first place at which the value does not have the shape."""
    choices = shape if isinstance(shape, tuple) else (shape,)
    for choice in choices:
        if _kind(choice) is type(value):
            return None if isinstance(choice, type) else _flaw_within(value, choice, where)
    wanted = " or ".join(dict.fromkeys(_name(_kind(choice)) for choice in choices))
    return f"{where or 'it'} is {_name(type(value))} instead of {wanted}"


def _flaw_within(value: object, shape: object, where: str) -> str | None:
    prefix = f"{where}." if where else ""
    if isinstance(shape, list) and isinstance(value, list):
        parts = [(index, item, shape[0]) for index, item in enumerate(value)]
    elif not (isinstance(shape, dict) and isinstance(value, dict)):
        parts = []
    elif "*" in shape:
        parts = [(key, item, shape["*"]) for key, item in value.items()]
    else:
        if missing := [key for key in shape if key not in value and not key.endswith("?")]:
            return f"{prefix}{missing[0]} is missing"
        parts = [(name, value[name], inner) for key, inner in shape.items() if (name := key.rstrip("?")) in value]
    for key, item, inner in parts:
        if type(item) is not inner and (found := flaw(item, inner, f"{prefix}{key}")):
            return found
    return None
