"""What a host's stack needs from outside the host."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields

from ...module_utils._packages.model import Source, Want
from .model import Artifact


@dataclass(frozen=True)
class Chart:
    """A Helm chart that the controller fetches and installs."""

    name: str
    version: str
    source: str  # the URL of its repository, or the path of its archive on the controller
    sha256: str  # of the archive; empty if none is known


@dataclass(frozen=True)
class Supplies:
    """All that a set-up fetches, whether or not the host has it already, in the form in which a run asks for it."""

    repositories: tuple[Source, ...] = ()  # beside those of the distribution
    packages: tuple[Want, ...] = ()  # without what they depend on
    files: tuple[Artifact, ...] = ()
    images: tuple[str, ...] = ()
    anywhere: tuple[str, ...] = ()  # those of the images that can start on any node of the cluster
    charts: tuple[Chart, ...] = ()
    unlisted: tuple[str, ...] = ()  # what is needed too and cannot be named, and why

    @classmethod
    def combined(cls, parts: Iterable[Supplies]) -> Supplies:
        """Join the supplies of several parts. What they have in common comes once."""
        every = list(parts)
        joined = {}
        for kind in fields(cls):
            items = [item for part in every for item in getattr(part, kind.name)]
            joined[kind.name] = tuple(item for index, item in enumerate(items) if item not in items[:index])
        return cls(**joined)
