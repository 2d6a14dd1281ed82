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
from ..._core.plans import Situation
from ..._core.settings import Settings
from ..._kube.api import Object
from ..._schedulers.kubernetes.hami import catalogue as hami
from ..._schedulers.kubernetes.hami import values
from ..._schedulers.kubernetes.hami.values import MOUNTS
from . import state

ROLE = "device_plugins"
ALLOW = "device_plugins_nvidia_allow_unrequested"
# With these a pod of ours gets every GPU from a closed toolkit, and needs no privilege.
ALL_GPUS: Object = {"name": "all-gpus", "mountPath": "/var/run/nvidia-container-devices/all"}
ALL_GPUS_VOLUME: Object = {"name": "all-gpus", "hostPath": {"path": "/dev/null"}}
_CLOSED = {"variable": False, "mounts": True}


@dataclass(frozen=True)
class ConfigureToolkit(FileOperation):
    name = "toolkit_settings"
    values: dict[str, bool]


class RestoreToolkit(FileOperation):
    name = "former_toolkit_settings"


def _observed(observed: Observation) -> dict[str, bool]:
    """Nothing is known of a toolkit that lies elsewhere, as the GPU Operator's does."""
    own = observed["vendors"].get("nvidia", {})
    return (own.get("runtime") in (None, state.RUNTIME) and own.get("toolkit")) or {}


def _is_closed(observed: Observation) -> bool:
    return _CLOSED.items() <= _observed(observed).items()


def obstacle(settings: Settings) -> str | None:
    """Says why the pool's plugin cannot be made to pass GPUs as mounts."""
    if not settings.device_plugins_nvidia_enabled:
        return "the device plugin is someone else's"
    release = hami.release(settings)
    return values.obstacle_to_mounts(settings, release) if release else None


def is_wanted_closed(settings: Settings, observed: Observation) -> bool:
    """Tells whether the collection owns both the toolkit and the plugin, or is about to."""
    if not (_observed(observed) and observed["activity"]["joined"]) or obstacle(settings):
        return False
    installs = settings.nvidia_toolkit_version or (
        settings.nvidia_driver_version and not state.own(observed)["runtime"]
    )
    owned = bool(installs) or state.TOOLKIT in observed["journal"]["resolved"]
    return owned and not settings.device_plugins_nvidia_allow_unrequested


def variant(settings: Settings, observed: Observation) -> str:
    """Gives the variant of the plugin that suits the toolkit: the one that is there, or else the one that comes."""
    coming = is_wanted_closed(settings, observed) and not state.own(observed)["runtime"]
    return MOUNTS if (coming or _is_closed(observed)) and not obstacle(settings) else ""


def _set(role: str, observed: Observation, summary: str, wanted: dict[str, bool], disruption: Disruption) -> Change:
    before, after = (
        "".join(f"{KEYS[name]} = {str(side[name]).lower()}\n" for name in wanted)
        for side in (_observed(observed), wanted)
    )
    diff = Diff(CONFIG, before, after)
    return Change(role, summary, disruption, ConfigureToolkit(CONFIG, wanted), diff=diff)


def closing(situation: Situation) -> list[Change]:
    """Gives the changes that close the toolkit, if it is open."""
    observed = situation.observed
    if _is_closed(observed) or not is_wanted_closed(situation.settings, observed):
        return []
    if not (state.TOOLKIT in situation.target.versions or state.own(observed)["runtime"]):
        return []
    summary = "keep GPUs from pods that request none, in NVIDIA's toolkit and device plugin"
    return [
        Change(ROLE, "", operation=WriteFile(MARK, MANAGED)),
        _set(ROLE, observed, summary, _CLOSED, Disruption.RESTART),
    ]


def _reopened(role: str, observed: Observation, disruption: Disruption) -> list[Change]:
    """Mounts stay accepted, so the pods that have them go on working."""
    found, summary = _observed(observed), "let NVIDIA's toolkit accept NVIDIA_VISIBLE_DEVICES again"
    changes = [] if found["variable"] else [_set(role, observed, summary, {"variable": True}, disruption)]
    return [*changes, Change(role, "", operation=WriteFile(MARK, None))] if found["ours"] else changes


def handing_back(role: str, observed: Observation) -> list[Change]:
    """Gives the changes that open a toolkit which the collection closed, for whichever plugin comes after ours."""
    return _reopened(role, observed, Disruption.NONE) if _observed(observed).get("ours") else []


def opening(situation: Situation) -> list[Change]:
    """Gives the changes that the inventory asks for by allowing such pods, or by choosing another plugin."""
    settings, observed = situation.settings, situation.observed
    if not (found := _observed(observed)):
        return []
    allowed = settings.device_plugins_nvidia_allow_unrequested and state.TOOLKIT in observed["journal"]["resolved"]
    return _reopened(ROLE, observed, Disruption.RESTART) if allowed or (found["ours"] and obstacle(settings)) else []


def undo(before: Snapshot) -> tuple[Change, ...]:
    """Gives the change that restores the toolkit's settings, under the drain in which the plugin follows them."""
    summary = "return NVIDIA's toolkit and device plugin to their previous settings"
    change = Change(ROLE, summary, Disruption.RESTART, RestoreToolkit(CONFIG))
    return (change,) if CONFIG in before["files"] else ()


def exposure(settings: Settings, observed: Observation) -> tuple[str, str] | None:
    """Says how a pod without a request could get GPUs on this node, and what closes that."""
    own = observed["vendors"].get("nvidia", {})
    if not (observed["activity"]["joined"] and own.get("runtime") and "toolkit" in own):
        return None
    by_hand = f"Set {KEYS['variable']} = false and {KEYS['mounts']} = true, with the plugin's strategy volume-mounts"
    if not (found := _observed(observed)):
        unread = f"{CONFIG} cannot be read" if own["runtime"] == state.RUNTIME else "The toolkit is the GPU Operator's"
        return f"{unread}, so pods that request no GPU may be able to get them all", by_hand
    if not found["variable"]:
        return None
    text = "A pod that requests no GPU gets them all with NVIDIA_VISIBLE_DEVICES=all, which CUDA's images set"
    if is_wanted_closed(settings, observed):
        return text, "Run rolling_upgrade.yml, or node_setup.yml with accel_allow_drain=true"
    if settings.device_plugins_nvidia_allow_unrequested:
        return text, f"Unset {ALLOW}"
    if why := obstacle(settings):
        return f"{text}; {why}", "Choose HAMi 2.8 or newer" if "2.8" in why else by_hand
    return f"{text}; the toolkit is someone else's", "Set nvidia_toolkit_version, so that the collection manages it"
