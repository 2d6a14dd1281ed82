"""The audit's readings of the other vendors' observations. They are synthetic."""

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend.audit import AscendAudit
from ansible_collections.accel.nodes.plugins.plugin_utils._components.audit_support import Firmware
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox.audit import MellanoxAudit
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia.audit import NvidiaAudit

from tests.unit.observations import bare, settings


def nvidia(driver, model="H100", **own):
    return bare(
        accelerators=[{"vendor": "nvidia", "model": model}],
        modules={"nvidia": {"loaded": driver and f"{driver}/A", "on_disk": None}},
        vendors={"nvidia": {"other_owner": None, "runtime": None, "smi": {}} | own},
    )


def ascend(driver, system="22.04", **records):
    own = {"records": {"driver": f"Version={driver}\n", **records}, "npu_smi": {}, "account": {"uid": 1001, "gid": 7}}
    return bare(accelerators=[{"vendor": "ascend", "model": "910B"}], vendors={"ascend": own}, platform__version=system)


@pytest.mark.parametrize(
    ("driver", "model", "cuda", "colour"),
    [
        ("570.211.01", "H100", "12.8.1", "green"),
        ("570.211.01", "H100", "11.0", "green"),
        ("570.211.01", "H100", "12.9", "yellow"),
        ("570.211.01", "H100", "13.0", "red"),
        ("570.211.01", "H100", "13.7", "red"),
        ("470.82.01", "A100", "11.8", "yellow"),
        ("470.82.01", "A100", "12.0", "red"),
        ("580.105.08", "V100", "12.9", "green"),
        ("580.105.08", "V100", "13.0", "red"),
        ("590.48.01", "H100", "14.0", "yellow"),
        (None, "H100", "12.0", "red"),
    ],
)
def test_cuda_images(driver, model, cuda, colour):
    assert NvidiaAudit().serves(settings(), nvidia(driver, model), cuda).colour == colour


def test_the_inventory_can_add_a_cuda_release():
    chosen = settings(accel_catalogue={"cuda": {"releases": [{"version": "14.0", "branch": "590"}]}})
    assert NvidiaAudit().serves(chosen, nvidia("590.48.01"), "14.0").colour == "green"


@pytest.mark.parametrize(
    ("driver", "model", "colour"),
    [("580.105.08", "H100", "green"), ("999.1", "H100", "yellow"), ("590.48.01", "V100", "red")],
)
def test_nvidias_branch_is_rated(driver, model, colour):
    assert NvidiaAudit().rating(settings(), nvidia(driver, model)).colour == colour


def test_an_operators_driver_is_not_expected_on_disk():
    assert NvidiaAudit().foreign_modules(nvidia("580.105.08", other_owner="operator")) == ["nvidia"]
    assert NvidiaAudit().foreign_modules(nvidia("580.105.08", other_owner="runfile")) == []


@pytest.mark.parametrize(("cann", "colour"), [("8.2.rc1", "green"), ("8.1.RC1", "green"), ("9.0.0", "yellow")])
def test_cann_images(cann, colour):
    assert AscendAudit().serves(settings(), ascend("25.0.RC1.1"), cann).colour == colour


@pytest.mark.parametrize(
    ("observed", "colour"),
    [(ascend("25.2.0"), "green"), (ascend("25.2.0", "18.04"), "yellow"), (ascend("22.0.1"), "yellow")],
)
def test_the_ascend_stack_is_rated(observed, colour):
    assert AscendAudit().rating(settings(accel_allow_untested=True), observed).colour == colour


def test_an_ascend_driver_alone_is_declared_without_the_rest():
    ((first, *_),) = AscendAudit().declarations(settings(), ascend("25.2.0"))
    assert first == {
        "cann_version": "8.2.RC1",
        "cann_driver_version": "25.2.0",
        "cann_uid": 1001,
        "cann_gid": 7,
        "cann_components": ["firmware"],
    }


def test_an_adapters_firmware_is_read_once_and_a_software_device_has_none():
    port = {"device": "mlx5_0", "pci_address": "0000:21:00.0", "firmware": "28.43.1014", "management": False}
    observed = bare(
        rdma_adapters=[{"vendor": "mellanox", "pci_address": "0000:21:00.0", "pci_id": "15b3:1021"}],
        vendors={"mellanox": {"ports": [port, port, port | {"device": "rxe0", "pci_address": None}]}},
    )
    assert MellanoxAudit().firmware(observed) == [Firmware("mlx5_0", "15b3:1021", "firmware", "28.43.1014")]
