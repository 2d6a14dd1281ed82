"""The checks of an AMD GPU's links: PCIe to the host, and xGMI to its peers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..._core.model import Fault
from ..._tools._report import Advisory
from .state import AmdGpu

_BOARD = 8
_DOWN = "the link is down or the GPU does not answer; power-cycle the node"


def _current_link(gpu: AmdGpu) -> tuple[float, int]:
    """Return the lowest speed and width among the GPU's link and, on a card with a switch, that of its slot."""
    hops = [hop for hop in (gpu.state["link"], gpu.state["slot_link"]) if hop and any(hop.values())]
    return min(hop["current_link_speed"] or 0 for hop in hops), min(hop["current_link_width"] or 0 for hop in hops)


def _full_link(gpu: AmdGpu) -> tuple[float, int]:
    """Return the speed and the width that the catalogue gives the GPU's link, or else those that it announces."""
    link = gpu.state["link"]
    speed, width = (gpu.expected.link_speed, gpu.expected.link_width) if gpu.expected else (0, 0)
    return speed or link["max_link_speed"] or 0, width or link["max_link_width"] or 0


def pcie(gpu: AmdGpu) -> Iterator[Fault]:
    """Judge the speed and the width of a GPU's PCIe link.

    AMD's acceptance guide wants full speed from an idle Instinct. Other AMD GPUs slow their links at idle.
    """
    link = gpu.state.get("link")
    if any("_link_" in name for name in gpu.state.get("unreadable", ())):
        yield Fault("pcie", _DOWN, gpu.address)
        return
    if gpu.is_virtual or not link or not any(link.values()):
        yield Advisory("pcie", "the link state is not visible, as is usual in a guest", gpu.address)
        return
    speed, width = _current_link(gpu)
    full_speed, full_width = _full_link(gpu)
    found = f"the link runs at {speed:g} GT/s x{width}, expected {full_speed:g} GT/s x{full_width}"
    if not speed or not width:
        yield Fault("pcie", _DOWN, gpu.address)
    elif width >= full_width and speed >= full_speed:
        return
    elif width >= full_width and speed == gpu.state["port_max_speed"]:
        yield Advisory("pcie", f"{found}; the slot can go no faster", gpu.address)
    elif not gpu.is_documented and (link["current_link_width"] or 0) >= full_width:
        yield Advisory("pcie", f"{found}; this model may slow its link at idle", gpu.address)
    else:
        yield Fault("pcie", f"{found}; reseat the GPU and check the slot's BIOS settings", gpu.address)


def xgmi(gpus: list[AmdGpu]) -> Iterator[Fault]:
    """Judge the hives that the GPUs of each model form, and the links within each hive."""
    for model in dict.fromkeys(gpu.model for gpu in gpus):
        alike = [gpu for gpu in gpus if gpu.model == model and gpu.nodes]
        hives: dict[str, list[AmdGpu]] = defaultdict(list)
        for gpu in alike:
            hives[gpu.hive or gpu.address].append(gpu)
        faults = [*_hive_shapes(model, list(hives.values())), *(f for hive in hives.values() for f in _mesh(hive))]
        if any(gpu.is_virtual for gpu in alike):  # The host decides which links a virtual function sees.
            yield from (Advisory(fault.check, fault.message, fault.device) for fault in faults)
        else:
            yield from faults


def _hive_shapes(model: str, hives: list[list[AmdGpu]]) -> Iterator[Fault]:
    """Judge how one model's GPUs are divided into hives, by the topology that the catalogue gives it."""
    if len(hives) < 2:
        return
    largest = max(hives, key=len)
    sizes = sorted(map(len, hives), reverse=True)
    found = f"the {model} GPUs form xGMI hives of {'+'.join(map(str, sizes))}"
    topology, row = largest[0].topology, largest[0].expected
    if not topology and len(largest) == 1:
        finding = Fault if row and row.on_baseboard and len(hives) >= _BOARD else Advisory
        remedy = "power-cycle the node, or, if they are cards, give the model `topology: card` in accel_catalogue"
        yield finding("xgmi", f"the {model} GPUs are in no xGMI hive; {remedy}")
    elif topology in ("", "card"):  # cards work alone, or bridged in twos and fours
        yield from _bridged_cards(hives, found)
    elif topology != "mesh" and sizes[0] == sizes[-1] > 1:
        yield Advisory("xgmi", f"{found}; check that the board is built that way")
    elif len(largest) > 1:
        for gpu in (gpu for hive in hives if hive is not largest for gpu in hive):
            yield Fault("xgmi", f"{found}, expected one hive; power-cycle the node", gpu.address)
    elif len(hives) >= _BOARD:
        yield Fault("xgmi", f"the {model} GPUs are in no xGMI hive, expected one; power-cycle the node")
    else:
        yield Advisory("xgmi", f"the {model} GPUs are in no xGMI hive, as in a guest with part of a board")


def _bridged_cards(hives: list[list[AmdGpu]], found: str) -> Iterator[Fault]:
    """Fault a hive of cards with an odd size above one, and warn of hives whose sizes differ."""
    if any(len(hive) > 1 and len(hive) % 2 for hive in hives):
        alone = [hive[0].address for hive in hives if len(hive) == 1]
        yield Fault(
            "xgmi", f"{found}, expected twos or fours; reseat the bridge", alone[0] if len(alone) == 1 else None
        )
    elif len(set(map(len, hives))) > 1:
        yield Advisory("xgmi", f"{found}; check that no bridge is loose")


def _mesh(hive: list[AmdGpu]) -> Iterator[Fault]:
    """Fault the GPUs of a hive that lack the most links. KFD lists one between every two members.

    The driver makes that list when it starts the GPUs, and never drops a link that goes down later.
    """
    reached = {gpu.address: {peer for node in gpu.nodes for peer in node["xgmi_peers"]} for gpu in hive}

    def reaches(source: AmdGpu, target: AmdGpu) -> bool:
        return any(node["node"] in reached[source.address] for node in target.nodes)

    lacking = {
        gpu.address: [
            peer.address for peer in hive if peer is not gpu and not (reaches(gpu, peer) and reaches(peer, gpu))
        ]
        for gpu in hive
    }
    worst = max(map(len, lacking.values()))
    for address, peers in lacking.items():
        if peers and len(peers) == worst:
            yield Fault(
                "xgmi",
                f"no link to {', '.join(peers)}, expected one to each GPU of its hive; power-cycle the node",
                address,
            )
