"""The width of an NVIDIA GPU's PCIe link, and the count on its baseboard. The nodes are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components import health

from tests.unit.nvidia_nodes import PROVIDER, bare, device, query, running
from tests.unit.observations import settings

GPUS = ("0000:11:00.0", "0000:12:00.0")
H100_PCIE, H100_SXM, L40S, T4, GH200, A6000, GEFORCE = "2331", "2330", "26b9", "1eb8", "2342", "2230", "2684"


@pytest.mark.parametrize(
    ("device_id", "width", "machine", "fails"),
    [
        (H100_PCIE, 1, {}, True),
        (H100_PCIE, 8, {}, True),
        (L40S, 1, {}, True),
        (L40S, 4, {}, True),
        ("3fff", 1, {}, True),
        (L40S, 8, {}, False),
        (T4, 8, {}, False),
        (GH200, 1, {}, False),
        (H100_PCIE, 1, {"virtual": True}, False),
        (H100_SXM, 8, {"virtual": True}, True),
        (H100_PCIE, 8, {"slot_widths": dict.fromkeys(GPUS, 8)}, False),
        (H100_PCIE, 1, {"slot_widths": dict.fromkeys(GPUS, 1)}, True),
        (A6000, 4, {"graphics_cards": GPUS}, True),
        (GEFORCE, 4, {"graphics_cards": GPUS}, False),
    ],
)
def test_a_narrow_link_fails_on_bare_metal_and_else_warns(device_id, width, machine, fails):
    observed = running(query(width=width, device_id=device_id.upper()), own__fabric=None)
    observed["machine"] |= machine
    found = PROVIDER.judge(settings(), observed, 2)
    assert [fault.check for fault in found.faults] == ["pcie"] * 2 * fails
    assert any(text.startswith("pcie") for text in found.warnings) != fails


@pytest.mark.parametrize(
    ("device_ids", "fabric", "short"),
    [
        ([H100_SXM] * 7, "nvswitch", True),
        ([H100_SXM] * 3, None, True),
        (["3182"] * 6, None, True),
        (["3fff"] * 7, "nvswitch", True),
        ([H100_SXM] * 8, "nvswitch", False),
        ([H100_SXM] * 8 + [GEFORCE], "nvswitch", False),
        ([H100_SXM] * 7 + [GEFORCE], "nvswitch", True),
        ([H100_SXM] * 4 + [GEFORCE], None, False),
        ([H100_PCIE] * 7, None, False),
    ],
)
def test_a_baseboard_is_never_short_of_a_gpu(device_ids, fabric, short):
    observed = bare(
        accelerators=[device(f"0000:{n}1:00.0", each) for n, each in enumerate(device_ids)], own__fabric=fabric
    )
    observed["machine"]["graphics_cards"] = [
        each["pci_address"] for each in observed["accelerators"] if GEFORCE in each["pci_id"]
    ]
    assert ("count" in {fault.check for fault in health.judge(settings(), observed).faults}) == short
