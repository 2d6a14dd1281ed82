"""The JSON report. Later releases may add keys to a format, and change or drop none."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, TextIO

from ...module_utils._errors import Refusal
from .digest import WORST_FIRST, Digest
from .model import Link, Record, Report, Result, Status, Subject, by_name

FORMAT = 1
_ONLY_IF_SET = {"limit_name", "identity", "server", "server_serial", "devices"}

_encode = json.JSONEncoder(allow_nan=False, default=lambda status: status.value).encode


def _fields(record: Subject | Result) -> dict[str, object]:
    return {name: value for name, value in by_name(record).items() if value or name not in _ONLY_IF_SET}


def _dump_rows(rows: Iterable[Mapping[str, object]], out: TextIO) -> None:
    """Write a JSON array with one record on a line, for grep and diff."""
    is_empty = True
    for row in rows:
        out.write(f"{'[' if is_empty else ','}\n    {_encode(row)}")
        is_empty = False
    out.write("[]" if is_empty else "\n  ]")


def dump(digest: Digest, out: TextIO) -> None:
    """Write the report as JSON."""
    report = digest.report
    head = {
        "format": FORMAT,
        "kind": report.kind,
        "created": report.created,
        "parameters": report.parameters,
        **({"methods": report.methods} if report.methods else {}),
        "status": digest.status,
        "nodes": {status.value: digest.counts[status] for status in WORST_FIRST},
    }
    tables: dict[str, Iterable[Mapping[str, object]]] = {
        "subjects": (_fields(subject) | {"status": digest.statuses[subject.host]} for subject in report.subjects),
        "results": map(_fields, report.results),
        "links": map(by_name, report.links),
    }
    out.write("{\n" + ",\n".join(f'  "{key}": {_encode(value)}' for key, value in head.items()))
    for key, rows in tables.items():
        out.write(f',\n  "{key}": ')
        _dump_rows(rows, out)
    out.write("\n}\n")


def _record(kind: type[Record], row: Mapping[str, Any]) -> Record:
    names = {field.name for field in fields(kind)} & row.keys()
    values: dict[str, Any] = {name: tuple(row[name]) if isinstance(row[name], list) else row[name] for name in names}
    if "status" in names:
        values["status"] = Status(row["status"])
    return kind(**values)


def loads(content: str) -> Report:
    """Return the report in a JSON text. Keys that a later release has added are passed over."""
    try:
        stored = json.loads(content)
        if stored["format"] != FORMAT:
            raise Refusal(f"The report has format {stored['format']!r}", f"format {FORMAT}", "Upgrade the collection")
        return Report(
            stored["kind"],
            stored["created"],
            tuple(_record(Subject, row) for row in stored["subjects"]),
            tuple(_record(Result, row) for row in stored["results"]),
            tuple(_record(Link, row) for row in stored["links"]),
            stored["parameters"],
            stored.get("methods", {}),
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        found = f"The report cannot be read ({type(error).__name__}: {error})"
        raise Refusal(found, "the JSON that burn_in.yml or audit.yml wrote", "Run the playbook again") from error
