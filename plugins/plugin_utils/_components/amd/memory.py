"""The checks of an AMD GPU's memory: its error counters, and the bad pages that outlast a reboot."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.model import Fault
from ..._tools._report import Advisory
from .state import Gpu


def error_counts(gpu: Gpu) -> Iterator[Fault]:
    blocks = gpu.state.get("ecc", {})
    if not blocks and gpu.is_virtual:
        yield Advisory("ecc", "there are no error counters, as is usual in a guest", gpu.address)
    elif not blocks:
        message = "there are no error counters under ras/ in sysfs; check that ECC is on and amdgpu.ras_enable is not 0"
        yield (Fault if gpu.is_documented else Advisory)("ecc", message, gpu.address)
    for block, counts in blocks.items():
        if not counts or "ue" not in counts:
            message = f"the {block} error counter cannot be read, as during a GPU reset; read the kernel log"
            yield (Advisory if gpu.is_virtual else Fault)("ecc", message, gpu.address)
            continue
        if counts["ue"]:
            yield Fault(
                "ecc",
                f"{counts['ue']} uncorrectable errors in {block}, expected none; "
                "reboot the node, and replace the GPU if they return",
                gpu.address,
            )
        for key, kind in (("ce", "correctable"), ("de", "deferred")):
            if counts.get(key):
                yield Advisory("ecc", f"{counts[key]} {kind} errors in {block}", gpu.address)


def bad_pages(gpu: Gpu) -> Iterator[Fault]:
    """By default the driver starts a GPU that has more than its limit, and only logs a warning."""
    pages = gpu.state.get("bad_pages")
    if pages is None:
        return
    states, limit = pages["states"], pages["limit"]
    if states is None:
        yield Fault("ecc", "the list of bad memory pages cannot be read; read the kernel log", gpu.address)
        return
    total = sum(states.values())
    found = f"{total} retired memory pages"
    if limit and total > limit:
        yield Fault("ecc", f"{found}, expected at most the driver's limit of {limit}; replace the GPU", gpu.address)
    elif total and limit:
        yield Advisory("ecc", f"{found}, of {limit} that the driver allows", gpu.address)
    elif total:
        yield Advisory("ecc", f"{found}; mount debugfs, which has the driver's limit", gpu.address)
    if states["F"]:
        message = f"{states['F']} bad memory pages could not be retired; reboot, and replace the GPU if they stay"
        yield Fault("ecc", message, gpu.address)
    if states["P"]:
        yield Advisory("ecc", f"{states['P']} bad memory pages await their retirement", gpu.address)
