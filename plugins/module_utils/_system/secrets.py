"""The one redactor: it removes credentials from messages, diffs, reports and logs, on nodes and on the controller."""

from __future__ import annotations

import base64
import re
import urllib.parse
from typing import Iterable, Iterator, Tuple

REMOVED = "[removed]"
_SHORTEST = 6  # a shorter secret is removed where its key shows it, but not from version numbers and the like
_Span = Tuple[int, int]

_KEY = (
    r"(?i:pass(?:word|wd|phrase)|secret|token|auth(?:orization)?|credentials?|cookie|(?<=[_-])pass"
    r"|(?:api|access|account|auth|private|secret|client|license|subscription)[_-]?key(?:[_-]data)?|(?<=-)art-api)"
)
_KEY_HINTS = ("pass", "secret", "token", "auth", "credential", "cookie", "key", "art-api")
_ASSIGNED = rf"""(?:{_KEY}|\bpass(?==))\\?["']?[ \t]*[:=][ \t]*"""
_SCHEMES = r"(?:Bearer|Basic|Digest|Negotiate|Token)"
# Each pattern's group is a secret. It is tried only on a text that has one of its hints, in any case.
_RULES = (
    (("private key",), r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(.*?)(?:-----END|\Z)"),
    # A password can hold a slash. A port that a path follows is none.
    (("://",), r"""://[^/\s:@\[]{0,200}:(?!\d{1,5}/)([^\s"]{1,500})@(?!sha256:)"""),
    (("://",), r"""://[^/\s:@]{0,200}:(\d{1,5}/[^\s"@]{0,500})@(?=[\w-]+\.[a-zA-Z])"""),
    (("://",), r"""://([^/\s:@"]{1,500})@"""),
    (("://",), r"""://(?:(?!://)[^\s"'?]){1,2000}\?([^\s"'<>]*[^\s"'<>.,:;)])"""),
    (("bearer ", "basic "), r"\b(?i:Bearer|Basic) +(?![a-z]+\b(?![=+/]))([\w.~+/=-]{7,}[\w=])"),
    (("authorization",), rf"(?i)authorization:[ \t]*{_SCHEMES}[ \t]+([^\s\"']+)"),
    (("--", "login"), r"(?:--[\w-]{0,20}(?:password|token|secret)|\blogin +\S+\s+password)[ \t]+([^\s\"']+)"),
)
# What can follow a key. The first that matches counts.
_VALUES = (
    r'(?s)"""(.*?)(?:"""|\Z)',
    r"(?s)'''(.*?)(?:'''|\Z)",
    r'"((?:[^"\\\n]|\\.)+)',
    r'\\"((?:[^"\\\n]|\\[^"\n])+)',  # in a quoted log line
    r"'([^'\n]+)",
    r"""(?<==)([^\s"'\[{\\]{1,100}(?: [^\s"=]{1,100}){1,10})\"""",  # as in "PASSWORD=two words"
    rf"""(?!(?i:{_SCHEMES}) )([^\s"'\[{{\\][^\s"']*)""",
)
_LIST = r"""\[(?:"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#[^\n]*\n|[^\[\]"'#]){1,2000}"""
_STRING = r"""\\?"((?:[^"\\\n]|\\[^"\n])+)\\?"|'([^'\n]+)'"""

_remembered: set[str] = set()


def _values(text: str) -> Iterator[_Span]:
    """Yield the value, or each string of the list, that follows a key which names a secret."""
    end = 0
    for key in re.finditer(_ASSIGNED, text):
        if key.end() < end:
            continue
        if listed := re.compile(_LIST).match(text, key.end()):
            strings = re.compile(_STRING).finditer(text, *listed.span())
            yield from (each.span(each.lastindex or 0) for each in strings)
        elif value := next(filter(None, (re.compile(each).match(text, key.end()) for each in _VALUES)), None):
            end = value.end()
            if value[1]:
                yield value.span(1)


def _spans(text: str) -> Iterator[_Span]:
    lowered = text.lower()
    for hints, pattern in _RULES:
        if any(hint in lowered for hint in hints):
            yield from (match.span(1) for match in re.finditer(pattern, text) if match[1])
    if any(hint in lowered for hint in _KEY_HINTS):
        yield from _values(text)


def find(text: str) -> set[str]:
    """Return the secrets that a text shows by their key or their place."""
    return {text[start:end] for start, end in _spans(text)} - {REMOVED}


def _forms(secrets: Iterable[str]) -> Iterator[str]:
    for secret in secrets:
        if len(secret) >= _SHORTEST and secret not in REMOVED:
            encoded = base64.b64encode(secret.encode(errors="replace")).decode().rstrip("=")
            quoted = urllib.parse.quote(secret, safe="", errors="replace")
            yield from (secret, encoded, urllib.parse.unquote(secret), quoted, repr(secret)[1:-1])


def remember(secrets: Iterable[str]) -> None:
    """Have `scrub` remove these from every text of this process."""
    _remembered.update(_forms(set(secrets) - _remembered))


def scrub(text: str, known: Iterable[str] = ()) -> str:
    """Return the text without credentials. `known` ones go wherever they stand, as a log can quote one with no key."""
    spans = list(_spans(text))
    for form in (*_remembered, *_forms(known)):
        if form in text:
            spans += (match.span() for match in re.finditer(re.escape(form), text))
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [text[position:start], REMOVED]
        position = max(position, end)
    return "".join([*parts, text[position:]])
