"""What an Ascend node has to advertise, and the pods that prove it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._errors import Refusal
from ..._core.model import Health, Offer, Probe
from ..._core.settings import Settings
from ..._schedulers.kubernetes.hami import catalogue, values
from ..._schedulers.kubernetes.hami.catalogue import Chip, Release
from .state import HANDLER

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
_SLICE = """
[ -n "$ASCEND_VNPU_SPECS" ] || { echo "asked for a slice, and was given no vNPU template"; exit 1; }
"""


def base_probe(shared_nodes: Sequence[str], gids: Sequence[int]) -> Probe:
    """The pod that opens its devices and the driver's library."""
    script = _OPEN.replace("@SHARED@", " ".join(shared_nodes)) + _LIBRARY
    return Probe(("sh", "-c", script), gids=tuple(gids), runtime_class=HANDLER)


def _probe(script: str, base: Probe) -> Probe:
    return replace(base, command=(*base.command[:-1], script + base.command[-1]))


def _unknown(release: Release, what: str) -> Refusal:
    return Refusal(
        f"HAMi {release.version} has no entry for {what}",
        f"one of {', '.join(release.chips)}",
        "Choose a release that has one, add a row to accel_catalogue.hami.chips if its chart has (docs/hami.md), "
        "or unset device_plugins_hami_version for Huawei's plugin",
    )


def require_model(release: Release, model: str) -> None:
    """The PCI id names a family, and is all that a node without a driver can tell."""
    if not any(chip.model == model for chip in release.chips.values()):
        raise _unknown(release, f"any chip of the {model} family")


def entry(release: Release, names: Sequence[str]) -> Chip:
    if len(kinds := sorted(set(names))) > 1:
        found = f"The node has chips of several kinds: {', '.join(kinds)}"
        raise Refusal(found, "one kind, since HAMi's plugin takes all to be like the first", "Use Huawei's plugin")
    if kinds[0] not in release.chips:
        raise _unknown(release, f"the chip {kinds[0]}")
    return release.chips[kinds[0]]


def vendor_resource(settings: Settings, model: str) -> tuple[str, tuple[str, ...]]:
    """What Huawei's plugin advertises, and a note if that is only taken from the newest model."""
    resources = {row.name: str(row.resource) for row in catalogue.tables(settings)["models"]}
    if model in resources:
        return resources[model], ()
    found = f"The resource that Huawei's plugin advertises for the model {model} is unknown"
    if not settings.accel_allow_untested:
        remedy = "Add a row to accel_catalogue.hami.models, or set accel_allow_untested=true"
        raise Refusal(found, f"one of {', '.join(resources)}", remedy)
    newest = list(resources.values())[-1]
    return newest, (f"untested: {found}, and is taken to be {newest}",)


def whole(resource: str, chips: int, base: Probe) -> Health:
    offer = Offer(resource, chips, (_probe(_WHOLE, base),))
    return Health(offers=(offer,), warnings=(f"workloads ask for {resource} (whole chips, {chips} on the node)",))


def sliced(chip: Chip, chips: int, base: Probe) -> Health:
    probes = [replace(_probe(_WHOLE, base), units=chips)]
    advice = f"workloads ask for {chip.resource} (chips, {chips} on the node)"
    if chip.paired:
        advice += "; a request of 1 becomes 2, and other odd counts are denied"
    if chip.slice_defect:
        advice += f"; do not ask for {chip.resource}-memory: {chip.slice_defect}"
    elif chip.sizes:
        memory = f"{chip.resource}-memory"
        probes.append(replace(_probe(_SLICE, base), units=1, other_limits=((memory, str(chip.sizes[0])),)))
        advice += f"; for a slice of one chip, add {memory}: {', '.join(map(str, chip.sizes))} (MiB of {chip.memory})"
    scheduled = tuple(replace(probe, scheduler=values.SCHEDULER) for probe in probes)
    return Health(offers=(Offer(chip.resource, chips * chip.units, scheduled, sliced=True),), warnings=(advice,))
