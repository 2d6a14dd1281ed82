"""The node's RDMA probes when they fail, on synthetic sysfs trees. A directory stands for a file that fails."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._containerd import service
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._hardware import pci, rdma_ports, rdma_topology
from ansible_collections.accel.nodes.plugins.module_utils._vendors import mellanox
from ansible_collections.accel.nodes.plugins.module_utils._vendors.shipped_models import MODELS

from tests.unit import sysfs
from tests.unit.components.mellanox.test_captures import ACTIVE, add_device
from tests.unit.rdma_nodes import failing, judge, node, planned

BRIDGE = "0000:22:01.0"


def adapter(root):
    function = sysfs.add_function(root, "0000:40:00.0", "15b3:1021", "0207")
    add_device(root, function, "mlx5_0", {f"ports/1/{name}": value for name, value in ACTIVE.items()})
    return function


def warnings(root):
    observed = node(*({**state, "pci_id": "15b3:1021"} for state in rdma_ports.ports(root)))
    return judge(observed, mofed_fabric_port_count=1).warnings


@pytest.mark.parametrize("name", ["vpd", "infiniband/mlx5_0/ports/1/counters/link_downed"])
def test_a_file_that_fails_is_told_from_one_that_is_absent(tmp_path, name):
    path = adapter(tmp_path) / name
    assert warnings(tmp_path) == ()
    path.mkdir(parents=True)
    (warning,) = warnings(tmp_path)
    assert f"{path.name} (Is a directory)" in warning


def test_a_bridge_whose_acs_cannot_be_read_is_not_taken_to_have_none(tmp_path):
    upstream = sysfs.add_function(tmp_path, "0000:21:00.0", "1000:c030", "0604")
    for port, function, pci_id, kind in (
        ("22:00", "23:00", "10de:2330", "0302"),
        ("22:01", "24:00", "15b3:1021", "0207"),
    ):
        bridge = sysfs.add_function(tmp_path, f"0000:{port}.0", "1000:c030", "0604", parent=upstream)
        sysfs.add_function(tmp_path, f"0000:{function}.0", pci_id, kind, parent=bridge)
    (upstream / BRIDGE / "config").mkdir()
    found = pci.discover(MODELS, tmp_path)
    observed = node(host={"acs": rdma_topology.acs(found["accelerators"], found["rdma_adapters"], tmp_path)})
    assert [BRIDGE in warning for warning in judge(observed, mofed_fabric_port_count=2).warnings] == [True]
    assert failing(observed, mofed_disable_acs=True) == [("acs", None)]
    with pytest.raises(Refusal, match=f"{BRIDGE} cannot be read"):
        planned(observed, mofed_disable_acs=True)


def test_a_limit_that_systemd_does_not_tell_restarts_nothing(tmp_path, monkeypatch):
    (tmp_path / "systemctl").write_text(
        "#!/bin/sh\necho 'Failed to get properties: Connection timed out' >&2; exit 1\n"
    )
    (tmp_path / "systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(service, "units", lambda name: {name: service.Unit(loaded=True)})
    with pytest.raises(Refusal, match="Connection timed out"):
        mellanox._memlock()
