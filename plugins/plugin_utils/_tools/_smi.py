"""What amd-smi and rocm-smi have in common."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from .._core.model import Fault
from ._report import UNREADABLE, gap

_PYTHON_ERROR = re.compile(r"^Traceback \(most recent|^[\w.]*(Error|Exception): ")


def errors(text_lines: Sequence[str], *, of_gpu: re.Pattern[str], of_call: re.Pattern[str]) -> tuple[Fault, ...]:
    """Return the errors that the tool printed, even beside values. It may exit 0 all the same.

    `of_gpu` matches those about a GPU or its driver. `of_call` matches those that say nothing of either, such as a
    bad option or a missing library, and outranks it. They leave the output unreadable, as a crash does.
    """
    faults = []
    for line in dict.fromkeys(text_lines):
        if of_gpu.search(line) and not of_call.search(line):
            faults.append(Fault("driver", line))
        elif of_call.search(line) or _PYTHON_ERROR.search(line):
            faults.append(Fault(UNREADABLE, f"the tool did not do its work: {line}"))
    return tuple(faults)


def unread_links(links: Mapping[str, Mapping[str, str]]) -> Iterator[Fault]:
    """Yield a gap for each GPU with links whose query failed. Both tools put a placeholder into their table there."""
    for device, row in links.items():
        if peers := [peer for peer, kind in row.items() if kind in ("N/A", "UNKNOWN", "XXXX")]:
            yield gap(f"no link type for {', '.join(peers)}", "XGMI or PCIE", device)
