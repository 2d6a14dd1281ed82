"""One HTML file with no script and no request, so that it opens from a mail, a ticket or a CI's artefacts.

The layout is in `templates/`. Everything that is put into a template is escaped, except for the style sheet.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TextIO

import jinja2
from markupsafe import Markup

from .._core.text import counted, some
from . import heat, plots, text
from .digest import WORST_FIRST, Digest, Problem, measured, place, sentence, worst
from .model import Report, Result, Status, Subject

_TEMPLATES = Path(__file__).with_name("templates")
_MOST_FINDINGS = 500  # of one problem
_BREAK_BETWEEN_TAGS = re.compile(r"(?<=[>}])\n\s*(?=[<{])")


def dump(digest: Digest, out: TextIO) -> None:
    """Write the page about a report."""
    report = digest.report
    problems = digest.problems()
    subjects = sorted(report.subjects, key=lambda subject: text.natural(subject.host))
    pieces = (
        _environment()
        .get_template("page.html.j2")
        .generate(
            report=report,
            digest=digest,
            facts={"created": report.created, **report.parameters, "results": f"{len(report.results):,}"},
            problems=problems,
            targets=_targets(problems),
            plots=plots.distributions(report.results),
            heat_maps=enumerate(heat.maps(report.links)),
            subjects=subjects,
            hardware=_hardware(subjects),
            described=[each for each in subjects if each.devices and not digest.statuses[each.host].good][
                :_MOST_FINDINGS
            ],
        )
    )
    out.write("<!doctype html>\n")
    out.writelines(pieces)
    out.write("\n")


def render_summary(report: Report, files: Sequence[str]) -> str:
    """Return the page about a report's only node."""
    digest, (subject,) = Digest(report), report.subjects
    problems = digest.problems()
    cells = digest.cells[subject.host]
    page = (
        _environment()
        .get_template("summary.html.j2")
        .render(
            report=report,
            digest=digest,
            subject=subject,
            findings=[
                result for each in problems if not each.status.good for alike in each.findings for result in alike
            ],
            warnings=[alike for each in problems if each.status.good for alike in each.findings],
            passed=[check for check, results in cells.items() if all(each.status is Status.PASS for each in results)],
            files=files,
        )
    )
    return f"<!doctype html>\n{page}\n"


def _template_source(name: str) -> str:
    """Return a template without the line breaks and indentation between its tags, which would show as spaces."""
    return _BREAK_BETWEEN_TAGS.sub("", (_TEMPLATES / name).read_text(encoding="utf-8"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_template_source),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: round(value, 1) if isinstance(value, float) else value,  # coordinates
    )
    environment.globals.update(Status=Status, WORST_FIRST=WORST_FIRST, MOST_FINDINGS=_MOST_FINDINGS)
    environment.globals.update(style_sheet=Markup((_TEMPLATES / "page.css").read_text(encoding="utf-8")))
    environment.filters.update(
        device_tables=_device_tables,
        sentence=sentence,
        counted=counted,
        number=text.number,
        shortened=text.shortened,
        some=some,
        thousands="{:,}".format,
        measured=measured,
        place=place,
        worst=worst,
        cell_tip=_cell_tip,
        stack=_stack,
    )
    return environment


def _targets(problems: Sequence[Problem]) -> dict[tuple[str, str], tuple[Problem, int]]:
    """Return where each cell of the grid leads, by host and check: the problem, and the node's first finding in it."""
    targets: dict[tuple[str, str], tuple[Problem, int]] = {}
    for problem in problems:
        for index, alike in enumerate(problem.findings):
            for result in alike:
                targets.setdefault((result.host, result.check), (problem, index))
    return targets


def _cell_tip(results: Sequence[Result], status: Status) -> str:
    """Return the tool tip of a cell with this status: the range of good values, or what its first results say."""
    values = [result.value for result in results if result.value is not None]
    if status is Status.PASS and len(values) > 1:
        return f"{text.number(min(values))} to {text.number(max(values), results[0].unit)}"
    lines = [f"{result.device} {sentence(result)}".strip() for result in results if result.status is status]
    return "\n".join(text.shortened(line, 160) for line in lines[:4])


def _device_tables(subjects: Sequence[Subject]) -> list[tuple[list[str], list[list[str]]]]:
    """Return the headings and the rows of the accelerators' table, and of the adapters'. The host comes first."""
    tables = []
    for adapters in (False, True):
        rows = [
            {"host": each.host, **row} for each in subjects for row in each.devices if ("device" in row) == adapters
        ]
        if names := list(dict.fromkeys(name for row in rows for name in row)):
            headings = [name[0].upper() + name[1:] for name in names]
            tables.append((headings, [[row.get(name, "") for name in names] for row in rows]))
    return tables


def _stack(subject: Subject) -> str:
    return ", ".join(f"{name} {version}" for name, version in subject.stack.items())


def _hardware(subjects: Sequence[Subject]) -> list[tuple[tuple[str, str], list[str]]]:
    """Return each combination of hardware and stack with its hosts, the commonest first."""
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    for subject in subjects:
        alike[subject.hardware or "unknown", _stack(subject)].append(subject.host)
    return sorted(alike.items(), key=lambda item: -len(item[1]))
