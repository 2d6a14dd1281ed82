"""Editing TOML so that every other character stays where it is.

tomlkit writes values and rewrites single assignments. It is not given the whole document, because it can move
out-of-order tables and misplace a table added beside dotted keys, and because each edit has to be one replacement.
"""

from __future__ import annotations

import copy
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from ...module_utils._containerd.toml import BOM, MASK, Statement, dotted, splice, statements
from ...module_utils._errors import Refusal

try:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    _HAS_TOMLKIT = True
except ImportError:
    _HAS_TOMLKIT = False

Key = tuple[str, ...]
Table = dict[str, Any]
Setting = tuple[Key, object]
"""A key and its new value. None removes the key."""
_Replacement = tuple[int, int, str]
_DEEPEST = 50  # levels of tables and arrays. The parsers, and the functions here, recurse

if sys.version_info >= (3, 11):
    from tomllib import loads as _loads  # stricter than tomlkit, and ten times as fast
else:

    def _loads(text: str, /) -> Table:
        return tomlkit.parse(text).unwrap()


def parse(text: str, path: str) -> Table:
    """Return the table of a TOML text. Refuse a malformed one, with the line and the column."""
    if not _HAS_TOMLKIT:
        found = "The controller lacks the library that edits containerd's configuration"
        raise Refusal(found, "", f"Run `{sys.executable} -m pip install tomlkit`")
    text = text.removeprefix(BOM)
    if "\0" in text:
        raise Refusal(f"{path} has NUL bytes, as UTF-16 text does", "TOML in UTF-8", "Save it as UTF-8 and run again")
    try:
        table = _loads(text)
    except RecursionError:
        table = None
    except (ValueError, TOMLKitError) as error:
        reason = re.sub(r" \(at .*\)$| at line \d+ col \d+$", "", str(error))
        line, column = _position(str(error), text)
        raise Refusal(
            f"{path} is not valid TOML: line {line}, column {column}: {reason}",
            "",
            "Correct that line and run again",
        ) from None
    if table is None or _is_too_deep(table):
        found = f"{path} is nested more than {_DEEPEST} levels deep"
        raise Refusal(found, "fewer tables and arrays inside each other", "Correct the file and run again")
    return table


def _is_too_deep(table: Table) -> bool:
    level: list[Table | list[object]] = [table]
    for _ in range(_DEEPEST + 1):
        children = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)


def _position(message: str, text: str) -> tuple[int, int]:
    """Return the line and the column of a parser's error, counted from 1."""
    if found := re.search(r"line (\d+),? col(umn)? (\d+)", message):
        return int(found[1]), int(found[3]) + (found[2] is None)
    if "end of document" not in message:  # tomlkit gives no position for a duplicate
        for statement in statements(text):
            try:
                _loads(text[: statement.end])
            except (ValueError, TOMLKitError):
                return text.count("\n", 0, statement.start) + 1, 1
    lines = text.rstrip("\r\n").split("\n")
    return len(lines), len(lines[-1]) + 1


def get(table: object, key: Sequence[str]) -> Any:
    """Return the value under a key, or None if any part of the key is missing."""
    for part in key:
        table = table.get(part) if isinstance(table, Mapping) else None
    return table


def leaves(value: object, key: Key = ()) -> Iterator[Setting]:
    """Yield each value that is no table, with its full key."""
    if isinstance(value, Mapping):
        for name, child in value.items():
            yield from leaves(child, (*key, name))
    elif value is not None:
        yield key, value


def updated(table: Table, settings: Sequence[Setting]) -> Table:
    """Return a copy of the table with these settings."""
    result = copy.deepcopy(table)
    for key, value in settings:
        if value is None:
            (get(result, key[:-1]) or {}).pop(key[-1], None)
            continue
        parent = result
        for part in key[:-1]:
            parent = parent.setdefault(part, {})
        parent[key[-1]] = value
    return result


def render(settings: Sequence[Setting]) -> str:
    """Return the settings as lines with dotted keys."""
    return "".join(f"{dotted(key)} = {_item(value).as_string()}\n" for key, value in settings)


def rewrite(text: str, settings: Sequence[Setting], path: str) -> tuple[str, list[dict[str, Any]]]:
    """Return the text with these settings, and the replacements that lead to it."""
    table = parse(text, path)
    splices: list[dict[str, Any]] = []
    for key, value in settings:
        table = updated(table, [(key, value)])
        for start, end, new in _replacements(text, key, value):
            splices.append({"start": start, "end": end, "text": new})
            text = splice(text, splices[-1:])
        if not _means(text, table) or any(MASK in each["text"] for each in splices):
            raise Refusal(
                f"{dotted(key)} cannot be edited in {path} without changing something else",
                "a layout that can be edited in place",
                f"Write {dotted(key[:-1])} as a table with a header of its own, or make the edit by hand",
            )
    return text, splices


def _means(text: str, table: Table) -> bool:
    """Return whether the text parses to exactly this table's values."""
    try:
        found = parse(text, "")
    except Refusal:
        return False
    return {key: repr(value) for key, value in leaves(found)} == {key: repr(value) for key, value in leaves(table)}


def _replacements(text: str, key: Key, value: object) -> list[_Replacement]:
    found = list(statements(text))
    for statement in found:
        holds = statement.key and key[: len(statement.path)] == statement.path
        if holds and (value is not None or statement.path != key):
            return [_reassign(text, statement, key, value)]
    if value is None:
        return [_remove(text, each) for each in reversed(found) if each.path[: len(key)] == key]
    position, lines = _insertion(text, found, key, value)
    newline = "\r\n" if "\r\n" in text else "\n"
    if text[:position].removeprefix(BOM)[-1:] not in ("", "\n"):  # the last line has no end
        lines = ["", *lines]
    return [(position, position, "".join(line + newline for line in lines))]


def _item(value: object) -> tomlkit.items.Item:
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({name: _item(child) for name, child in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    return tomlkit.item(value)


def _reassign(text: str, statement: Statement, key: Key, value: object) -> _Replacement:
    """Change an assignment's value, or something inside its inline table."""
    old = text[statement.start : statement.end]
    document = tomlkit.parse(old)
    parent: Any = document
    rest = list(key[len(statement.table) :])
    while len(rest) > 1 and rest[0] in parent:
        parent = parent[rest.pop(0)]
    name = rest[0]
    for part in reversed(rest[1:]):
        value = None if value is None else {part: value}
    if value is None:
        parent.pop(name, None)
    elif isinstance(value, list) and isinstance(parent.get(name), list) and all(v in parent[name] for v in value):
        for index in reversed(range(len(parent[name]))):
            if parent[name][index] not in value:
                del parent[name][index]
    else:
        parent[name] = _item(value)
    new = document.as_string()
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    return statement.start + head, statement.end - tail, new[head : len(new) - tail]


def _common(one: Sequence[str], other: Sequence[str]) -> int:
    """Return the length of the shared beginning."""
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _remove(text: str, statement: Statement) -> _Replacement:
    blank = None if statement.key else re.search(r"(?<=\n)\r?\n\Z", text[: statement.start])
    return blank.start() if blank else statement.start, statement.end, ""


def _insertion(text: str, found: Sequence[Statement], key: Key, value: object) -> tuple[int, list[str]]:
    """Return where a new key goes, and the lines to put there."""
    parent = key[:-1]

    def assignment(table: Key) -> str:
        return render([(key[len(table) :], value)]).rstrip("\n")

    def shared(statement: Statement) -> int:
        table = statement.path[:-1] if statement.key else statement.table
        return _common(table, parent)

    if not found:
        return len(text), [f"[{dotted(parent)}]", "  " + assignment(parent)] if parent else [assignment(())]
    if not parent:
        return _above_comments(text, found[0].start) if not found[0].key else found[0].start, [assignment(())]
    if section := [each for each in found if each.table == parent]:
        last = section[-1]
        return last.end, [_indent(text, last) + ("" if last.key else "  ") + assignment(parent)]
    depth = max(map(shared, found))
    nearest = [each for each in found if shared(each) == depth]
    # A table that dotted keys define cannot get a header.
    if siblings := [each for each in nearest if len(each.table) < depth]:
        return siblings[-1].end, [_indent(text, siblings[-1]) + assignment(siblings[-1].table)]
    headers = [each for each in nearest if not each.key]
    if depth == len(parent):
        margin = _indent(text, headers[0])[2:]
        lines = [f"{margin}[{dotted(parent)}]", f"{margin}  {assignment(parent)}", ""]
        return _above_comments(text, headers[0].start), lines
    margin = _margin(text, headers, parent)
    lines = ["", f"{margin}[{dotted(parent)}]", f"{margin}  {assignment(parent)}"]
    return len(text) if nearest[-1] is found[-1] else nearest[-1].end, lines


def _indent(text: str, statement: Statement) -> str:
    line = text[statement.start : statement.end]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _margin(text: str, headers: Sequence[Statement], table: Key) -> str:
    """Return the indentation of a new table's header: two spaces a level, if the headers near it are indented."""
    model = min(headers, key=lambda each: len(each.table), default=None)
    if model is None or not (indent := _indent(text, model)):
        return ""
    return " " * max(len(indent) + 2 * (len(table) - len(model.table)), 0)


def _above_comments(text: str, position: int) -> int:
    """Return the position before the comments right above a header, since they belong to it."""
    floor = max((each.end for each in statements(text[:position])), default=int(text.startswith(BOM)))
    for line in reversed(re.findall(r".*\n", text[floor:position])):
        if not line.lstrip().startswith("#"):
            break
        position -= len(line)
    return position
