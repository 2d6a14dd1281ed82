"""A bundle's contents, for the terminal and as plain files for other mirror tools."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from ....module_utils._system.secrets import scrub
from ..._core.text import counted, size
from .contents import Contents, Item


def table(contents: Contents, in_the_base: Collection[str]) -> str:
    """Return a line with the size of each repository, image, installer and chart. What two share counts once."""
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in contents.items.values():
        if item.path not in in_the_base:
            groups[item.group].append(item)
    every = [item for items in groups.values() for item in items]
    rows = [*sorted(groups.items()), ("in all", every)]
    lines = [
        f"{size(sum(each.size for each in items)):>10} {counted(len(items), 'file'):>12}  {name}"
        for name, items in rows
    ]
    if left_out := [item for item in contents.items.values() if item.path in in_the_base]:
        lines.append(
            f"Left to bundle_base: {counted(len(left_out), 'file')}, {size(sum(each.size for each in left_out))}"
        )
    return "\n".join([*lines, *(f"note: {note}" for note in contents.notes)])


def files(contents: Contents) -> dict[str, str]:
    """Return the text of each list, by its name."""
    items = sorted(contents.items.values(), key=lambda item: item.path)
    lists = {
        "urls.txt": sorted({item.url for item in items if item.url}),
        "images.txt": sorted(contents.images),
        "charts.txt": [f"{chart.name} {chart.version} {chart.source}" for chart in contents.charts],
        "contents.txt": [f"{item.size} {item.path}" for item in items],
    }
    return {name: "".join(f"{scrub(line)}\n" for line in lines) for name, lines in lists.items()}
