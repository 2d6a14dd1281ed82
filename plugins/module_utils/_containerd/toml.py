"""Just enough TOML for nodes, which have no parser: where statements are, and what they hold.

Nothing here judges a document. On broken input the result is incomplete, and the controller reports the error.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, Iterator, Mapping, Sequence

from .._system import secrets

BOM = "\ufeff"
MASK = "\u2588"

STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?'{3,5}|"(?:\\[^\n]|[^"\\\n])*"|'[^'\n]*\''''
_TOKEN = re.compile(rf"{STRING}|#[^\r\n]*|[\w+:-]+|.", re.DOTALL)
_NESTING = {"[": 1, "{": 1, "]": -1, "}": -1}


@dataclass(frozen=True)
class Statement:
    """A table header (no key) or an assignment. `start` and `end` enclose its whole lines."""

    table: tuple[str, ...]
    key: tuple[str, ...]
    value: tuple[str, ...]
    start: int
    end: int

    @property
    def path(self) -> tuple[str, ...]:
        return self.table + self.key

    @property
    def strings(self) -> list[str]:
        return [unquote(token) for token in self.value if token[0] in "\"'"]


def statements(text: str) -> Iterator[Statement]:
    table: tuple[str, ...] = ()
    for tokens, start, end in _logical_lines(text):
        if tokens[0] == "[":
            table = _key(tokens)
            yield Statement(table, (), (), start, end)
        elif "=" in tokens:
            equals = tokens.index("=")
            yield Statement(table, _key(tokens[:equals]), tuple(tokens[equals + 1 :]), start, end)


def _logical_lines(text: str) -> Iterator[tuple[list[str], int, int]]:
    start = len(BOM) if text.startswith(BOM) else 0
    tokens: list[str] = []
    depth = 0
    for match in _TOKEN.finditer(text, start):
        token = match.group()
        if token == "\n" and depth <= 0:
            if tokens:
                yield tokens, start, match.end()
            tokens, start, depth = [], match.end(), 0
        elif not token.isspace() and token[0] != "#":
            tokens.append(token)
            depth += _NESTING.get(token, 0)
    if tokens:
        yield tokens, start, len(text)


def _key(tokens: Sequence[str]) -> tuple[str, ...]:
    return tuple(unquote(token) for token in tokens if token not in ("[", "]", "."))


def unquote(token: str) -> str:
    """Return what a string or a bare word stands for."""
    if token[0] not in "\"'":
        return token
    body = token[3:-3].lstrip("\r\n") if token[:3] == token[0] * 3 else token[1:-1]
    if token[0] == "'":
        return body
    try:
        return str(json.loads(f'"{body}"', strict=False))
    except ValueError:
        return body


def dotted(path: Sequence[str]) -> str:
    """Spell a key as TOML does."""
    return ".".join(
        part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else json.dumps(part, ensure_ascii=False) for part in path
    )


def flatten(text: str) -> dict[tuple[str, ...], object]:
    """Return the assignments of a machine-written document.

    Numbers stay text, and an array is a list of its strings.
    """
    return {statement.path: _value(statement) for statement in statements(text) if statement.value}


def _value(statement: Statement) -> bool | list[str] | str:
    first = statement.value[0]
    if first in ("true", "false"):
        return first == "true"
    if first == "[":
        return statement.strings
    return unquote("".join(statement.value))


def redact(message: str, texts: Sequence[str]) -> str:
    """Return a program's message without the credentials that it may have quoted from these documents."""
    return secrets.scrub(message, [secret for text in texts for secret in secrets_in(text)])


def secrets_in(text: str) -> set[str]:
    """Return a document's credentials. The value of any header may be one."""
    headers = (each for each in statements(text) if {"header", "headers"} & {*each.path, *each.value})
    values = {value for each in headers for value in each.strings if "://" not in value}
    return secrets.find(text) | values | {value.split()[-1] for value in values if value.strip()}


def splice(text: str, splices: Sequence[Mapping[str, Any]]) -> str:
    """Apply replacements in order. Each one's offsets refer to the result of the one before."""
    for each in splices:
        text = text[: each["start"]] + each["text"] + text[each["end"] :]
    return text
