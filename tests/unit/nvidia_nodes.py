"""Observations of NVIDIA nodes, around synthetic or captured output of nvidia-smi."""

from ansible_collections.accel.nodes.plugins.module_utils._vendors.shipped_models import MODELS
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia.vendor import Nvidia
from ansible_collections.accel.nodes.plugins.plugin_utils._core.operations import WriteFile
from ansible_collections.accel.nodes.plugins.plugin_utils._tools import nvidia_smi

from tests.unit import observations
from tests.unit.observations import merged

VERSION = "580.105.08"
INVENTORY = {"nvidia_driver_version": VERSION}
PROVIDER = Nvidia()


def device(address, device_id):
    pci_id = f"10de:{device_id}"
    identity = {"vendor": "nvidia", "model": MODELS["nvidia"]["names"].get(pci_id, "unknown"), "pci_id": pci_id}
    return identity | {"pci_address": address, "numa_node": 0, "driver": None}


def bare(device_id="2330", **changes):
    log = {"source": "dmesg", "error": None, "lines": [], "dropped": 0, "wrapped": False}
    own = {"loaded": [], "other_owner": None, "smi": {}, "fabric": "nvswitch", "units": {}, "runtime": None}
    observed = observations.bare(
        accelerators=[device(f"0000:{bus}:00.0", device_id) for bus in (11, 12)],
        vendors={"nvidia": own | {"kernel_log": log}},
        modules={"nvidia": {"loaded": None, "on_disk": None}},
    )
    return merged(observed, {key.replace("own__", "vendors__nvidia__"): value for key, value in changes.items()})


def query(mig="Disabled", persistence="Enabled", width=16, device_id="2330"):
    gpus = "".join(
        f'<gpu id="00000000:{bus}:00.0"><persistence_mode>{persistence}</persistence_mode>'
        f"<mig_mode><current_mig>{mig}</current_mig></mig_mode><pci><pci_device_id>{device_id}10DE</pci_device_id>"
        f"<link><max_link_width>16x</max_link_width><current_link_width>{width}x</current_link_width></link></pci></gpu>"
        for bus in (11, 12)
    )
    head = f"<driver_version>{VERSION}</driver_version><attached_gpus>2</attached_gpus>"
    return f"<nvidia_smi_log>{head}{gpus}</nvidia_smi_log>"


def listing(count, lines=()):
    return "".join(
        f"GPU {n}: NVIDIA (UUID: GPU-{n})\n" + "".join(f"  {line}\n" for line in lines) for n in range(count)
    )


def running(xml=None, *, instances=(), links=None, **changes):
    """With the driver loaded, and the GPUs on the bus that the XML describes."""
    report = nvidia_smi.parse(xml := xml or query("Enabled" if instances else "Disabled"))
    count, version = len(report.devices), report.facts["driver_version"]
    texts = {
        "query": xml,
        "listing": listing(count, [f"MIG {name} Device {n}: (UUID: MIG-{n})" for n, name in enumerate(instances)]),
        "links": links or listing(count, [f"Link {n}: 26.562 GB/s" for n in range(18)]),
    }
    usual = {
        "accelerators": [device(address, facts["device_id"]) for address, facts in report.devices.items()],
        "modules__nvidia": {"loaded": f"{version}/A", "on_disk": f"{version}/A"},
        "packages__versions": dict.fromkeys(("nvidia-dkms-580-open", "nvidia-fabricmanager"), f"{version}-1"),
        "own__loaded": ["nvidia"],
        "own__smi": {name: {"rc": 0, "text": text} for name, text in texts.items()},
        "own__units": {"nvidia-fabricmanager.service": "active"},
        "own__runtime": "/usr/bin/nvidia-container-runtime",
    }
    return bare(**usual | changes)


def situation(observed, **variables):
    return observations.situation(observed, **INVENTORY | variables)


def settled(observed, **variables):
    """With the role's files written and its units started."""
    for change in PROVIDER.changes(situation(observed, **variables)).configuration:
        if isinstance(change.operation, WriteFile):
            observed["files"][change.operation.path] = change.operation.content
            if change.operation.path.endswith(".service"):
                observed["vendors"]["nvidia"]["units"][change.operation.path.rpartition("/")[2]] = "active"
    return observed
