"""What each node's own side of a bad sample printed. It may go to a vendor, so it says nothing of other nodes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...._reports.text import shortened
from .. import host_names
from .fabric_nodes import FabricNode
from .model import RailTest, Sample

_LONGEST = 2**14
_MOST_FILES = 24
# The partner's address as perftest prints it, the commands of mpirun for other nodes, and nccl-tests' list of ranks
_OF_PARTNERS = re.compile(r"^ *remote address:.*\n(?: *M?GID:.*\n)?|^launch .*\n|^# +Rank +\d+ .*\n", re.MULTILINE)
_ADDRESS = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)")


class Output(NamedTuple):
    """What the hosts of one sample printed."""

    rail_test: RailTest
    sample: Sample
    by_host: Mapping[str, str]


def _file_name(rail_test: RailTest, host: str, sample: Sample) -> str:
    device = rail_test.devices[host].removesuffix(":1")
    return re.sub(r"[^\w.-]", "_", "-".join(filter(None, (rail_test.check, device, f"round-{sample.round}.log"))))


def _own_words(text: str, node: FabricNode, everybody: set[str]) -> str:
    """Return the text without other addresses, and without the lines that name another node."""
    text = _ADDRESS.sub(lambda found: found[0] if found[0] == node.address else "PARTNER", f"{text}\n")
    own = node.names
    lines = [
        line
        for line in _OF_PARTNERS.sub("", text).splitlines()
        if not any(word in everybody and word not in own for word in host_names.WORD.findall(line))
    ]
    return shortened("\n".join(lines).strip("\n"), _LONGEST)


def collect(outputs: Iterable[Output], nodes: Mapping[str, FabricNode]) -> dict[str, dict[str, str]]:
    """Return the logs by host and file name. A host that has too many keeps the last."""
    # A name that is a number could be any cell of a table.
    everybody = {name for node in nodes.values() for name in node.names if not name.isdecimal()}
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for rail_test, sample, by_host in sorted(outputs, key=lambda output: output.sample.round):
        for host, text in by_host.items():
            if text and (words := _own_words(text, nodes[host], everybody)):
                found[host][_file_name(rail_test, host, sample)] = f"{words}\n"
    return {host: dict(list(files.items())[-_MOST_FILES:]) for host, files in found.items()}
