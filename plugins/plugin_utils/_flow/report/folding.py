"""Making text safe for a terminal, and making it fit one."""

from __future__ import annotations

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from ....module_utils._system.secrets import scrub
from ..._core.text import UNPRINTABLE

WIDTH = 120
_HANG = 4  # columns by which the rest of a folded line is indented
_DEEPEST_INDENT = 40
_KEPT_TOGETHER = re.compile(r"`[^`]+`|(?<![^ ])[^ `]+ [^ ]+ -> [^ ]+")  # a command, or a part with its two versions
# Marks for textwrap, which no printable text contains
_GLUE = "\x00"  # a space at which no line ends
_SECOND_COLUMN = "\x01"  # of a wide character


def printable(text: str) -> str:
    """Remove credentials, and the characters by which text from a node could drive the terminal."""
    return UNPRINTABLE.sub("?", scrub(text).replace("\r\n", "\n"))


def _by_columns(text: str) -> str:
    """Return the text with one character for each column that it takes."""
    if text.isascii():
        return text
    return "".join(each + _SECOND_COLUMN if unicodedata.east_asian_width(each) in "WF" else each for each in text)


def columns(text: str) -> int:
    """Count the columns that a line takes on a terminal."""
    return len(_by_columns(text))


def _glued(phrase: str, room: int) -> str:
    """Make one word of a phrase, if a line has room for it and a comma."""
    return phrase.replace(" ", _GLUE) if columns(phrase) < room else phrase


def _wrap(text: str, width: int, indent: str = "", hang: str = "") -> list[str]:
    """Break a text at its spaces. Only a word that no line can hold is cut, and it starts a line of its own."""
    room = width - len(hang)

    def cut(word: re.Match[str]) -> str:
        return " ".join(re.findall(f".{{1,{room}}}(?!{_SECOND_COLUMN})", word[0]))

    words = re.sub(f"[^ ]{{{room + 1},}}", cut, _by_columns(text))
    lines = textwrap.wrap(words, width, initial_indent=indent, subsequent_indent=hang, break_on_hyphens=False)
    return [line.replace(_GLUE, " ").replace(_SECOND_COLUMN, "") for line in lines]


def _fold_line(line: str, width: int) -> list[str]:
    if columns(line) <= width:
        return [line]
    text = line.lstrip(" ")
    indent = " " * min(len(line) - len(text), _DEEPEST_INDENT)
    hang = indent + " " * _HANG
    text = _KEPT_TOGETHER.sub(lambda phrase: _glued(phrase[0], width - len(hang)), text)
    return _wrap(text, width, indent, hang)


def folded(text: str, width: int = WIDTH) -> str:
    """Return the text as it is shown: printable, and with each line that is too long continued below, indented.

    Paths, names and `commands` stay whole, so that they can be copied.
    """
    lines = printable(text).expandtabs().split("\n")
    return "\n".join(part for line in lines for part in _fold_line(line, width))


def cell(items: Sequence[str], width: int) -> list[str]:
    """Return the lines of a table's cell that lists these items. A line ends between two of them where it can."""
    words = [_glued(" ".join(printable(item).split()), width) for item in items]
    return _wrap(", ".join(words), width)
