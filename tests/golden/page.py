"""The text of one golden file."""

from __future__ import annotations

import difflib
import hashlib
import itertools
import json
import re
from collections.abc import Iterable

_WIDTH, _LONG, _WORTH_A_NAME = 200, 1200, 80  # characters
# One more request moves the simulated clock, so no time is pinned.
_TIMES = re.compile(r"\b17[89]\d{7}(\.\d+)?\b|\b2026-\d\d-\d\d[T@ ]\d\d:\d\d(:\d\d)?(\.\d+)?(Z|\+00:00)?")


def timeless(text: str) -> str:
    return _TIMES.sub("0", text)


def sha256(text: str) -> str:
    return hashlib.sha256(timeless(text).encode(errors="surrogateescape")).hexdigest()[:16]


class Page:
    """A larger value is written out once, with an anchor `&hash`, and is `*hash` from then on."""

    def __init__(self, *, terse: bool = False) -> None:
        """A terse page has only the hash of what takes more than a line. It suits a variation of another page."""
        self._terse = terse
        self._lines: list[str] = []
        self._last: list[str] = []
        self._anchors: set[str] = set()

    def __str__(self) -> str:
        text = timeless("\n".join(self._lines)).lstrip("\n") + "\n"
        used = set(re.findall(r" \*(\w{8})$", text, re.MULTILINE))
        return re.sub(r" &([0-9a-f]{8})\b", lambda anchor: anchor[0] * (anchor[1] in used), text)

    def heading(self, text: str, level: int = 2) -> None:
        self._lines += ["", f"{'#' * level} {text}"]

    def line(self, text: str) -> None:
        self._lines.append(text.rstrip())

    def text(self, lines: Iterable[str]) -> None:
        """Write lines, and only count those with which the last text began too."""
        last, self._last = self._last, list(lines)
        same = len(list(itertools.takewhile(bool, map(str.__eq__, last, self._last))))
        same *= same > 2
        for line in [f"(the first {same} lines as in the run before)"] * bool(same) + self._last[same:]:
            self.line(line)

    def value(self, label: str, value: object, indent: str = "") -> None:
        """Write plain data. The order of a mapping's keys does not count."""
        text = timeless(json.dumps(value, sort_keys=True))
        head, name = f"{indent}{label}", sha256(text)[:8]
        if isinstance(value, str) and (
            len(value) > _LONG or not value.replace("\n", "").replace("\t", "").isprintable()
        ):
            return self.line(f"{head} sha256:{sha256(value)}")
        if self._terse and len(text) > _WIDTH:
            return self.line(f"{head} sha256:{sha256(text)}")
        if len(text) >= _WORTH_A_NAME:
            if name in self._anchors:
                return self.line(f"{head} *{name}")
            self._anchors.add(name)
            head += f" &{name}"
        indent += " "
        if len(text) <= _WIDTH:
            self.line(f"{head} {text}")
        elif isinstance(value, dict):
            self.line(head)
            for key in sorted(value):
                self.value(f"{key}:", value[key], indent)
        elif isinstance(value, (list, tuple)) and not all(isinstance(each, str) and "\n" not in each for each in value):
            self.line(head)
            for each in value:
                self.value("-", each, indent)
        elif isinstance(value, str) and "\n" in value:
            self.line(head)
            for line in value.removesuffix("\n").split("\n"):
                self.line(f"{indent}|{line}")
        else:
            self.line(f"{head} {text}")

    def changes(self, before: dict, after: dict) -> None:
        for key in sorted(before.keys() | after.keys()):
            if key not in after:
                self.line(f"{key}: gone")
            elif key not in before or before[key] != after[key]:
                self.value(f"{key}:", after[key])

    def diff(self, title: str, before: str, after: str) -> None:
        if before:
            lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), n=1)
            after = "".join(list(lines)[2:])
        self.value(f"diff {title} ({'edited' if before else 'new'}):", after)
