"""The runtime handler that the GPUs need of containerd.

k3s and RKE2 add it by themselves, but only as they start and find the runtime. So there the toolkit comes first, and
the handler with the next boot.
"""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core.model import Fault
from ..._core.plans import Situation
from ..._core.settings import Settings
from ..base import Runtime
from . import state
from .kubernetes import HANDLER, uses_handler


def _binary(situation: Situation) -> str | None:
    """The runtime, if a handler is wanted for it."""
    observed = situation.observed
    if state.TOOLKIT in situation.target.versions:
        return state.RUNTIME
    wanted = uses_handler(situation.settings) or HANDLER in observed["journal"]["owned"]["handlers"]
    return state.own(observed)["runtime"] if wanted else None


def _is_awaited(situation: Situation) -> bool:
    """The GPU Operator's copy of the runtime is on no PATH, so no start would find it."""
    return _binary(situation) == state.RUNTIME and bool(
        situation.observed["containerd"].get("undiscovered", {}).get(HANDLER)
    )


def runtime(situation: Situation) -> Runtime:
    if not _is_awaited(situation):
        return Runtime({HANDLER: binary} if (binary := _binary(situation)) else {})
    if situation.settings.container_runtime_default == HANDLER:
        owner = situation.observed["containerd"]["owner"]
        raise Refusal(
            f"{HANDLER} is to be the default runtime, and {owner} has not found that runtime yet",
            f"the toolkit first, since {owner} does not start with a default that it cannot find",
            f"Run once without container_runtime_default. Then set default-runtime in /etc/rancher/{owner}/config.yaml",
        )
    return Runtime()


def reboot_reasons(situation: Situation) -> list[str]:
    if "container_runtime" in situation.scope and _is_awaited(situation):
        return [f"{situation.observed['containerd']['owner']} has to start again to add the handler {HANDLER}"]
    return []


def faults(settings: Settings, observed: Observation) -> Iterator[Fault]:
    containerd = observed["containerd"]
    if uses_handler(settings) and state.own(observed)["runtime"] and HANDLER in containerd.get("undiscovered", {}):
        found = f"{containerd['owner']} has not added the handler {HANDLER} to {containerd['path']}"
        yield Fault("service", f"{found}; restart it with {state.RUNTIME} on its PATH")
