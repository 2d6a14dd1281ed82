"""JUnit XML: a suite for each node and a case for each check, so that a CI's history follows them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .digest import Digest, sentence, worst
from .model import Result, Status

_ELEMENTS = {Status.FAIL: "failure", Status.UNKNOWN: "error"}


def _title(result: Result) -> str:
    return ": ".join(filter(None, (result.device, sentence(result)))) or result.status.value


def _account(result: Result) -> str:
    step = f"Next: {result.next_step}" if result.next_step else ""
    return "\n".join(
        filter(None, (f"[{result.status.value}] {_title(result)}", result.identity, step, result.evidence))
    )


def _case(suite: Element, host: str, check: str, results: Sequence[Result]) -> None:
    case = SubElement(suite, "testcase", classname=host, name=check, time="0")
    status = worst(result.status for result in results)
    accounts = "\n\n".join(_account(result) for result in results if result.status is not Status.PASS)
    if status in _ELEMENTS:
        message = "; ".join(_title(result) for result in results if result.status is status)
        SubElement(case, _ELEMENTS[status], message=message, type=status.value).text = accounts
    elif accounts:
        SubElement(case, "system-out").text = accounts


def _totals(cases: Iterable[Sequence[Result]]) -> dict[str, str]:
    """Return the attributes that count these cases, and the failures and errors among them."""
    counts = Counter(worst(result.status for result in results) for results in cases)
    return {"tests": str(counts.total()), "failures": str(counts[Status.FAIL]), "errors": str(counts[Status.UNKNOWN])}


def dump(digest: Digest, out: TextIO) -> None:
    """Write the report as JUnit XML. Only one node's suite is a tree at a time."""
    report, by_host = digest.report, digest.cells
    totals = _totals(results for cells in by_host.values() for results in cells.values())
    root = Element("testsuites", {"name": report.kind, **totals})
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    if not by_host:
        out.write(f"{tostring(root, encoding='unicode')}\n")
        return
    out.write(tostring(root, encoding="unicode", short_empty_elements=False).removesuffix("</testsuites>"))
    for host, cells in by_host.items():
        suite = Element("testsuite", name=host, timestamp=report.created[:19], time="0", skipped="0")
        suite.attrib.update(_totals(cells.values()))
        for check, results in cells.items():
            _case(suite, host, check, results)
        indent(suite, level=1)
        out.write(f"\n  {tostring(suite, encoding='unicode')}")
    out.write("\n</testsuites>\n")
