"""The RDMA shared device plugin.

The pod's settings and the selectors' meaning follow Mellanox/k8s-rdma-shared-dev-plugin v1.5.3.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core.model import Offer, Probe
from ..._core.settings import Settings
from ..._core.variables.mofed import runs_plugin
from ..._kube import manifests
from ..base import Plugins
from . import catalogue, host, ports, stack

COMPONENT = "rdma-device-plugin"
Selectors = Mapping[str, Sequence[str]]
_WITHOUT_DRIVER = ("vendors", "deviceIDs")
# Bit 14 is CAP_IPC_LOCK. A process that is not root has it in its bounding set only.
_SCRIPT = """
for name in "$@"; do
  device=/dev/infiniband/$name
  [ -c "$device" ] && (exec 3<>"$device") || { echo "cannot open $device"; exit 1; }
done
while read -r key mask; do
  [ "$key" != CapBnd: ] || [ "$((0x$mask >> 14 & 1))" = 0 ] || exit 0
done < /proc/self/status
echo "lacks IPC_LOCK"; exit 1
"""


def runs(settings: Settings, observed: Observation) -> bool:
    """A rollback to before mofed_version also takes back the plugin that came with it."""
    change = observed["journal"]["change"]
    undone = change and change["direction"] == "rollback" and not stack.installed(observed)
    return runs_plugin(settings) and bool(settings.device_plugins_rdma_enabled or not undone)


def is_plugin(image: str) -> bool:
    return "k8s-rdma-shared-dev-plugin" in image


def _traits(observed: Observation) -> dict[str, dict[str, str]]:
    """What each selector compares, by PCI address."""
    functions = ports.host(observed)["functions"]
    return {
        adapter["pci_address"]: {
            "vendors": adapter["pci_id"][:4],
            "deviceIDs": adapter["pci_id"][5:],
            "drivers": adapter["driver"] or "",
            "ifNames": functions[adapter["pci_address"]]["netdev"],
            "linkTypes": functions[adapter["pci_address"]]["link_type"],
        }
        for adapter in observed["rdma_adapters"]
    }


def _matching(observed: Observation, selectors: Selectors) -> list[str]:
    """Any value of a list will do, and every list has to be met."""
    return [at for at, own in _traits(observed).items() if all(own[key] in values for key, values in selectors.items())]


def shared(observed: Observation, selectors: Selectors) -> list[str]:
    """The adapters that the plugin would share. It passes over those that lack a device file."""
    functions = ports.host(observed)["functions"]
    return [
        at for at in _matching(observed, selectors) if selectors and functions[at]["verbs"] and functions[at]["mads"]
    ]


def selectors(settings: Settings, observed: Observation) -> Selectors:
    """The user's, or else the broadest that choose just the fabric's adapters, so that like nodes share them."""
    if settings.device_plugins_rdma_selectors:
        return settings.device_plugins_rdma_selectors
    traits = _traits(observed)
    wanted = {at for port in ports.candidates(settings, observed) if (at := port["pci_address"]) and at in traits}
    if not wanted:
        return {}
    found: dict[str, list[str]] = {}
    for keys in (_WITHOUT_DRIVER, (*_WITHOUT_DRIVER, "linkTypes"), ("vendors", "ifNames")):
        found = {key: sorted({traits[at][key] for at in wanted}) for key in keys}
        if all("" not in values for values in found.values()) and set(shared(observed, found)) <= wanted:
            return found
    return {}


def unmatched(observed: Observation, chosen: Selectors) -> str:
    have = "; ".join(" ".join(filter(None, (at, *own.values()))) for at, own in _traits(observed).items())
    return f"{json.dumps(chosen)} matches no usable adapter (the node has {have})"


def refuse_unworkable(settings: Settings, observed: Observation, *, manages: bool, stack_changes: bool) -> None:
    """Names and link types are judged here only when the driver that gives them is there to stay."""
    state = ports.host(observed)
    own = "netns_mode=0" in observed["files"].get(host.OPTIONS_FILE, "")
    modes = {"the running kernel": state["netns_mode"], **state["foreign_netns_modes"]}
    exclusive = [where for where, mode in modes.items() if mode == "exclusive"] + [host.OPTIONS_FILE] * own
    if exclusive and not (manages and settings.mofed_netns_mode == "shared"):
        raise Refusal(
            f"The RDMA namespace mode is exclusive in {' and '.join(exclusive)}",
            "shared mode, without which the RDMA shared device plugin exits",
            "Set mofed_netns_mode=shared, or device_plugins_rdma_enabled=false",
        )
    given = settings.device_plugins_rdma_selectors
    settled = not stack_changes and not host.unloaded(observed)
    if not _matching(observed, {key: values for key, values in given.items() if settled or key in _WITHOUT_DRIVER}):
        raise Refusal(
            f"device_plugins_rdma_selectors {unmatched(observed, given)}",
            "at least one, or the plugin would advertise nothing",
            "Correct the selectors, or leave them empty",
        )


def offer(settings: Settings, observed: Observation) -> Offer:
    functions = ports.host(observed)["functions"]
    devices = [
        "rdma_cm",
        *(name for at in shared(observed, selectors(settings, observed)) for name in functions[at]["verbs"]),
    ]
    gids = tuple(host.gids(settings, observed))
    probe = Probe(("sh", "-c", _SCRIPT, "sh", *devices), units=1, gids=gids, capabilities=("IPC_LOCK",))
    return Offer(settings.device_plugins_rdma_resource, settings.device_plugins_rdma_hca_max, (probe,))


def plugins(settings: Settings, observed: Observation) -> Plugins:
    """One DaemonSet and ConfigMap for each distinct configuration, and none until the driver shows the adapters."""
    if not (chosen := selectors(settings, observed)):
        return Plugins()
    prefix, _, name = settings.device_plugins_rdma_resource.partition("/")
    resource = {"resourcePrefix": prefix, "resourceName": name, "rdmaHcaMax": settings.device_plugins_rdma_hca_max}
    config = json.dumps({"configList": [{**resource, "selectors": chosen}]}, indent=2, sort_keys=True)
    variant = manifests.digest(config)[:8]
    config_map = f"accel-nodes-rdma-devices-{variant}"
    container = {
        "image": settings.device_plugins_rdma_image or catalogue.plugin_image(settings),
        "volumeMounts": [{"name": "config", "mountPath": "/k8s-rdma-shared-dev-plugin"}],
        "securityContext": {"privileged": True},
    }
    # Given plugins_registry, as in its own manifest, it waits there for a kubelet that may have another --root-dir.
    mounts = {"plugins": "/var/lib/kubelet/device-plugins", "dev": "/dev", "sys": "/sys"}
    pod = {
        "hostNetwork": True,
        "automountServiceAccountToken": False,
        "volumes": [{"name": "config", "configMap": {"name": config_map}}],
    }
    return Plugins(
        {COMPONENT: manifests.daemon_set(settings, COMPONENT, container, mounts, pod, variant)},
        manifests.single("v1", "ConfigMap", config_map, settings.accel_namespace, data={"config.json": config}),
    )
