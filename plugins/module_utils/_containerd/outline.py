"""What may leave a node of containerd's files: an outline, in which only what the planner reads is legible.

All else is blanked, whatever it is called: comments, values, and the names of keys. Every character keeps its offset,
so an edit can come back as replacements. Valid TOML stays valid, and an error stays where it is.
"""

from __future__ import annotations

import re
from typing import Iterator, Mapping, Tuple

from .._system import secrets
from .config_files import CRI_PLUGINS
from .toml import BOM, MASK, STRING, unquote

_Key = Tuple[str, ...]
_Token = Tuple[str, _Key, str]  # its kind, the key that it names or belongs to, and its text

_DATE = r"\d{4}-\d\d-\d\d(?:[Tt ]\d\d:\d\d:\d\d(?:\.\d+)?(?:[Zz]|[+-]\d\d:\d\d)?)?|\d\d:\d\d:\d\d(?:\.\d+)?"
_NUMBER = r"0x[\da-fA-F_]+|0o[0-7_]+|0b[01_]+|[+-]?(?:inf|nan|(?:0|[1-9][\d_]*)(?:\.[\d_]+)?(?:[eE][+-]?[\d_]+)?)"
_COMMON = rf"(?P<space>[ \t\r]+)|(?P<string>{STRING})|(?P<comment>#[^\r\n]*)|(?P<broken>[\"'][^\r\n]*)"
_IN_KEY = re.compile(rf"(?s){_COMMON}|(?P<bare>[A-Za-z0-9_-]+)|(?P<sign>[\[\]{{}},=.\n])|(?P<stray>[^\r\n]+)")
_IN_VALUE = re.compile(rf"(?s){_COMMON}|(?P<bare>{_DATE}|[^\s\"'#\[\]{{}},]+)|(?P<sign>[\[\]{{}},\n])|(?P<stray>.)")
_ESCAPE = r"""\\(?:[btnfr"\\]|u[\da-fA-F]{4}|U[\da-fA-F]{8}|(?=[ \t]*\r?\n))"""
_UNDECODABLE = re.compile("[\udc80-\udcff]")

_TOP = ("version", "imports", "disabled_plugins", "required_plugins")
_IN_CRI = (
    ("enable_cdi",),
    ("cdi_spec_dirs",),
    ("containerd", "default_runtime_name"),
    ("containerd", "default_runtime", "runtime_type"),
    ("containerd", "runtimes"),
)
_LONGEST_PLAIN_NAME = 5  # a placeholder for a name takes two quotes, the mask and three digits


def _tokens(text: str) -> Iterator[_Token]:
    """Split a document. The kinds are name, value, comment, sign and junk."""
    table: _Key = ()
    key: _Key = ()
    nests: list[tuple[str, _Key]] = []  # the open arrays and inline tables, each with its key
    in_value = in_header = False
    position = 0
    while match := (_IN_VALUE if in_value else _IN_KEY).match(text, position):
        kind, token, position = match.lastgroup, match[0], match.end()
        if kind in ("string", "bare"):
            if not in_value:
                key += (unquote(token),)
            yield "value" if in_value else "name", key, token
            continue
        yield {"comment": "comment", "space": "sign", "sign": "sign"}.get(kind or "", "junk"), key, token
        if kind != "sign":
            continue
        if token == "\n" and not nests:
            key = table = key if in_header else table
            in_value = in_header = False
        elif token == "[" and not in_value and not nests:
            key, in_header = (), True
        elif token == "=":
            in_value = True
        elif token in "[{":
            nests.append((token, key))
            in_value = token == "["
        elif token in "]}" and nests:
            key, in_value = nests.pop()[1], True
        elif token == "," and nests:
            key, in_value = nests[-1][1], nests[-1][0] == "["


def _handler(key: _Key) -> str | None:
    inside = len(key) > 4 and key[0] == "plugins" and key[1] in CRI_PLUGINS and key[2:4] == ("containerd", "runtimes")
    return key[4] if inside else None


def _blank(text: str) -> str:
    """Keep line ends, and the control characters that make a document invalid."""
    return re.sub(r"[^\x00-\x1f\x7f]", MASK, text)


def _blank_value(token: str) -> str:
    if token[0] not in "\"'":
        if token in ("true", "false") or re.fullmatch(r"-?\d|\d\d", token):
            return token
        return f"'{MASK * (len(token) - 2)}'" if re.fullmatch(f"{_DATE}|{_NUMBER}", token) else _blank(token)
    quotes = token[0] * (3 if token[:3] == token[0] * 3 else 1)
    body = token[len(quotes) : -len(quotes)]
    if token[0] == '"' and "\\" in body:  # only the backslash of a bad escape stays
        pieces = re.sub(_ESCAPE, lambda match: MASK * len(match[0]), body).split("\\")
        return quotes + "\\".join(map(_blank, pieces)) + quotes
    return quotes + _blank(body) + quotes


class _Outliner:
    """Blanks the tokens of files that containerd merges, so a hidden name has one placeholder in all of them."""

    def __init__(self, other_types: set[str | None]) -> None:
        self._other_types = other_types
        self._placeholders: dict[int, dict[str, int]] = {}

    def _is_read(self, key: _Key, *, above: bool) -> bool:
        """Tell whether the planner reads this key or, with `above`, one below it."""
        if key[:1] != ("plugins",):
            return len(key) == 1 and key[0] in _TOP
        if len(key) <= 2:
            return above
        if handler := _handler(key):
            # A new handler copies runc's settings, of which none is a credential. Other shims can take anything.
            return handler not in self._other_types or key[5:] in ((), ("runtime_type",), ("options",))
        return key[1] in CRI_PLUGINS and any(key[2:] == (each[: len(key) - 2] if above else each) for each in _IN_CRI)

    def _name(self, key: _Key, token: str) -> str:
        if self._is_read(key, above=True) or len(token) <= _LONGEST_PLAIN_NAME:
            return token
        if "\\" in (blank := _blank_value(token)):  # it has a bad escape
            return blank
        names = self._placeholders.setdefault(len(token), {})
        number = names.setdefault(key[-1], len(names))
        return '"' + f"{MASK}{number:x}".ljust(len(token) - 2, MASK)[: len(token) - 2] + '"'

    def _value(self, key: _Key, token: str) -> str:
        if self._is_read(key, above=False) and not secrets.find(f"{key[-1]} = {token}"):
            return token
        return _blank_value(token)

    def outline(self, mark: str, tokens: list[_Token]) -> str:
        return _UNDECODABLE.sub(MASK, mark + "".join(self._show(*each) for each in tokens))

    def _show(self, kind: str, key: _Key, token: str) -> str:
        if kind == "name":
            return self._name(key, token)
        if kind == "value":
            return self._value(key, token)
        if kind == "sign":
            return token
        kept = token[0] if token[0] in "#\"'" else ""
        return kept + _blank(token[len(kept) :])


def outlines(files: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the outline of each file. Bytes that are not UTF-8 are blanked too."""
    marks = {path: BOM if text and text.startswith(BOM) else "" for path, text in files.items()}
    tokens = {path: list(_tokens((text or "")[len(marks[path]) :])) for path, text in files.items()}
    outliner = _Outliner(
        {
            _handler(key)
            for each in tokens.values()
            for kind, key, token in each
            if kind == "value" and key[5:] == ("runtime_type",) and not re.search(r"^..$|\.runc\.v\d", token)
        }
    )
    return {path: None if text is None else outliner.outline(marks[path], tokens[path]) for path, text in files.items()}
