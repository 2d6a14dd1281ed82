"""Which recorded devices count as lost, and how a fault names them. All ids are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components import health, lost_devices
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia import state as nvidia_state
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Fault

from tests.unit.nvidia_nodes import running
from tests.unit.workflows.burn_in.test_replacement import A, B, C, node

SILENT = (None, None)
SHORT = health.miscount("2 of 3; check the hardware")


def after_three(*gpus, addresses=None):
    """Return a node with these GPUs, which last passed with A, B and C."""
    record = lost_devices.remembered(node(A, B, C))["devices"]
    observed = node(*gpus, stored=(A[0], B[0], C[0]), journal__devices=record)
    for accelerator, address in zip(observed["accelerators"], addresses or (), strict=False):
        accelerator["pci_address"] = address
    return observed


@pytest.mark.parametrize(
    ("observed", "lost"),
    [
        pytest.param(after_three(A, B), f"0000:12:00.0 with serial number {C[0]}", id="the last"),
        pytest.param(after_three(B, C), f"0000:10:00.0 with serial number {A[0]}", id="the others have moved up"),
        pytest.param(after_three(SILENT, SILENT), f"0000:12:00.0 with serial number {C[0]}", id="no driver"),
        pytest.param(
            after_three(A),
            f"0000:11:00.0 with serial number {B[0]} and 0000:12:00.0 with serial number {C[0]}",
            id="two",
        ),
        pytest.param(node(A, stored=(A[0], B[0])), f"{B[0]}, whose PCI address is not on record", id="from 0.2.0"),
    ],
)
def test_the_count_names_what_is_lost(observed, lost):
    (fault,) = lost_devices.named(observed, [SHORT])
    assert fault.message == f"2 of 3 (lost: {lost}); check the hardware"


@pytest.mark.parametrize(
    "observed",
    [
        pytest.param(after_three(SILENT, SILENT, addresses=["0000:20:00.0", "0000:21:00.0"]), id="moved and silent"),
        pytest.param(node(SILENT, stored=(A[0], B[0])), id="from 0.2.0, with no driver"),
        pytest.param(node(A, stored=()), id="never verified"),
    ],
)
def test_nothing_is_guessed(observed):
    assert lost_devices.named(observed, [SHORT]) == [SHORT]


def test_a_device_that_is_on_the_bus_and_silent_gets_its_serial_number_unless_one_was_exchanged():
    fault = Fault("kfd", "missing", "0000:11:00.0")
    (named,) = lost_devices.named(after_three(A, SILENT, C), [fault])
    assert str(named) == f"kfd: 0000:11:00.0 (serial number {B[0]}): missing"
    (named,) = lost_devices.named(after_three(A, ("692400000444", "4" * 16), C), [fault])
    assert str(named) == str(fault)


def test_a_record_that_is_right_is_not_written_again():
    assert lost_devices.remembered(after_three(A, B, C)) == {}


def test_nvidias_serial_number_comes_before_its_uuid():
    observed = running()
    query = nvidia_state.of(observed)["smi"]["query"]
    query["text"] = query["text"].replace("</gpu>", "<serial>1650781235168</serial></gpu>", 1)
    first, second, *_ = record = lost_devices.remembered(observed)["devices"]
    assert list(second["ids"]) == ["UUID"]
    observed["journal"]["devices"], observed["accelerators"], observed["vendors"] = record, [], {}
    (fault,) = lost_devices.named(observed, [SHORT])
    assert f"{first['address']} with serial number 1650781235168, UUID {first['ids']['UUID']}" in fault.message
