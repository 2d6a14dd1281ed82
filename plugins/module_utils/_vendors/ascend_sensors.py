"""What burn-in watches of Ascend NPUs, through npu-smi. A sensor's name is CARD/CHIP."""

from __future__ import annotations

import re

from .._burn_in.vendor_sensors import TIMEOUT, Reading, Sensors
from .._system.commands import which

_ROWS = re.compile(
    r"^\| *(\d+) +\|?[^|]+\|[^|]+\| *\S+ +(\d+) .*\n\| *(?:(\d+)\b[^|]*|\| *)\| *(?:\w{4}:|NA)", re.MULTILINE
)


def parse(text: str) -> dict[str, Reading]:
    """Return the reading of each chip in the table of `npu-smi info`. The 950's table has no chip number."""
    return {f"{card}/{chip or 0}": Reading(temperature=float(degrees)) for card, degrees, chip in _ROWS.findall(text)}


class AscendSensors(Sensors):
    def _info(self, *arguments: str) -> str:
        program = which("npu-smi") or "/usr/local/Ascend/driver/tools/npu-smi"
        output = self.run([program, "info", *arguments], timeout=TIMEOUT)
        return output.stdout + output.stderr

    def inspect(self) -> dict[str, object]:
        return {"npu_smi": [self._info(), self._info("-m")]}

    def sample(self, names: list[str]) -> dict[str, Reading]:
        return parse(self._info())

    def counter_reports(self, names: list[str]) -> list[str]:
        return [self._info("-t", "ecc", "-i", card) for card in sorted({name.partition("/")[0] for name in names})]
