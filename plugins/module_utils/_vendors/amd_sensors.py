"""What burn-in watches of AMD's GPUs, all of it in sysfs. A sensor's name is a PCI address."""

from __future__ import annotations

from pathlib import Path

from .._burn_in.vendor_sensors import Reading, Sensors
from .._hardware import pci
from .._system.commands import read_value
from . import amd


def _hwmon(address: str) -> Reading:
    """Read the junction sensor where there is one. The others have limits of their own, and run cooler."""
    sensors = {
        read_value(str(path).replace("_input", "_label")): str(path)
        for path in sorted(pci.function_at(address).glob("hwmon/hwmon*/temp*_input"))
    }
    path = sensors.get("junction") or next(iter(sensors.values()), "")
    value, critical = read_value(path), read_value(path.replace("_input", "_crit"))
    reading = Reading(temperature=int(value) / 1000) if value.isdecimal() else Reading()
    if critical.isdecimal() and int(critical):
        reading["critical"] = int(critical) / 1000
    return reading


class AmdSensors(Sensors):
    def inspect(self) -> dict[str, object]:
        return {"kfd_ids": {node.name: read_value(node / "gpu_id") for node in pci.entries(pci.SYSFS / amd.KFD_NODES)}}

    def sample(self, names: list[str]) -> dict[str, Reading]:
        return {address: _hwmon(address) for address in names}

    def counter_files(self, function: Path) -> dict[str, str]:
        """Return the counters under their older names, whichever the driver uses."""
        return {f"{block}_err_count": text for block, text in amd.error_counters(function).items()}
