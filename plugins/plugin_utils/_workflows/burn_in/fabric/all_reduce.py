"""The scripts of an all-reduce between nodes, and the reading of its log.

mpirun would start its daemons over SSH, which takes keys that let the nodes into each other. It is given an agent that
only writes down each command instead, and the controller carries those to the other nodes.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

from .....module_utils._burn_in.fabric import DIRECTORY
from .....module_utils._errors import Refusal
from ...._core.model import Fault
from ...._tools import registry
from ..devices import support
from .fabric_nodes import FabricNode
from .model import Sample

SECONDS = 300
SIZE = 2**30
_ARGUMENTS = ("-b", "512M", "-e", "1G", "-f", "2", "-c", "1")
_RANK, _AGENT = DIRECTORY / "rank", DIRECTORY / "agent"
_AGENT_SCRIPT = f"""#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
printf 'launch %s\\n' "$*" >>{DIRECTORY}/server.log
"""
_OPEN_MPI = {
    "plm_rsh_agent": str(_AGENT),
    "plm_rsh_no_tree_spawn": "1",
    "routed": "direct",
    # MPI only introduces the ranks to each other, and stays off the fabric.
    "pml": "ob1",
    "btl": "self,tcp",
    "coll": "^hcoll,ucc",
}


def _file(path: object, text: str) -> str:
    return f"printf %s {shlex.quote(text)} >{path} && chmod 700 {path}"


def _beginning(node: FabricNode) -> list[str]:
    """Return the lines with which a node writes its ranks' script. Its ports and interface have their own names."""
    ports = [port.name for port in node.ports]
    of_library, own_arguments = support(node.vendor).all_reduce.options(node.interface, ports, node.accelerators)
    variables = {"OMPI_MCA_btl_tcp_if_include": node.interface, **of_library}
    settings = [f"{name}={value}" for name, value in variables.items()]
    command = shlex.join(["env", *settings, str(node.settings.burn_in_fabric_all_reduce), *_ARGUMENTS, *own_arguments])
    # Open MPI's daemons insist on the agent too, although they never call it.
    return [node.preamble, _file(_RANK, f"{node.preamble}\nexec {command}\n"), _file(_AGENT, _AGENT_SCRIPT)]


def general_command(node: FabricNode) -> str:
    """Return the gist of the command, with capitals for what differs between nodes."""
    ports = ["PORTS"] if node.ports else []
    variables, own_arguments = support(node.vendor).all_reduce.options("INTERFACE", ports, node.accelerators)
    settings = [f"{name}={value}" for name, value in variables.items()]
    program = str(node.settings.burn_in_fabric_all_reduce)
    return shlex.join(["mpirun", "-n", "RANKS", "env", *settings, program, *_ARGUMENTS, *own_arguments])


def leader_script(nodes: Sequence[FabricNode]) -> str:
    """Return the script of the first node, which runs mpirun."""
    hosts = ",".join(f"{each.address}:{each.accelerators}" for each in nodes)
    ranks = ["-n", str(sum(each.accelerators for each in nodes)), "/bin/sh", str(_RANK)]
    parameters = {**_OPEN_MPI, "oob_tcp_if_include": ",".join(sorted({each.interface for each in nodes}))}
    open_mpi = ["--allow-run-as-root", "--leave-session-attached", "--bind-to", "none", "--host", hosts]
    open_mpi += [word for name, value in parameters.items() for word in ("--mca", name, value)]
    mpich = ["-launcher", "ssh", "-launcher-exec", str(_AGENT), "-localhost", nodes[0].address, "-hosts", hosts]
    return "\n".join(
        [
            *_beginning(nodes[0]),
            "if mpirun --version 2>&1 | grep -q HYDRA",
            f"then {shlex.join(['mpirun', *mpich, *ranks])}",
            f"else {shlex.join(['mpirun', *open_mpi, *ranks])}",
            "fi",
            'echo "exit $?"\n',
        ]
    )


def all_launched(followers: int) -> str:
    """Return the pattern of a leader's log that has a command for each follower."""
    return rf"\A(?:(?:(?!launch ).*\n)*launch .*\n){{{followers}}}"


def follower_script(node: FabricNode, leader_log: str) -> str | None:
    """Return the script that runs mpirun's command for this node, or None if mpirun ended before it came to it."""
    commands = re.findall(rf"^launch {re.escape(node.address)} (.+)", leader_log, re.MULTILINE)
    if len(commands) > 1:
        raise Refusal(f"mpirun started {node.address} twice", "", "Set burn_in_fabric_address")
    return "\n".join([*_beginning(node), shlex.join(["sh", "-c", commands[0]]), ""]) if commands else None


def read(nodes: Sequence[FabricNode], blank: Sample, leader_log: str, follower_logs: Mapping[str, str]) -> Sample:
    """Turn the logs of an all-reduce into a sample. It counts only with every rank and with checked data."""
    output = re.sub(r"^launch .*\n", "", leader_log, flags=re.MULTILINE)
    library = support(nodes[0].vendor).all_reduce
    ranks = sum(each.accelerators for each in nodes)
    report = registry.parse(output, library.tool)
    values = [each.value for each in report.measurements if each.name == library.figure and each.size == SIZE]
    faults = [*report.faults, *(warning for warning in report.warnings if warning.check == "data")]
    counted = max((figure.value for figure in report.measurements if figure.name == "device_count"), default=0)
    if values and library.counts_ranks and counted != ranks:
        faults.insert(0, Fault("ranks", f"{counted:g} ranks, expected {ranks}; build the program with MPI=1"))
    return blank.filled(min(values, default=None), faults, output, {nodes[0].host: output, **follower_logs})
