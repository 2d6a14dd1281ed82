"""Which differences between stored and present ids count as a replaced device. All ids are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components import burn_in_evidence, replacement
from ansible_collections.accel.nodes.plugins.plugin_utils._core.burn_in_record import Record
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import burn_in
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import labels

from tests.unit.observations import converged, settings
from tests.unit.placements import placed

A, B, C = (("692400000" + digits, digits[0] * 16) for digits in ("111", "222", "333"))  # serial number and unique id
OLD_PASS = {"format": 1, "outcome": "passed", "level": "soak", "seconds": 9, "at": "T", "identity": "i", "reason": ""}
OLD_PASS |= {"run": "r", "running": False}


def node(*gpus, stored=(A[0], B[0]), partitions=1, **changes):
    observed = converged(journal__serials=list(stored), journal__device_count=len(stored), **changes)
    observed["accelerators"] = [
        observed["accelerators"][0] | {"pci_address": f"0000:1{n}:00.0"} for n in range(len(gpus))
    ]
    addressed = list(zip((each["pci_address"] for each in observed["accelerators"]), gpus, strict=True))
    observed["vendors"]["amd"] = {
        "gpus": {address: {"serial": serial, "unique_id": unique} for address, (serial, unique) in addressed},
        "kfd": [
            {"pci_address": address, "unique_id": unique and f"{unique[:-1]}{part}" if part else unique}
            for address, (_, unique) in addressed
            for part in range(partitions)
        ],
    }
    return observed


@pytest.mark.parametrize(
    "observed",
    [
        pytest.param(node(A, B), id="the same"),
        pytest.param(node(B, A), id="changed places"),
        pytest.param(node(A, B, partitions=8), id="another partition mode"),
        pytest.param(node(A, (None, None)), id="one does not answer"),
        pytest.param(node(A), id="one is gone"),
        pytest.param(node(A, B, stored=(A[1], B[1])), id="a driver that reads the serial numbers"),
        pytest.param(node((A[1], A[1]), (None, B[1])), id="a driver that does not"),
        pytest.param(node(A, B, stored=()), id="never verified"),
    ],
)
def test_no_replacement(observed):
    assert replacement.notes(observed) == []


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        (node(A, C), [("0000:11:00.0", B[0], C[0])]),
        (node(C, B, stored=(A[1], B[1])), [("0000:10:00.0", A[1], C[0])]),
        (node(C, stored=(A[0],)), [("0000:10:00.0", A[0], C[0])]),
        (node(A, B, C), [("0000:12:00.0", None, C[0])]),
    ],
)
def test_replacements(observed, expected):
    assert [(each.device, each.old, each.new) for each in replacement.since_verification(observed)] == expected


def test_a_pass_without_ids_of_its_own_is_held_to_those_of_the_last_verification():
    assert burn_in.faults(node(A, B, journal__burn_in=OLD_PASS), placed()) == ()
    (fault,) = burn_in.faults(node(A, C, journal__burn_in=OLD_PASS), placed())
    assert f"was {B[0]} and is {C[0]}" in fault.message
    assert burn_in_evidence.recorded(node(A, B, journal__burn_in=OLD_PASS), Record()).stored == OLD_PASS


def test_reinstalling_the_host_does_not_hide_a_replacement():
    kept = Node("n1")
    labels.show_burn_in(settings(), converged(), kept, Record("passed", "quick", run="r", serials=(A, B)))
    assert burn_in.faults(node(A, B, stored=()), placed(kept)) == ()
    assert burn_in.faults(node(A, C, stored=()), placed(kept))


@pytest.mark.parametrize("damage", [{"serials": "abc"}, {"serials": [[]]}, {"serials": [[1]]}, {"fabric": "x y"}])
def test_a_damaged_record_is_refused(damage):
    with pytest.raises(Refusal, match="cannot be read"):
        burn_in_evidence.recorded(converged(journal__burn_in=OLD_PASS | damage), Record())
