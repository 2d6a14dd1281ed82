"""Naming the device of each finding as its vendor knows it, also if it has left the bus or no longer answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ....module_utils._observation import Observation
from ....module_utils._state.journal import Device
from ..._components import lost_devices
from ..._reports.model import Result, Status

Part = dict[str, str]
_ORDER = ("device", "address", "model", "serial number", "UUID", "GUID", "slot", "module", "part number", "firmware")
_LOST = {"state": "missing"}


def _ordered(facts: Mapping[str, str]) -> Part:
    return {name: facts[name] for name in (*_ORDER, *facts) if name in facts}


def _part(device: Device) -> Part:
    return _ordered({"address": device["address"], **device.get("facts", {}), **device["ids"]})


def of_node(observed: Observation, adapters: Mapping[str, Part]) -> tuple[Part, ...]:
    """Describe a node's accelerators, then those that it has lost, and then these adapters."""
    present, lost = lost_devices.present_and_lost(observed)
    return (
        *map(_part, present),
        *(_part(device) | _LOST for device in lost),
        *(_ordered({"device": name, **facts}) for name, facts in adapters.items()),
    )


def missing(host: str, parts: Iterable[Part], server: str) -> list[Result]:
    """Return a result for each device that has left the bus."""
    summary, step = "it has left the PCI bus since the node was last verified", "Reseat or replace the device"
    return [
        Result(host, "missing", Status.FAIL, summary, part.get("address", ""), step, identity=_spelt(part, server))
        for part in parts
        if _LOST.items() <= part.items()
    ]


def _spelt(part: Part, server: str) -> str:
    """Spell out what a finding does not say by itself. An adapter's findings have its name, and not its address."""
    shown = ("device", "state", "model") if "device" in part else ("address", "state", "model")
    facts = [f"{name} {text}" for name, text in part.items() if name not in shown and text]
    return ", ".join(filter(None, [part.get("model"), *facts, f"in the server {server}" if server else ""]))


def named(results: Iterable[Result], parts: Sequence[Part], server: str) -> list[Result]:
    """Give each result that is not a pass the identity of its device, or else the serial number of its server."""
    by_name = {part.get("device") or part["address"]: part for part in parts if "state" not in part}
    by_name = {part["address"]: part for part in parts if "device" in part} | by_name

    def identity(result: Result) -> str:
        names = (result.device, result.device.partition("/")[0], result.device.rpartition(":")[0])
        if part := next((by_name[name] for name in names if name in by_name), None):
            return _spelt(part, server)
        return f"the server {server}" if server and not result.status.good else ""

    return [each if each.status is Status.PASS else replace(each, identity=identity(each)) for each in results]
