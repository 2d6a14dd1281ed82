"""Kernel release strings, and turning a partial one into one exact release for a group of nodes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ...module_utils._errors import Refusal
from . import versions


def split(release: str) -> tuple[str, str]:
    """Return the ABI and the flavour: 6.8.0-60 and generic, or 5.14.0-570.el9 and x86_64.

    A partial version has no flavour.
    """
    abi, *flavour = re.split(r"-(?=[a-z])|\.(?=(?:x86_64|aarch64|ppc64le)(?:\+\w+)?$)", release, maxsplit=1)
    return abi, "".join(flavour)


def is_exact(text: str) -> bool:
    """Tell whether the text is a whole release, with its flavour."""
    return bool(split(text)[1])


def matches(partial: str, flavour: str, release: str) -> bool:
    """Tell whether a release has this flavour and begins with the partial version."""
    abi, found = split(release)
    return found == flavour and re.fullmatch(rf"{re.escape(partial)}([.+-].*)?", abi) is not None


def choose(
    partial: str, flavour: str, recorded: Iterable[str], running: Sequence[str], offers: Sequence[Sequence[str]]
) -> str:
    """Return what the fleet has resolved before, else what it runs, else the newest that every node can get."""

    def commonest(releases: Iterable[str]) -> list[str]:
        counts = Counter(release for release in releases if matches(partial, flavour, release))
        return sorted(counts, key=lambda release: (counts[release], versions.key(release)), reverse=True)

    obtainable = set.intersection(*({*offered, now} for offered, now in zip(offers, running, strict=True)))
    for candidates in (recorded, (release for release in running if release in obtainable), obtainable):
        if found := commonest(candidates):
            return found[0]
    others = sorted((release for release in obtainable if split(release)[1] == flavour), key=versions.key)
    raise Refusal(
        f"No {flavour} kernel {partial} has an image and headers in the repositories of every node"
        + (f" (the newest there are {', '.join(others[-4:])})" if others else ""),
        "one that all of them can install",
        "Correct kernel_version, or add the kernel to your mirror",
    )
