"""The errors that the collection's own code raises on purpose."""

from __future__ import annotations

import os
import traceback

from ._system.secrets import scrub


class Refusal(Exception):
    """An error that says what was found, what was expected and what the operator should do. It holds no credential.

    `expected` is empty where it would only say the opposite of `found`.
    """

    def __init__(self, found: str, expected: str, remedy: str) -> None:
        found, expected, remedy = scrub(found), scrub(expected), scrub(remedy)
        super().__init__(found, expected, remedy)
        self.found = found
        self.expected = expected
        self.remedy = remedy

    def __str__(self) -> str:
        sentences = (self.found, f"Expected {self.expected}" if self.expected else "", self.remedy)
        return " ".join(f"{sentence.rstrip('.')}." for sentence in sentences if sentence)


class Hung(Refusal):
    """Something on the node does not return. That says nothing about the stack."""


def described(error: Exception) -> str:
    """Return an unforeseen error's type, place and message."""
    where = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {os.path.basename(where.filename)}:{where.lineno}: {error}"
