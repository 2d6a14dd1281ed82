"""Rules for what a variable may hold. They are strict, since users' text reaches shells, udev rules and labels.

A rule takes a variable's name and its value. It returns the value in the form that the code reads, or refuses it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import yaml

from ....module_utils._errors import Refusal
from ....module_utils._system.secrets import REMOVED
from .. import versions
from . import numbers

Given = TypeVar("Given")
Checked = TypeVar("Checked")
Rule = Callable[[str, Given], Checked]

NAME = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
DNS = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"
LABEL_KEY = rf"({DNS}/)?{NAME}"


def structure(name: str, typed: str) -> Any:
    """Return the list or mapping that was given as YAML text, as `-e key=value` gives it."""
    try:
        numbers.check_text(name, typed)
        return yaml.safe_load(typed)
    except yaml.YAMLError as error:  # the text, which the error quotes too, can hold a secret under any key
        mark = getattr(error, "problem_mark", None)
        found = f"{name} cannot be read" + (f" at character {mark.index + 1}" if mark else "")
        raise Refusal(found, "", "Correct it") from None


def _shown(typed: str) -> str:
    """Return refused text without a login or a query. It may be too malformed for the redactor to find them."""
    address, mark, query = typed.partition("?")
    if "@" in query:  # either of the two may hold the other's mark
        return REMOVED
    return re.sub(r"^(.*?//)?.*:.*@(?!sha256:)", "***@", address) + (f"?{REMOVED}" if mark else "")


def as_list(value: object) -> list[object]:
    """Return a list as it is, and any other value as a list of one."""
    return value if isinstance(value, list) else [value]


def text(pattern: str, expected: str) -> Rule[object, str]:
    """Return a rule for text or a whole number that matches the pattern. `expected` describes it in a refusal."""

    def rule(name: str, value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, (str, int)):
            found = f"{name} holds {value!r}, which YAML read as {type(value).__name__}"
            raise Refusal(found, expected, "Put the value in quotes")
        typed = str(value).strip()
        if not re.fullmatch(pattern, typed, re.ASCII):
            raise Refusal(f"{name} holds {_shown(typed)!r}", expected, "Correct it")
        return typed

    return rule


def one_of(*names: str) -> Rule[object, str]:
    return text("|".join(map(re.escape, names)), f"one of {', '.join(names)}")


def each(rule: Rule[object, str]) -> Rule[Iterable[object], list[str]]:
    """Return a rule that applies `rule` to each item of a list, and drops repeats."""
    return lambda name, values: list(dict.fromkeys(rule(name, value) for value in values))


def mapping(
    key_rule: Rule[object, str], value_rule: Rule[Given, Checked]
) -> Rule[Mapping[object, Given], dict[str, Checked]]:
    """Return a rule that applies one rule to each key of a mapping, and another to each value."""
    return lambda name, values: {key_rule(name, key): value_rule(name, value) for key, value in values.items()}


def between(low: int, high: int) -> Rule[int, int]:
    """Return a rule for a whole number from `low` to `high`, both included."""

    def rule(name: str, value: int) -> int:
        if isinstance(value, bool) or not low <= value <= high:
            raise Refusal(f"{name} is {value}", f"a number from {low} to {high}", "Correct it")
        return value

    return rule


def fingerprint(name: str, value: str) -> str:
    """Return an OpenPGP fingerprint in upper case, without spaces or 0x."""
    digits = "".join(value.split()).upper().removeprefix("0X")
    return text("[0-9A-F]{40}", "a fingerprint of 40 hexadecimal digits")(name, digits)


def sha256(name: str, value: object) -> str:
    """Return a checksum in lower case."""
    return text("[0-9a-fA-F]{64}", "a sha256 of 64 hexadecimal digits")(name, value).lower()


url = text(
    r"(https?://[\w.:\[\]-]+|file://)(/[\w.~%+/=-]*)?",
    "an http, https or file URL with no password (put that in /etc/apt/auth.conf.d)",
)
image = text(r"[\w.:/-]+(:(?!(.*-)?latest$)[\w][\w.-]*|@sha256:[0-9a-f]{64})", "an image with a fixed tag or a digest")
label_key = text(LABEL_KEY, "a Kubernetes label key")
label_value = text(f"({NAME})?", "a label value: up to 63 letters, digits, dots, dashes and underscores")
object_name = text(DNS, "a Kubernetes name: lower-case letters, digits, dots and dashes")
path = text(r"/[\w./+@-]+", "an absolute path")
account_id = between(1, 2**31 - 1)  # a uid or a gid, other than root's


def version(name: str, value: object) -> str:
    """Return a version as plain text. Refuse a number, which has lost its trailing zeros."""
    return versions.clean(value, name)
