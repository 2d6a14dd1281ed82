"""Fills the marked blocks of docs/compatibility.md from the catalogue.

Run it as a module to rewrite the page, and the copy of the catalogue's PCI ids.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import catalogue as ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox import catalogue as rdma
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia import catalogue as nvidia

from tests.unit import shipped_models
from tests.unit.amd_catalogue import load
from tests.unit.observations import settings

PAGE = Path(__file__).parents[2] / "docs/compatibility.md"
COMMAND = "PYTHONPATH=collections .venv/bin/python -m tests.unit.compatibility_page"
_BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_STACKS = {"mlnx_ofed": "MLNX_OFED", "doca": "DOCA-OFED"}


def _table(header: str, rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {header} |", "|---" * (header.count("|") + 1) + "|", *(f"| {' | '.join(row)} |" for row in rows)]
    return "\n".join(lines)


def _grouped(rows: Iterable[Sequence[str]], separator: str = ", ") -> list[tuple[str, ...]]:
    """Join rows that differ only in their last cell."""
    groups: dict[tuple[str, ...], dict[str, None]] = {}
    for *key, value in rows:
        groups.setdefault(tuple(key), {})[value] = None
    return [(*key, separator.join(values)) for key, values in groups.items()]


def _spans(*spans: str) -> str:
    def words(span: str) -> str:
        low, dots, high = span.partition("..")
        if high and low.startswith((f"{high}.", f"{high}-")):
            return f"{high} from {low}"
        if high:
            return f"{low} to {high}" if low else f"up to {high}"
        return f"from {low}" if dots else low

    return ", ".join(words(span) for span in spans if span != "0..") or "any"


def _conditions(spans: dict[str, tuple[str, ...]]) -> str:
    return " and ".join(name + _spans(*values) for name, values in spans.items() if values) or "any"


def _systems(names: Iterable[str]) -> str:
    return "; ".join(" ".join(row) for row in _grouped(name.split() for name in names))


def _doubt(text: str, unconfirmed: object) -> str:
    return f"{text} (yellow)" if unconfirmed else text


def _amd_releases() -> str:
    amd = load()
    series: dict[str, list] = {}
    for row in amd.releases:
        series.setdefault(row.version.rpartition(".")[0], []).append(row)
    rows = [
        (
            ", ".join(_doubt(row.version, row.unconfirmed) for row in own),
            "The same" if all(row.driver == row.version for row in own) else ", ".join(row.driver for row in own),
            ", ".join(dict.fromkeys(amd.repository(row.repository).packaging for row in own)),
        )
        for own in series.values()
    ]
    merged = _grouped((driver, packaging, releases) for releases, driver, packaging in rows)
    return _table("ROCm | Driver | Packaging", ((releases, *rest) for *rest, releases in merged))


def _amd_green(*, deb: bool) -> str:
    greens = [rule for rule in load().support if rule.colour == "green"]
    rows = _grouped(
        (
            (_spans(*rule.releases), ", ".join(rule.models), f"{os} ({_spans(*rule.kernels)})")
            for rule in greens
            for os in rule.os
            if os.startswith(("ubuntu", "debian")) == deb
        ),
        "; ",
    )
    return _table("ROCm | Models | Systems (kernels)", rows)


def _amd_exceptions() -> str:
    amd = load()
    rows = _grouped(
        (
            (
                rule.colour,
                _conditions({"": rule.os + rule.models, "kernel ": rule.kernels}),
                _conditions({"ROCm ": rule.releases, "driver ": rule.drivers}),
            )
            for rule in amd.support
            if rule.colour != "green"
        ),
        ", or ",
    )
    systems = f"The known systems are {_systems(row.os for row in amd.platforms)}."
    return f"{_table('Colour | On | With', rows)}\n\n{systems}"


def _nvidia() -> str:
    tables = nvidia.load(settings())
    branches = (
        (row.branch, row.version, row.ended or row.ends or f"replaced by {row.replaced_by}") for row in tables.branches
    )
    models = _grouped((row.modules, _spans(row.branches), row.name) for row in tables.models if row.modules)
    systems = _grouped(
        (
            (
                _spans(*(names.branches for names in tables.packages if names.packaging == row.packaging)),
                _doubt(", ".join(row.os), row.unconfirmed),
            )
            for row in tables.platforms
        ),
        "; ",
    )
    return "\n\n".join(
        (
            _table("Branch | Version | Support ends", branches),
            _table("Kernel modules | Branches | Models", models),
            _table("Branches | Systems", systems),
        )
    )


def _ascend() -> str:
    tables = ascend.load(settings())
    releases = ((row.version, ", ".join(row.drivers), row.runtime, row.toolbox) for row in tables.releases)
    systems = _grouped(
        (chip, ", ".join(row.architectures), row.os)
        for chip in ascend.confirmed(tables.models)
        for row in tables.platforms
        if chip in row.chips
    )
    return "\n\n".join(
        (
            _table("CANN | Drivers, the default first | Runtime | Toolbox", releases),
            _table("Chip | Architectures | Systems", systems),
        )
    )


def _rdma() -> str:
    tables = rdma.load(settings())
    systems = _grouped(
        (
            (
                _STACKS[row.stack],
                _spans(*row.releases),
                _systems(row.os) + (" (unconfirmed)" if row.unconfirmed else ""),
            )
            for row in tables.platforms
        ),
        "; ",
    )
    refused = (
        (f"{_STACKS[row.stack]} {_spans(*row.releases)}", _spans(*row.kernels), row.reason)
        for row in tables.kernels
        if not row.builds
    )
    return "\n\n".join((_table("Stack | Releases | Systems", systems), _table("Refused | On kernels | Why", refused)))


def blocks() -> dict[str, str]:
    """Return the text of each marked block, by its name."""
    return {
        "amd-releases": _amd_releases(),
        "amd-deb": _amd_green(deb=True),
        "amd-rpm": _amd_green(deb=False),
        "amd-exceptions": _amd_exceptions(),
        "nvidia": _nvidia(),
        "ascend": _ascend(),
        "rdma": _rdma(),
    }


def filled(page: str) -> str:
    """Return the page with its blocks as the catalogue has them."""
    unused = blocks()
    page = _BLOCK.sub(lambda found: f"{found[1]}\n{unused.pop(found[2])}\n\n{found[3]}", page)
    assert not unused, f"{PAGE.name} has no block for {', '.join(unused)}"
    return page


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text()))
    shipped_models.FILE.write_text(shipped_models.text())
