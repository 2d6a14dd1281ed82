"""One model of findings, and its renderings."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from ...module_utils._errors import Refusal
from . import console, document, junit, page, sheet, text
from .digest import Digest
from .model import Report

# Each format's suffix and writer. A writer works piece by piece, since a large fleet's file has hundreds of megabytes.
FORMATS: dict[str, tuple[str, Callable[[Digest, TextIO], None]]] = {
    "json": ("json", document.dump),
    "junit": ("xml", junit.dump),
    "html": ("html", page.dump),
    "csv": ("csv", sheet.dump),
}


def publish(report: Report, directory: Path, formats: Sequence[str] = ("json", "junit", "html")) -> list[Path]:
    """Write KIND.json and its like into the directory, in place of any that are there."""
    if unknown := [name for name in formats if name not in FORMATS]:
        raise Refusal(f"The report format is {unknown[0]!r}", f"one of {', '.join(FORMATS)}", "Correct it")
    digest = Digest(text.tidied(report))
    paths = []
    for suffix, dump in (FORMATS[name] for name in dict.fromkeys(formats)):
        paths.append(directory / f"{digest.report.kind}.{suffix}")
        with _replacing(paths[-1]) as out:
            dump(digest, out)
    return paths


def terminal(report: Report) -> str:
    """Return the summary to print."""
    return console.render(text.tidied(report))


def summary(report: Report, files: Sequence[str]) -> str:
    """Return the page about the one node of a report, with links to these files in its directory `logs`."""
    return page.render_summary(text.tidied(report), files)


def write(path: Path, content: str) -> Path:
    """Write a file and return its path. A reader sees the old file or the new one, never half of one."""
    with _replacing(path) as out:
        out.write(content)
    return path


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    """Open a hidden file, which takes the path's place if the block ends well, and is removed otherwise."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("w", encoding="utf-8", newline="") as out:
                yield out
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        found = f"{path} cannot be written ({error.strerror})"
        raise Refusal(found, "a writable directory on the controller", "Choose another report directory") from error
