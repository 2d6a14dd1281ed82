"""Reads the shipped vendor files and lays the inventory's rows over them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

import yaml

from ....module_utils._errors import Refusal
from .. import versions
from . import fields, references
from .rows import Archive, Catalogue, Image, Model, Pairing, Release, Row, Rule, Target, Vendor

VARIABLE = "accel_catalogue"
_SOURCE = Path(__file__).parents[2]

Schema = Mapping[str, tuple[type[Row], str]]  # a table's row class, and the field by which a row amends an earlier one
Tables = dict[str, tuple[Any, ...]]

_TABLES: Schema = {
    "models": (Model, "name"),
    "releases": (Release, "version"),
    "repositories": (Archive, "name"),
    "platforms": (Target, "os"),
    "pairings": (Pairing, "driver"),
    "support": (Rule, ""),
    "images": (Image, "name"),
}


def load(extra_rows: Mapping[str, Any] | None = None) -> Catalogue:
    """AMD's tables. The other files have tables of their own; see `tables`."""
    shipped = _shipped()
    if extra_rows is None or "amd" not in fields.mapping(extra_rows, VARIABLE, sorted(_files())):
        return shipped
    vendor = _extend(shipped.vendors["amd"], extra_rows["amd"], f"{VARIABLE}.amd", from_inventory=True)
    return Catalogue(MappingProxyType({"amd": vendor}))


_shipped_tables: dict[str, Tables] = {}


def tables(name: str, schema: Schema, extra_rows: Mapping[str, Any]) -> Tables:
    """The rows of NAME.yml, amended by those of accel_catalogue.NAME, which come last."""
    if name not in _shipped_tables:
        _shipped_tables[name] = _amended({}, schema, _document(name), f"{name}.yml", from_inventory=False)
    if name not in extra_rows:
        return _shipped_tables[name]
    return _amended(_shipped_tables[name], schema, extra_rows[name], f"{VARIABLE}.{name}", from_inventory=True)


@cache
def _files() -> dict[str, Path]:
    """Find the shipped catalogues. Each is known by its file's name, and a catalogue.yml by its package's."""
    return {path.parent.name if path.stem == "catalogue" else path.stem: path for path in _SOURCE.rglob("*.yml")}


def _document(name: str) -> object:
    return yaml.load(_files()[name].read_text("utf-8"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@cache
def _shipped() -> Catalogue:
    return Catalogue(MappingProxyType({"amd": _extend(Vendor(), _document("amd"), "amd.yml", from_inventory=False)}))


def _amended(base: Tables, schema: Schema, value: object, where: str, *, from_inventory: bool) -> Tables:
    document = fields.mapping(value, where, [*schema, "sources"])
    sources = _sources(document.get("sources", {}), f"{where}.sources")
    result, given = {}, []
    for table, (kind, identity) in schema.items():
        rows: list[Row] = list(base.get(table, ()))
        for index, item in enumerate(_list(document.get(table, []), f"{where}.{table}")):
            place = f"{where}.{table}[{index}]"
            name = item.get(identity) if identity and isinstance(item, Mapping) else None
            earlier = next((row for row in rows if name and getattr(row, identity) == name), None)
            defaults = {**asdict(earlier), "date": ""} if earlier else {}
            if from_inventory:
                defaults["source"] = place
            row = fields.parse(kind, item, place, defaults)
            if row.source in sources:
                row = replace(row, source=sources[row.source].source, date=row.date or sources[row.source].date)
            rows = [other for other in rows if not identity or getattr(other, identity) != getattr(row, identity)]
            rows.append(row)
            given.append((table, place, row))
        result[table] = tuple(rows)
    if from_inventory:
        references.check(where.removeprefix(f"{VARIABLE}."), given, base, result)
    return result


def _extend(base: Vendor, value: object, where: str, *, from_inventory: bool) -> Vendor:
    kept = {table: "overrides" if table == "support" and from_inventory else table for table in _TABLES}
    earlier = {table: getattr(base, attribute) for table, attribute in kept.items()}
    amended = _amended(earlier, _TABLES, value, where, from_inventory=from_inventory)
    amended["releases"] = _in_order(amended["releases"])
    vendor = replace(base, **{kept[table]: rows for table, rows in amended.items()})
    _check_references(vendor, where)
    return vendor


def _sources(value: object, where: str) -> dict[str, Row]:
    if not isinstance(value, Mapping):
        raise Refusal(f"{where} is {value!r}", "a mapping of short names to a source and a date", fields.SEE_MANUAL)
    return {name: fields.parse(Row, item, f"{where}.{name}", {}) for name, item in value.items()}


def _list(value: object, where: str) -> Iterable[Any]:
    if not isinstance(value, list | tuple):
        raise Refusal(f"{where} is {value!r}", "a list of rows", fields.SEE_MANUAL)
    return value


def _in_order(releases: Iterable[Release]) -> tuple[Release, ...]:
    """Oldest first. A release that names no repository is published where its predecessor is."""
    ordered = sorted(releases, key=lambda row: versions.key(row.version))
    repository = next((row.repository for row in ordered if row.repository), "")
    result = []
    for row in ordered:
        repository = row.repository or repository
        result.append(replace(row, repository=repository))
    return tuple(result)


def _check_references(vendor: Vendor, where: str) -> None:
    """A misspelt name must not turn a red row into one that never matches."""
    rules = vendor.support + vendor.overrides
    names = (
        ("models", {row.name for row in vendor.models}, [name for rule in rules for name in rule.models]),
        ("platforms", {row.os for row in vendor.platforms}, [name for rule in rules for name in rule.os]),
        ("repositories", {row.name for row in vendor.repositories}, [row.repository for row in vendor.releases]),
    )
    for table, known, used in names:
        for name in used:
            if name not in known:
                raise Refusal(
                    f"{where} refers to {name!r}, which is not among its {table}",
                    f"one of {', '.join(sorted(known))}",
                    f"Correct the name, or add a row to {where}.{table}",
                )
