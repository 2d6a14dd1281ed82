"""Values as people type them give what the clean form gives."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal

from tests.unit.observations import settings


@pytest.mark.parametrize(("vendor", "device"), [("15B3", 1021), ("0x15b3", "0x1021"), (" 0X15B3 ", ["1021", "0x1021"])])
def test_pci_ids_take_either_case_and_0x(vendor, device):
    loaded = settings(device_plugins_rdma_selectors={"vendors": vendor, "deviceIDs": device})
    assert loaded.device_plugins_rdma_selectors == {"vendors": ["15b3"], "deviceIDs": ["1021"]}


@pytest.mark.parametrize(("typed", "meant"), [("{vendors: 0x15b3}", "15b3"), ("{deviceIDs: [101b, 0x1021]}", "1021")])
def test_a_pci_id_that_yaml_turned_into_decimal_is_refused(typed, meant):
    with pytest.raises(Refusal, match=f"^device_plugins_rdma_selectors.*how YAML reads 0x{meant}.*Write '{meant}'"):
        settings(device_plugins_rdma_selectors=typed)


@pytest.mark.parametrize(
    "typed",
    [
        "[::1],.lan,10.0.0.0/8",
        "[::1], .lan,\n10.0.0.0/8,",
        ["[::1]", ".lan", "10.0.0.0/8"],
        '["[::1]", ".lan", "10.0.0.0/8"]',
    ],
)
def test_no_proxy_becomes_hosts_between_commas(typed):
    assert settings(accel_no_proxy=typed).accel_no_proxy == "[::1],.lan,10.0.0.0/8"


def test_ignored_holders_lose_the_spaces_around_them():
    assert settings(accel_drain_ignore_holders="nvtop, my agent,").accel_drain_ignore_holders == ["nvtop", "my agent"]


@pytest.mark.parametrize("typed", ["0x" + "ab12" * 10, "AB12\u00a0" * 10])
def test_a_fingerprint_as_gpg_or_a_web_page_gives_it(typed):
    assert settings(rocm_key_fingerprints=[typed]).rocm_key_fingerprints == ["AB12" * 10]


def test_a_list_on_the_command_line_may_have_spaces_after_its_commas():
    assert settings(accel_verify_waive="ecc, pcie,").accel_verify_waive == ["ecc", "pcie"]
