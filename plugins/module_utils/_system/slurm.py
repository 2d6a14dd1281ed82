"""What Slurm says about this host, where its daemon runs.

Names, titles and states follow SchedMD/slurm 284c3b9: src/slurmd/slurmd/slurmd.c, src/slurmd/slurmstepd/slurmstepd.c,
src/scontrol/scontrol.c and src/api/node_info.c.
"""

from __future__ import annotations

import os
import re
import socket
from pathlib import Path
from typing import Mapping, Sequence, TypedDict

from .._errors import Refusal
from .commands import check, read

PROGRAMS = ("slurmd", "slurmd-wlm", "slurmstepd", "slurmstepd-wlm")  # Debian adds the suffix
_TIMEOUT = 15
_STEP = re.compile(r"slurmstepd\S*: \[([^.: \]]+)")  # `slurmstepd infinity` only keeps a cgroup alive


class Slurm(TypedDict):
    states: dict[str, str]  # such as IDLE+DRAIN, by Slurm's name for the node
    jobs: list[str]
    error: str  # why Slurm could not be asked
    pods: list[str]  # the UIDs of those in which a slurmd runs


def _words(process: Path, name: str) -> list[str]:
    return (read(process / name) or "").split("\0")


def option(arguments: Sequence[str], letter: str) -> str | None:
    """Find the value of one of slurmd's options, which getopt lets follow its flags in one word."""
    found = None
    for word, following in zip(arguments, [*arguments[1:], ""]):
        if match := re.fullmatch(f"-[bcCDGhMsvVZ]*{letter}(.*)", word):
            found = match[1] or following
    return found


def _program(process: Path) -> Path | None:
    """Find the daemon's file, if root runs it on the host itself. Any user can call a process slurmd."""
    try:
        program = Path(os.readlink(process / "exe"))
        on_host = os.path.samefile(process / "root", "/")
    except OSError:
        return None
    by_root = re.search(r"^Uid:\s+0\s+0\s", read(process / "status") or "", re.MULTILINE)
    return program if on_host and by_root and program.name.startswith("slurmd") else None


def states(text: str, hostname: str | None = None) -> dict[str, str]:
    """Parse `scontrol --oneliner show node`, for one host's nodes or for all."""
    found = {}
    for line in text.splitlines():
        fields = dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line)))  # free text, such as the reason, comes last
        names = (fields.get("NodeName"), fields.get("NodeHostName", "").partition(".")[0])
        if line.startswith("NodeName=") and (hostname is None or hostname in names):
            found[fields["NodeName"]] = fields.get("State", "")
    return found


def _ask(process: Path) -> tuple[dict[str, str], list[str]]:
    """Ask for the states and the jobs of one daemon's nodes, with its own configuration and its own release's tools."""
    program = _program(process)
    arguments, environment = (_words(process, name) if program else [] for name in ("cmdline", "environ"))
    chosen = [word for word in environment if word.startswith("SLURM_CONF=")]
    if path := option(arguments, "f"):
        chosen = [f"SLURM_CONF={path}"]

    def ask(tool: str, *words: str) -> str:
        beside = program.parent.parent / "bin" / tool if program else None
        return check(["env", *chosen, str(beside) if beside and beside.exists() else tool, *words], timeout=_TIMEOUT)

    name = option(arguments, "N") or ",".join(ask("scontrol", "show", "aliases").split())
    hostname = socket.gethostname().partition(".")[0]  # a dynamic node is in no configuration file
    text = ask("scontrol", "--all", "--oneliner", "show", "node", *([name] if name else []))
    if not (found := states(text, None if name else hostname)):
        raise Refusal(f"scontrol shows no node for {name or hostname}", "", "Check slurm.conf")
    # A node whose only job is suspended is IDLE.
    return found, ask("squeue", "--all", "--noheader", "--format=%A", f"--nodelist={','.join(found)}").split()


def observe(processes: Mapping[Path, tuple[str, str]]) -> Slurm | None:
    """Judge the PROGRAMS that run, each given by its directory in /proc, its name and its pod's UID."""
    result = Slurm(states={}, jobs=[], error="", pods=[])
    for process, (name, pod) in processes.items():
        if name.startswith("slurmstepd"):  # it outlives its daemon
            result["jobs"] += _STEP.findall(" ".join(_words(process, "cmdline")))
        elif pod:
            result["pods"].append(pod)
        elif not result["error"]:
            try:
                found, jobs = _ask(process)
            except Refusal as refusal:
                result["error"] = refusal.found
            else:
                result["states"].update(found)
                result["jobs"] += jobs
    result["jobs"] = sorted(set(result["jobs"]))
    return result if any(result.values()) else None
