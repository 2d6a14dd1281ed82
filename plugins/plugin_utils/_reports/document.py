"""The JSON report. Later releases may add keys to a format, and change or drop none."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from ...module_utils._errors import Refusal
from .digest import WORST_FIRST, Digest
from .model import Link, Record, Report, Result, Status, Subject

FORMAT = 1
_ONLY_IF_SET = {"limit_name", "identity", "server", "server_serial", "devices"}

_encode = json.JSONEncoder(allow_nan=False, default=lambda status: status.value).encode


def _fields(record: Subject | Result) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if value or name not in _ONLY_IF_SET}


def _rows(rows: Iterable[Mapping[str, object]]) -> str:
    """Return a JSON array with one record on a line, for grep and diff."""
    lines = ",\n".join(f"    {_encode(row)}" for row in rows)
    return f"[\n{lines}\n  ]" if lines else "[]"


def dumps(report: Report) -> str:
    digest = Digest(report)
    head = {
        "format": FORMAT,
        "kind": report.kind,
        "created": report.created,
        "parameters": report.parameters,
        **({"methods": report.methods} if report.methods else {}),
        "status": digest.status,
        "nodes": {status.value: digest.counts[status] for status in WORST_FIRST},
    }
    parts = {key: _encode(value) for key, value in head.items()} | {
        "subjects": _rows(_fields(subject) | {"status": digest.statuses[subject.host]} for subject in report.subjects),
        "results": _rows(map(_fields, report.results)),
        "links": _rows(map(vars, report.links)),
    }
    return "{\n" + ",\n".join(f'  "{key}": {value}' for key, value in parts.items()) + "\n}\n"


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
