"""The one error that the collection's own code raises on purpose."""

from __future__ import annotations


class Refusal(Exception):
    """Says what was found, what was expected and what the operator should do."""

    def __init__(self, found: str, expected: str, remedy: str) -> None:
        super().__init__(found, expected, remedy)
        self.found = found
        self.expected = expected
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.found.rstrip('.')}. Expected {self.expected.rstrip('.')}. {self.remedy.rstrip('.')}."
