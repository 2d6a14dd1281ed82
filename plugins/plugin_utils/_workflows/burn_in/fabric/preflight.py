"""The fabric is tested after a load that may last for days, so a mistake in its variables has to show before."""

from __future__ import annotations

import re
import shlex

from .....module_utils._errors import Refusal
from ...._components.mellanox.ports import fabric_ports
from ...._core.variables.burn_in_fabric import TOOL
from ...._flow import calls
from ...._flow.session import Session
from . import members, needs, runners
from .members import Member
from .samples import preamble

_HELPERS = ("grep", "sed", "timeout")
_SECONDS = 60


def check_variables(session: Session) -> None:
    work = session.host
    if needs.takes_part(work.settings, work.observed):
        addresses = calls.ask(session.ansible, runners.ListAddresses())
        members.require_fitting_variables(work.settings, work.observed, runners.node_name(work.placement), addresses)


def try_image(session: Session) -> None:
    """Run a pod like those of the tests. The node's device plugins have to be up."""
    work, settings = session.host, session.settings
    ports = tuple(fabric_ports(settings, work.observed))
    member = Member(session.host.name, settings, runners.node_name(work.placement), ports=ports)
    programs = [*needs.perftests(settings), *_HELPERS]
    search = f'for name in {shlex.join(programs)}; do command -v "$name" >/dev/null && echo "has $name"; done'
    pod = runners.Pod(member, "server")
    with session.phase(f"trying the {TOOL} image"):
        try:
            pod.start(f"{preamble(member)}\n{search}", _SECONDS)
            present = re.findall(r"^has (\S+)$", pod.wait(), re.MULTILINE)
        finally:
            pod.remove()
    if missing := [name for name in programs if name not in present]:
        raise Refusal(
            f"The image {settings.burn_in_images[TOOL]} lacks {', '.join(missing)}",
            "the fabric tests' programs",
            "Name another in burn_in_images, or their directory in burn_in_paths",
        )
