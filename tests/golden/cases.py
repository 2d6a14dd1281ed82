"""What each golden file holds."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from tests.simulation.history import Fault, Run
from tests.unit import ascend_nodes, nvidia_nodes, observations, rdma_nodes

from . import planner
from .page import Page
from .recording import recording

FILES = Path(__file__).with_name("files")
_OPTIONS = {
    "kernel_args": ["hugepagesz=1G", "hugepages=16"],
    "kernel_sysctls": {"vm.max_map_count": 1048576},
    "container_runtime_handlers": {"other": "/usr/sbin/runc"},
    "node_labels_extra": {"site.example/team": "ml"},
    "node_labels_taints": ["site.example/gpu=true:NoSchedule"],
    "device_access_render_gid": 993,
    "device_access_renumber": True,
    "device_plugins_priority_class": "accel",
    "device_plugins_priority": 1000,
    "device_plugins_pull_registry": "registry.example",
    "device_plugins_pull_username": "puller",
    "device_plugins_pull_password": "not-a-real-password",
}
_MIG = {"nvidia_mig_layout": {"all": {"3g.40gb": 2}}, "device_plugins_nvidia_mig_strategy": "mixed"}
_IMAGE_TOOLS = {"amd": "rvs", "nvidia": "dcgmi", "ascend": "ascend-dmi"}


def _life(kind: str, *, joined: bool = True, terse: bool = False) -> str:
    """The upgrade moves the kernel and the driver."""
    with recording(kind, Page(terse=terse), joined=joined) as node:
        for title, playbook, target in (("Set-up", "node_setup", 0), ("Upgrade", "rolling_upgrade", 3)):
            node.run(title, Run(playbook, target, check=True))
            node.run(title, Run(playbook, target))
            if not target:
                node.run("Converged", Run(playbook))
        node.run("Rollback", Run("rollback", 3, check=True))
        node.run("Rollback", Run("rollback", 3))
        node.run("Burn-in", Run("burn_in", burn_in=True, check=True))
        node.run("Burn-in", Run("burn_in", burn_in=True))
        if joined and kind in _IMAGE_TOOLS:
            node.run("Monitoring", Run("node_setup"), monitoring_enabled=True)
            # No simulated kubelet runs such a Job.
            killed = Run("burn_in", burn_in=True, faults=(Fault("kill", "start", on="POST /apis/batch", after=True),))
            node.run("Burn-in, up to its Job", killed, burn_in_images={_IMAGE_TOOLS[kind]: "registry.example/load:1"})
        return str(node.page)


def _options() -> str:
    with recording("amd", Page(terse=True), operator=True) as node:
        node.run("Set-up", Run("node_setup"), **_OPTIONS, monitoring_enabled=True)
        node.run("Converged", Run("node_setup"), **_OPTIONS, monitoring_enabled=True)
        return str(node.page)


def _mig() -> str:
    with recording("nvidia", Page(terse=True)) as node:
        node.run("Set-up", Run("node_setup", check=True), **_MIG)
        return str(node.page)


def _plans(**nodes: tuple[dict, dict]) -> str:
    page = Page()
    for title, (observed, variables) in nodes.items():
        page.heading(title, 1)
        found = planner.plan(observed, variables)
        for change in found.pop("changes"):
            page.value(f"[{change['role']}] {change['disruption']} {change['summary']!r}", change["operation"])
            if change["diff"]:
                page.diff(*change["diff"])
        for label, value in found.items():
            page.value(f"{label}:", value)
    return str(page)


def _planned_mig() -> str:
    variables = nvidia_nodes.INVENTORY | _MIG
    return _plans(
        mixed=(nvidia_nodes.running(instances=["3g.40gb"] * 2), variables),
        single=(
            nvidia_nodes.running(instances=["3g.40gb"] * 2),
            variables | {"device_plugins_nvidia_mig_strategy": "single"},
        ),
    )


def _planned_hami() -> str:
    hami = {"device_plugins_hami_version": "2.9.0"}
    return _plans(
        nvidia=(nvidia_nodes.running(), nvidia_nodes.INVENTORY | {"nvidia_toolkit_version": "1.20.0"} | hami),
        ascend=(ascend_nodes.working(), ascend_nodes.INVENTORY | hami),
    )


def _planned_rdma() -> str:
    with_doca = rdma_nodes.node(journal__resolved__mofed="3.2.1")
    with_doca["packages"]["versions"] |= rdma_nodes.DOCA
    host = {"mofed_disable_acs": True, "mofed_device_gid": 2000}
    return _plans(
        inbox=(rdma_nodes.node(journal__resolved__mofed="inbox"), {"mofed_version": "inbox"}),
        host_settings=(rdma_nodes.node(), {"mofed_version": "inbox", **host}),
        doca=(rdma_nodes.node(), {"mofed_version": "3.2.1"}),
        doca_installed=(with_doca, {"mofed_version": "3.2.1"}),
        mlnx_ofed=(rdma_nodes.node(), {"mofed_version": "24.10-4.1.4.0", "mofed_tarball_sha256": "ab" * 32}),
    )


def _planned_rpm() -> str:
    old, new = "5.14.0-570.17.1.el9_6.x86_64", "5.14.0-570.25.1.el9_6.x86_64"
    rhel = {
        "platform": {"distribution": "rhel", "version": "9.6", "codename": "", "architecture": "x86_64"},
        "kernel": old,
        "boot__next_kernel": old,
        "automatic_updates": True,
        "packages__versions": {f"{name}-{old}": "1" for name in ("kernel", "kernel-core", "kernel-modules")},
        "packages__kernel_metapackages": [],
        "packages__holds_need": ["python3-dnf-plugin-versionlock"],
    }
    kernel = {"kernel_version": new, "kernel_args": ["hugepages=16"], "kernel_vendor_args": True}
    return _plans(
        amd=(observations.bare(**rhel), kernel),
        nvidia=(nvidia_nodes.bare(**rhel), kernel | nvidia_nodes.INVENTORY | {"nvidia_toolkit_version": "1.20.0"}),
    )


CASES = {
    **{kind: partial(_life, kind) for kind in ("amd", "nvidia", "ascend")},
    "cpu": partial(_life, "cpu", terse=True),
    "standalone": partial(_life, "amd", joined=False, terse=True),
    "options": _options,
    "mig": _mig,
    "planned_mig": _planned_mig,
    "planned_hami": _planned_hami,
    "planned_rdma": _planned_rdma,
    "planned_rpm": _planned_rpm,
}
