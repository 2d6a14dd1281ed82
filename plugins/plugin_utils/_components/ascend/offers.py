"""What an Ascend node has to advertise, and the pods that prove it."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core.model import Health, Offer, Probe
from ..._core.settings import Settings
from . import plugin_catalogue, state
from .state import Chip, chips, shared_nodes

_OPEN = """
for device in @SHARED@ /dev/davinci[0-9]*; do
  [ -c "$device" ] && (exec 3<>"$device") || { echo "cannot open $device"; exit 1; }
done
"""
_LIBRARY = """
[ -n "$ASCEND_VISIBLE_DEVICES" ] ||
  { echo "has no ASCEND_VISIBLE_DEVICES, so no driver libraries; the plugin needs runtimeClassName: ascend"; exit 1; }
library=/usr/local/Ascend/driver/lib64/driver/libascend_hal.so
[ -s $library ] && (exec 3<$library) ||
  { echo "cannot read $library; see /etc/ascend-docker-runtime.d/base.list"; exit 1; }
"""
_WHOLE = """
set -- /dev/davinci[0-9]*
[ -e "$1" ] || set --
[ "$#" -eq "$DEVICES" ] || { echo "sees $# chips instead of $DEVICES"; exit 1; }
"""


def gids(settings: Settings, observed: Observation) -> list[int]:
    """List the group that owns the devices, or that will once the driver is installed."""
    if (gid := state.of(observed)["account"]["gid"]) is not None:
        return [gid]
    return [settings.cann_gid] if settings.cann_version else []


def probe(settings: Settings, observed: Observation, found: Sequence[Chip], check: str = _WHOLE) -> Probe:
    """Return the pod that runs the script `check`, and then opens its devices and the driver's library."""
    script = check + _OPEN.replace("@SHARED@", " ".join(shared_nodes(found))) + _LIBRARY
    return Probe(("sh", "-c", script), gids=tuple(gids(settings, observed)), runtime_class=state.HANDLER)


def _resource(settings: Settings, model: str) -> tuple[str, tuple[str, ...]]:
    """Return what Huawei's plugin advertises, and a note if that is only taken from the newest model."""
    resources = {row.name: str(row.resource) for row in plugin_catalogue.tables(settings)["models"]}
    if model in resources:
        return resources[model], ()
    found = f"The resource that Huawei's plugin advertises for the model {model} is unknown"
    if not settings.accel_allow_untested:
        remedy = "Add a row to accel_catalogue.hami.models, or set accel_allow_untested=true"
        raise Refusal(found, f"one of {', '.join(resources)}", remedy)
    newest = list(resources.values())[-1]
    return newest, (f"untested: {found}, and is taken to be {newest}",)


def of_huaweis_plugin(settings: Settings, observed: Observation) -> Health:
    """Return the offer of whole chips, which is empty until a driver shows them. Refuse an unknown model."""
    resource, notes = _resource(settings, observed["accelerators"][0]["model"])
    if not (found := chips(observed)):
        return Health(warnings=notes)
    offer = Offer(resource, len(found), (probe(settings, observed, found),))
    advice = f"workloads ask for {resource} (whole chips, {len(found)} on the node)"
    return Health(offers=(offer,), warnings=(advice, *notes))
