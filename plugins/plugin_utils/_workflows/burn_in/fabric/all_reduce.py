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
from .members import Member
from .model import Sample
from .samples import preamble, sample

SECONDS = 300
_SIZE = 2**30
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


def _beginning(member: Member) -> list[str]:
    """Each node writes its own ranks' script, because its ports and its interface have their own names."""
    variables = {"OMPI_MCA_btl_tcp_if_include": member.interface}
    arguments = ["-b", "512M", "-e", "1G", "-f", "2", "-c", "1"]
    if member.vendor == "ascend":
        variables["HCCL_SOCKET_IFNAME"] = f"={member.interface}"
        arguments += ["-d", "fp32", "-o", "sum", "-p", str(member.accelerators)]
    else:
        variables["NCCL_SOCKET_IFNAME"] = f"={member.interface}"
        arguments += ["-g", "1"]
        if member.ports:  # Left to itself the library falls back to sockets, and still prints OK.
            variables |= {"NCCL_NET": "IB", "NCCL_IB_HCA": f"={','.join(port.name for port in member.ports)}"}
    settings = [f"{name}={value}" for name, value in variables.items()]
    command = shlex.join(["env", *settings, str(member.settings.burn_in_fabric_all_reduce), *arguments])
    # Open MPI's daemons insist on the agent too, although they never call it.
    return [preamble(member), _file(_RANK, f"{preamble(member)}\nexec {command}\n"), _file(_AGENT, _AGENT_SCRIPT)]


def leader_script(members: Sequence[Member]) -> str:
    """The leader is the first member."""
    hosts = ",".join(f"{each.address}:{each.accelerators}" for each in members)
    ranks = ["-n", str(sum(each.accelerators for each in members)), "/bin/sh", str(_RANK)]
    parameters = {**_OPEN_MPI, "oob_tcp_if_include": ",".join(sorted({each.interface for each in members}))}
    open_mpi = ["--allow-run-as-root", "--leave-session-attached", "--bind-to", "none", "--host", hosts]
    open_mpi += [word for name, value in parameters.items() for word in ("--mca", name, value)]
    mpich = ["-launcher", "ssh", "-launcher-exec", str(_AGENT), "-localhost", members[0].address, "-hosts", hosts]
    return "\n".join(
        [
            *_beginning(members[0]),
            "if mpirun --version 2>&1 | grep -q HYDRA",
            f"then {shlex.join(['mpirun', *mpich, *ranks])}",
            f"else {shlex.join(['mpirun', *open_mpi, *ranks])}",
            "fi",
            'echo "exit $?"\n',
        ]
    )


def all_launched(followers: int) -> str:
    """The pattern of a leader's log that has a command for each."""
    return rf"\A(?:(?:(?!launch ).*\n)*launch .*\n){{{followers}}}"


def follower_script(member: Member, leader_log: str) -> str | None:
    """None if mpirun ended before it came to this node."""
    commands = re.findall(rf"^launch {re.escape(member.address)} (.+)", leader_log, re.MULTILINE)
    if len(commands) > 1:
        raise Refusal(
            f"mpirun started {member.address} twice", "one node at each address", "Set burn_in_fabric_address"
        )
    return "\n".join([*_beginning(member), shlex.join(["sh", "-c", commands[0]]), ""]) if commands else None


def read(members: Sequence[Member], blank: Sample, leader_log: str, follower_logs: Mapping[str, str]) -> Sample:
    output = re.sub(r"^launch .*\n", "", leader_log, flags=re.MULTILINE)
    ascend, ranks = members[0].vendor == "ascend", sum(each.accelerators for each in members)
    report = registry.parse(output, "all_reduce_test" if ascend else "all_reduce_perf")
    name = "algorithm_bandwidth" if ascend else "bus_bandwidth"
    values = [figure.value for figure in report.measurements if figure.name == name and figure.size == _SIZE]
    faults = [*report.faults, *(warning for warning in report.warnings if warning.check == "data")]
    counted = max((figure.value for figure in report.measurements if figure.name == "device_count"), default=0)
    if values and not ascend and counted != ranks:
        faults.insert(0, Fault("ranks", f"{counted:g} ranks, expected {ranks}; build the program with MPI=1"))
    return sample(blank, min(values, default=None), faults, output, {members[0].host: output, **follower_logs})
