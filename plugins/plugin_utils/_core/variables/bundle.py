"""The variables of bundle.yml."""

from dataclasses import dataclass
from typing import Annotated

from . import rules

_URL = rules.text(r"https?://[^\s@]+", "an http or https URL with no password")


def _replacement(name: str, value: object) -> str:
    return _URL(name, value) if value else ""


@dataclass(frozen=True)
class Variables:
    bundle_kinds: str
    bundle_dir: str
    bundle_base: str | None
    bundle_urls: Annotated[
        dict[str, str], rules.mapping(rules.text(r"\w+:[^@\n]+", "the start of a URL"), _replacement)
    ]
