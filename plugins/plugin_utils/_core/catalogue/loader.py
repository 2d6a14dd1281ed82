"""Finding and reading the shipped catalogues, and laying the inventory's rows over them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import yaml

from ....module_utils._errors import Refusal
from . import fields, references
from .rows import ModelRow, Row, Tables

VARIABLE = "accel_catalogue"
_SOURCE = Path(__file__).parents[2]

Schema = Mapping[str, tuple[type[Row], str]]  # a table's row class, and the field by which a row amends an earlier one

_shipped: dict[str, Tables] = {}


def tables(name: str, schema: Schema, extra_rows: Mapping[str, object]) -> Tables:
    """Return the rows of a shipped catalogue, amended by those of accel_catalogue.NAME, which come last."""
    if name not in _shipped:
        document = yaml.load(_files()[name].read_text("utf-8"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        _shipped[name] = _overlaid({}, schema, document, f"{name}.yml", from_inventory=False)
    return amended(name, schema, _shipped[name], extra_rows)


def amended(name: str, schema: Schema, base: Tables, extra_rows: Mapping[str, object]) -> Tables:
    """Return `base` with the rows of accel_catalogue.NAME, or itself without any. Refuse a key that is no catalogue."""
    if name not in fields.mapping(extra_rows, VARIABLE, sorted(_files())):
        return base
    return _overlaid(base, schema, extra_rows[name], f"{VARIABLE}.{name}", from_inventory=True)


@cache
def _files() -> dict[str, Path]:
    """Find the shipped catalogues. Each is known by its file's name, and a catalogue.yml by its package's."""
    return {path.parent.name if path.stem == "catalogue" else path.stem: path for path in _SOURCE.rglob("*.yml")}


def _overlaid(base: Tables, schema: Schema, value: object, where: str, *, from_inventory: bool) -> Tables:
    """Add a document's rows to `base`. One with an earlier row's identity replaces it, and inherits its fields."""
    document = fields.mapping(value, where, [*schema, "sources"])
    sources = _sources(document.get("sources", {}), f"{where}.sources")
    result, given = {}, {}
    for table, (kind, identity) in schema.items():
        rows: list[Row] = list(base.get(table, ()))
        for index, item in enumerate(_list(document.get(table, []), f"{where}.{table}")):
            place = f"{where}.{table}[{index}]"
            defaults = _inherited(rows, identity, item)
            if from_inventory:
                defaults["source"] = place
            row = fields.parse(kind, item, place, defaults)
            if row.source in sources:
                row = replace(row, source=sources[row.source].source, date=row.date or sources[row.source].date)
            rows = _with_model(rows, row) if isinstance(row, ModelRow) else _with_row(rows, row, identity)
            given[place] = row
        result[table] = tuple(rows)
    if from_inventory:
        for place, row in given.items():
            references.check(row, place, row.checks(base, result))
    return result


def _with_row(rows: Iterable[Row], row: Row, identity: str) -> list[Row]:
    """Return the rows with this one last, and without the one that it amends."""
    return [*(other for other in rows if not identity or getattr(other, identity) != getattr(row, identity)), row]


def _with_model(rows: Iterable[Row], model: ModelRow) -> list[Row]:
    """Return the rows with this model last. It keeps the ids that it had, and takes its `pci_ids` from the others."""
    others: list[Row] = []
    for row in rows:
        assert isinstance(row, ModelRow)
        kept = tuple(each for each in row.pci_ids if each not in model.pci_ids)
        if row.name == model.name:
            virtual = tuple(dict.fromkeys(row.virtual_ids + model.virtual_ids))
            model = replace(model, pci_ids=kept + model.pci_ids, virtual_ids=virtual)
        else:
            others.append(row if kept == row.pci_ids else replace(row, pci_ids=kept))
    return [*others, model]


def _inherited(rows: Iterable[Row], identity: str, item: object) -> dict[str, object]:
    """Return the fields of the row that an item amends, without its date. There are none for a new row."""
    name = item.get(identity) if identity and isinstance(item, Mapping) else None
    earlier = next((row for row in rows if name and getattr(row, identity) == name), None)
    return {**asdict(earlier), "date": ""} if earlier else {}


def _sources(value: object, where: str) -> dict[str, Row]:
    if not isinstance(value, Mapping):
        raise Refusal(f"{where} is {value!r}", "a mapping of short names to a source and a date", fields.SEE_MANUAL)
    return {name: fields.parse(Row, item, f"{where}.{name}", {}) for name, item in value.items()}


def _list(value: object, where: str) -> Iterable[object]:
    if not isinstance(value, list | tuple):
        raise Refusal(f"{where} is {value!r}", "a list of rows", fields.SEE_MANUAL)
    return value
