"""Finding mistakes in the fabric's variables before the load, which may last for days."""

from __future__ import annotations

import re
import shlex

from .....module_utils._errors import Refusal
from ...._core.variables.burn_in_fabric import TOOL
from ...._flow import calls
from ...._flow.session import Session
from ...._schedulers.kubernetes.placement import NodePlacement
from . import fabric_nodes, needs, rdma_users, runners

_HELPERS = ("grep", "sed", "timeout")
_SECONDS = 60


def check_variables(session: Session) -> None:
    """Refuse fabric variables that do not suit the node, and note the pods that will share its adapters."""
    host = session.host
    if needs.takes_part(host.settings, host.observed):
        addresses = calls.ask(session.ansible, runners.ListAddresses())
        fabric_nodes.require_fitting_variables(
            host.settings, host.observed, runners.node_name_of(host.placement), addresses
        )
        if isinstance(host.placement, NodePlacement):
            staying = host.placement.staying(host.settings, host.observed)
            if users := rdma_users.named(host.settings, staying):
                host.notes.append(f"the fabric is tested with {users}, which the drain leaves running")


def try_image(session: Session) -> None:
    """Run a pod like those of the tests. The node's device plugins have to be up."""
    host, settings = session.host, session.settings
    ports = tuple(needs.fabric_ports(settings, host.observed))
    node = fabric_nodes.FabricNode(host.name, settings, runners.node_name_of(host.placement), ports=ports)
    programs = [*needs.perftests(settings), *_HELPERS]
    search = f'for name in {shlex.join(programs)}; do command -v "$name" >/dev/null && echo "has $name"; done'
    pod = runners.PodRunner(session.ansible, node, "server")
    with session.phase(f"trying the {TOOL} image"):
        try:
            pod.start(f"{node.preamble}\n{search}", _SECONDS)
            present = re.findall(r"^has (\S+)$", pod.wait(), re.MULTILINE)
        finally:
            pod.remove()
    if missing := [name for name in programs if name not in present]:
        raise Refusal(
            f"The image {settings.burn_in_images[TOOL]} lacks {', '.join(missing)}",
            "",
            "Name another in burn_in_images, or their directory in burn_in_paths",
        )
