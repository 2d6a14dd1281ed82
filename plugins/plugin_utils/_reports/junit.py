"""JUnit XML: a suite for each node and a case for each check, so that a CI's history follows them."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .digest import Digest, sentence, worst
from .model import Report, Result, Status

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


def _count(element: Element) -> None:
    """Set an element's totals of tests, failures and errors."""
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))


def render(report: Report) -> str:
    root = Element("testsuites", name=report.kind)
    for host, cells in Digest(report).cells.items():
        suite = SubElement(root, "testsuite", name=host, timestamp=report.created[:19], time="0", skipped="0")
        for check, results in cells.items():
            _case(suite, host, check, results)
        _count(suite)
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
