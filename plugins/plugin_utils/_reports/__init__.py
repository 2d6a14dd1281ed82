"""One model of findings, and its renderings."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ...module_utils._errors import Refusal
from . import console, document, junit, page, sheet, text
from .model import Report

FORMATS: dict[str, tuple[str, Callable[[Report], str]]] = {
    "json": ("json", document.dumps),
    "junit": ("xml", junit.render),
    "html": ("html", page.render),
    "csv": ("csv", sheet.render),
}


def publish(report: Report, directory: Path, formats: Sequence[str] = ("json", "junit", "html")) -> list[Path]:
    """Write KIND.json and its like into the directory, in place of any that are there."""
    if unknown := [name for name in formats if name not in FORMATS]:
        raise Refusal(f"The report format is {unknown[0]!r}", f"one of {', '.join(FORMATS)}", "Correct it")
    report = text.tidied(report)
    renderings = [FORMATS[name] for name in dict.fromkeys(formats)]
    return [write(directory / f"{report.kind}.{suffix}", render(report)) for suffix, render in renderings]


def terminal(report: Report) -> str:
    """Return the summary to print."""
    return console.render(text.tidied(report))


def summary(report: Report, files: Sequence[str]) -> str:
    """Return the page about the one node of a report, with links to these files in its directory `logs`."""
    return page.render_summary(text.tidied(report), files)


def write(path: Path, content: str) -> Path:
    """Write a file and return its path. A reader sees the old file or the new one, never half of one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        found = f"{path} cannot be written ({error.strerror})"
        raise Refusal(found, "a writable directory on the controller", "Choose another report directory") from error
    return path
