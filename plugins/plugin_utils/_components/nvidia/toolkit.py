"""Keeps GPUs from pods that did not request them.

By default the toolkit gives any container the GPUs that NVIDIA_VISIBLE_DEVICES names, and CUDA's images set that to
`all`. Closed, it ignores the variable in unprivileged containers and reads mounts of /dev/null instead, which take a
plugin or the right to host paths (internal/config/image/cuda_image.go in NVIDIA/nvidia-container-toolkit v1.20.0).

A plugin works with only one of the two, so each has a DaemonSet, and a Node's label follows what its toolkit is seen to
accept. Whatever changes the toolkit's file under a drain, a rollback too, thus brings the plugin that suits it.
"""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._observation import Observation
from ....module_utils._state.journal import Snapshot
from ....module_utils._vendors.nvidia_toolkit import CONFIG, KEYS, MARK
from ..._core.model import MANAGED, Change, Diff, Disruption
from ..._core.operations import FileOperation, WriteFile
from ..._core.plans import PLUGINS_ROLE, Situation
from ..._core.settings import Settings
from . import state

MOUNTS = "mounts"  # the variant of a plugin that passes GPUs as mounts
# With these a pod of ours gets every GPU from a closed toolkit, and needs no privilege.
ALL_GPUS = {"name": "all-gpus", "mountPath": "/var/run/nvidia-container-devices/all"}
ALL_GPUS_VOLUME = {"name": "all-gpus", "hostPath": {"path": "/dev/null"}}
_CLOSED = {"variable": False, "mounts": True}
_BY_HAND = f"Set {KEYS['variable']} = false and {KEYS['mounts']} = true, with the plugin's strategy volume-mounts"


@dataclass(frozen=True)
class Obstacle:
    """Why the pool's plugin cannot be made to pass GPUs as mounts, which keeps the toolkit open."""

    reason: str
    remedy: str = _BY_HAND


@dataclass(frozen=True)
class ConfigureToolkit(FileOperation):
    name = "toolkit_settings"
    values: dict[str, bool]


class RestoreToolkit(FileOperation):
    name = "former_toolkit_settings"


def _observed(observed: Observation) -> dict[str, bool]:
    """Return the toolkit's settings. Nothing is known of one that lies elsewhere, as the GPU Operator's does."""
    own = state.of(observed)
    if own.get("runtime") not in (None, state.RUNTIME):
        return {}
    return own.get("toolkit") or {}


def _is_closed(observed: Observation) -> bool:
    return _CLOSED.items() <= _observed(observed).items()


def is_wanted_closed(settings: Settings, observed: Observation, obstacle: Obstacle | None) -> bool:
    """Tell whether the collection owns both the toolkit and the plugin, or is about to."""
    if not (_observed(observed) and observed["activity"]["joined"]) or obstacle:
        return False
    installs = settings.nvidia_toolkit_version or (settings.nvidia_driver_version and not state.of(observed)["runtime"])
    owned = bool(installs) or state.TOOLKIT in observed["journal"]["resolved"]
    return owned and not settings.device_plugins_nvidia_allow_unrequested


def variant(settings: Settings, observed: Observation, obstacle: Obstacle | None) -> str:
    """Return the variant of the plugin that suits the toolkit: the one that is there, or else the one that comes."""
    coming = is_wanted_closed(settings, observed, obstacle) and not state.of(observed)["runtime"]
    return MOUNTS if (coming or _is_closed(observed)) and not obstacle else ""


def _set(role: str, observed: Observation, summary: str, wanted: dict[str, bool], disruption: Disruption) -> Change:
    def lines(values: dict[str, bool]) -> str:
        return "".join(f"{KEYS[name]} = {str(values[name]).lower()}\n" for name in wanted)

    diff = Diff(CONFIG, lines(_observed(observed)), lines(wanted))
    return Change(role, summary, disruption, ConfigureToolkit(CONFIG, wanted), diff=diff)


def closing(situation: Situation, obstacle: Obstacle | None) -> list[Change]:
    """Return the changes that close the toolkit, if it is open."""
    observed = situation.observed
    if _is_closed(observed) or not is_wanted_closed(situation.settings, observed, obstacle):
        return []
    if not (state.TOOLKIT in situation.target.versions or state.of(observed)["runtime"]):
        return []
    summary = "keep GPUs from pods that request none, in NVIDIA's toolkit and device plugin"
    return [
        Change(PLUGINS_ROLE, "", operation=WriteFile(MARK, MANAGED)),
        _set(PLUGINS_ROLE, observed, summary, _CLOSED, Disruption.RESTART),
    ]


def _reopened(role: str, observed: Observation, disruption: Disruption) -> list[Change]:
    """Mounts stay accepted, so the pods that have them go on working."""
    found = _observed(observed)
    summary = "let NVIDIA's toolkit accept NVIDIA_VISIBLE_DEVICES again"
    changes = [] if found["variable"] else [_set(role, observed, summary, {"variable": True}, disruption)]
    return [*changes, Change(role, "", operation=WriteFile(MARK, None))] if found["ours"] else changes


def handing_back(role: str, observed: Observation) -> list[Change]:
    """Return the changes that open a toolkit which the collection closed, for whichever plugin comes after ours."""
    return _reopened(role, observed, Disruption.NONE) if _observed(observed).get("ours") else []


def opening(situation: Situation, obstacle: Obstacle | None) -> list[Change]:
    """Return the changes that the inventory asks for by allowing such pods, or by choosing another plugin."""
    settings, observed = situation.settings, situation.observed
    if not (found := _observed(observed)):
        return []
    allowed = settings.device_plugins_nvidia_allow_unrequested and state.TOOLKIT in observed["journal"]["resolved"]
    return _reopened(PLUGINS_ROLE, observed, Disruption.RESTART) if allowed or (found["ours"] and obstacle) else []


def undo(before: Snapshot) -> tuple[Change, ...]:
    """Return the change that restores the toolkit's settings, under the drain in which the plugin follows them."""
    summary = "return NVIDIA's toolkit and device plugin to their previous settings"
    change = Change(PLUGINS_ROLE, summary, Disruption.RESTART, RestoreToolkit(CONFIG))
    return (change,) if CONFIG in before["files"] else ()


def exposure(settings: Settings, observed: Observation, obstacle: Obstacle | None) -> tuple[str, str] | None:
    """Say how a pod without a request could get GPUs on this node, and what closes that."""
    own = state.of(observed)
    if not (observed["activity"]["joined"] and own.get("runtime") and "toolkit" in own):
        return None
    if not (found := _observed(observed)):
        unread = f"{CONFIG} cannot be read" if own["runtime"] == state.RUNTIME else "The toolkit is the GPU Operator's"
        return f"{unread}, so pods that request no GPU may be able to get them all", _BY_HAND
    if not found["variable"]:
        return None
    text = "A pod that requests no GPU gets them all with NVIDIA_VISIBLE_DEVICES=all, which CUDA's images set"
    if is_wanted_closed(settings, observed, obstacle):
        return text, "Run rolling_upgrade.yml, or node_setup.yml with accel_allow_drain=true"
    if settings.device_plugins_nvidia_allow_unrequested:
        return text, "Unset device_plugins_nvidia_allow_unrequested"
    if obstacle:
        return f"{text}; {obstacle.reason}", obstacle.remedy
    return f"{text}; the toolkit is someone else's", "Set nvidia_toolkit_version, so that the collection manages it"
