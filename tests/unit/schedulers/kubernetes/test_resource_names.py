"""The resource names that a change takes away, and the workloads that it would strand. The nodes are synthetic."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox import kubernetes as rdma
from ansible_collections.accel.nodes.plugins.plugin_utils._components.nvidia import mig
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Change, Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import HostPlan, Plan, Reboot
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.node import Node
from ansible_collections.accel.nodes.plugins.plugin_utils._kube.pods import COMPONENT, Pod
from ansible_collections.accel.nodes.plugins.plugin_utils._schedulers.kubernetes import stranding

from tests.unit import ascend_nodes, nvidia_nodes, rdma_nodes
from tests.unit.controllers import host_state
from tests.unit.observations import settings, snapshot
from tests.unit.placements import placed

REPLACING = Plan(HostPlan("k"), (Change("device_plugins", "replace it", Disruption.RESTART),))
REBOOTING = Plan(HostPlan("k", reboot=Reboot("k", (), ())))
HAMI = {"device_plugins_hami_version": "2.8.3"}
MIXED = {"device_plugins_nvidia_mig_strategy": "mixed"}


def going(observed, names, plan=REPLACING, *, labels=None, others=(), objects=None, **variables):
    """Give the names that a node loses, of those that its one workload holds."""
    running = [Pod("ml", "train", owner="ReplicaSet", claims=dict.fromkeys(names, 1)), *others]
    node = Node("n", labels=labels or {}, allocatable=dict.fromkeys(names, "8"))
    host = host_state("n", "upgrade", observed=observed, node=node, plan=plan, **variables)
    host.placement = placed(node, running)
    (changes,) = stranding.name_changes(SimpleNamespace(get=(objects or {}).get), [host])
    if changes.going:
        with pytest.raises(Refusal, match=r"ml/train asks for .*accel_drain_force=true"):
            stranding.require_consent(host, changes)
    return changes.going


def test_hami_renames_ascends_chips_both_ways():
    observed, huawei, hami = ascend_nodes.working(), "huawei.com/Ascend910", "huawei.com/Ascend910B3"
    assert going(observed, [huawei], **HAMI) == {huawei}
    assert going(observed, [hami, f"{hami}-memory"]) == {hami, f"{hami}-memory"}
    assert going(observed, [hami, f"{hami}-memory"], **HAMI) == going(observed, [huawei]) == set()


def test_a_driver_that_is_down_takes_no_name_away():
    assert going(ascend_nodes.bare(), ["huawei.com/Ascend910"]) == set()


def test_hamis_slices_go_with_it_and_an_adapter_in_nvidias_domain_stays():
    names, labels = (
        ["nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/hostdev"],
        {"accel.nodes/hami-nvidia-plugin": "true"},
    )
    assert going(nvidia_nodes.running(), names, labels=labels) == {"nvidia.com/gpumem"}
    assert going(nvidia_nodes.running(), names, labels=labels, **HAMI) == set()


@pytest.mark.parametrize(
    ("layout", "lost"),
    [
        ({"all": {"3g.40gb": 2}}, {"nvidia.com/gpu", "nvidia.com/mig-1g.10gb"}),
        ({"all": {"1g.10gb": 7}, "0": {}}, set()),
        ({}, {"nvidia.com/mig-1g.10gb"}),
        (None, set()),
    ],
)
def test_a_mig_layout_decides_the_names(layout, lost):
    names = ["nvidia.com/gpu", "nvidia.com/mig-1g.10gb"]
    assert going(nvidia_nodes.running(), names, REBOOTING, nvidia_mig_layout=layout, **MIXED) == lost


@pytest.mark.parametrize("restores_layout", [False, True])
def test_a_rollback_of_the_layout_takes_its_instances(restores_layout):
    observed, name = nvidia_nodes.running(), "nvidia.com/mig-1g.10gb"
    files = {unit.path: None for unit in mig.units({0: ()}) if restores_layout}
    observed["journal"]["previous"] = snapshot(files=files)
    plan = replace(REBOOTING, host=replace(REBOOTING.host, direction="rollback"))
    assert going(observed, [name], plan, **MIXED) == ({name} if restores_layout else set())


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        ({"device_plugins_rdma_resource": "rdma/compute"}, {"site.example/ib"}),
        ({"device_plugins_rdma_enabled": False}, {"site.example/ib"}),
        ({"device_plugins_rdma_hca_max": 10}, set()),
        (
            {
                "device_plugins_rdma_resource": "rdma/compute",
                "device_plugins_rdma_extra_resources": {"site.example/ib": {"ifNames": ["ib1"]}},
            },
            set(),
        ),
    ],
)
def test_the_rdma_plugins_old_name_is_read_from_its_configuration(change, lost):
    before = {"mofed_version": "inbox", "device_plugins_rdma_resource": "site.example/ib"}
    objects = rdma.MellanoxKubernetes().plugins(settings(**before), rdma_nodes.node()).objects
    maps = tuple(body["metadata"]["name"] for body in objects.values())
    ours = Pod("kube-system", "rdma", owner="DaemonSet", labels={COMPONENT: rdma.COMPONENT}, config_maps=maps)
    names = ["site.example/ib", "rdma/theirs"]
    assert going(rdma_nodes.node(), names, others=[ours], objects=objects, **before | change) == lost
