"""Which packages burn-in asks for on each stack, and from where."""

import subprocess
from dataclasses import replace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._burn_in import control
from ansible_collections.accel.nodes.plugins.module_utils._packages import deb_store
from ansible_collections.accel.nodes.plugins.module_utils._packages.model import select
from ansible_collections.accel.nodes.plugins.module_utils._state import journal
from ansible_collections.accel.nodes.plugins.module_utils._system import platform
from ansible_collections.accel.nodes.plugins.plugin_utils._components.amd.burn_in import with_rvs_repository
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Driver, Package, Repository
from ansible_collections.accel.nodes.plugins.plugin_utils._core.plans import Target
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.burn_in import loads, tools

from tests.unit import rdma_nodes
from tests.unit.observations import converged, settings, situation, transaction
from tests.unit.workflows.burn_in.test_verdicts import Run

DCGM = "datacenter-gpu-manager-4"
OLD_DCGM = {f"{DCGM}-core": "1:4.2.0-1", f"{DCGM}-cuda12": "1:4.2.0-1"}
SDK = {"amdrocm-base7.14": "7.14.0-3"}


def having(versions):
    observed = converged()
    observed["packages"]["versions"] = dict(versions)
    return observed


def wanted(stack, found, installed=(), level="standard", **variables):
    needs = tools.needed(settings(burn_in_level=level, **variables), having(installed), stack, found)
    return {package.name.removeprefix(f"{DCGM}-"): package.version for package in needs.packages}


@pytest.mark.parametrize(
    ("rocm", "name"), [("7.2.4", "rocm-validation-suite"), ("7.14.1", "amdrocm7-rvs"), ("10.0.0", "amdrocm10-rvs")]
)
def test_rvs_has_another_package_in_each_era(rocm, name):
    assert wanted({"rocm": rocm}, {"rvs": None}) == {name: "*"}


def test_an_rvs_of_another_era_is_replaced_unless_it_is_the_sites_own():
    arguments = {"rocm": "7.14.0"}, {"rvs": "/opt/rocm/bin/rvs"}
    assert wanted(*arguments, {"rocm-validation-suite": "1"}) == {"amdrocm7-rvs": "*"}
    assert wanted(*arguments, {"rocm-validation-suite": "1"}, burn_in_paths=["/opt/rocm/bin"]) == {}
    assert wanted(*arguments) == {}


def test_dcgm_comes_with_its_closed_plugins_for_the_drivers_cuda_and_in_one_version():
    assert list(wanted({"nvidia": "570.1"}, {"dcgmi": None}, level="quick")) == ["cuda12"]
    assert list(wanted({"nvidia": "570.1"}, {"dcgmi": None})) == ["cuda12", "proprietary", "proprietary-cuda12"]
    added = wanted({"nvidia": "580.1"}, {"dcgmi": "/usr/bin/dcgmi"}, OLD_DCGM)
    assert added == dict.fromkeys(["cuda13", "proprietary", "proprietary-cuda13"], "1:4.2.0-1")


@pytest.mark.parametrize(
    ("sdk", "rvs"),
    [
        ("packages-multi-arch/ubuntu2404", "rvs/packages/deb"),
        ("packages-multi-arch/rhel9/x86_64", "rvs/packages/rpm/x86_64"),
        ("core/packages/ubuntu2604", "extras/rvs/packages/ubuntu2604"),
        ("core/packages/rhel9/x86_64", "extras/rvs/packages/rhel9/x86_64"),
        ("apt/7.2.4", None),
    ],
)
def test_the_repository_of_rvs_is_beside_that_of_the_core_sdk(sdk, rvs):
    own = Repository("rocm", f"https://m.test/amd/rocm/{sdk}", "stable", (), "key")
    first, *found = with_rvs_repository(Driver("rocm", {}, (own,), "", (), ())).repositories
    assert first == own
    assert [(each.url, each.key_url) for each in found] == [(f"https://m.test/amd/rocm/{rvs}", "key")] * bool(rvs)


def test_the_solver_is_kept_to_the_installed_core_sdk():
    state = situation(converged())
    state.observed["packages"]["versions"] = dict(SDK)
    assert [family["wanted"] for family in tools.request(state, {"rocm": "7.14.0"}, [])["families"]] == ["7.14.0-3"]


@pytest.mark.parametrize("declared", ["7.14.0", "6.4.3", None])
def test_a_burn_in_that_changes_no_stack_knows_where_the_installed_sdks_rvs_is(declared):
    unmanaged = Target.unchanged(converged())
    state = replace(situation(converged()), settings=settings(rocm_version=declared), target=unmanaged)
    sources = tools.request(state, {"rocm": "7.14.0"}, [Package("amdrocm7-rvs")])["sources"]
    assert [each["name"] for each in sources] == (["amdgpu", "rocm", "rvs"] if declared else [])


@pytest.mark.parametrize("images", [{}, {"rvs": "registry.test/rvs:1"}])
def test_the_core_sdks_directories_are_given_to_the_host_and_not_to_an_image(images):
    devices = Run().spec["devices"]
    task = loads.steps(settings(burn_in_images=images), "amd", devices, 1000, {"rocm": "10.1.0"}, again=False)[0][0]
    for directory in ("/opt/rocm/extras-10/bin", "/opt/rocm/core-10.1/lib"):
        assert (directory in task["script"]) == (not images)


def test_a_tool_that_the_next_set_up_would_hold_is_held_at_once():
    observed = rdma_nodes.node(journal__owned__holds={"mofed": sorted(rdma_nodes.DOCA)})
    new = transaction(install={"perftest": "4.5+0.17-1", "stress-ng": "1"})
    (change,) = tools.holds(situation(observed, mofed_version="3.2.1"), new)
    installed = rdma_nodes.DOCA | new["install"]
    assert select(installed, change.operation.selectors) == {*rdma_nodes.DOCA, "perftest"}


@pytest.mark.parametrize(("before", "tied"), [("7.0.2", ["amdrocm-blas", "amdrocm7-rvs"]), ("7.14.0", [])])
def test_a_rollback_of_rocm_takes_the_tools_that_depend_on_it(monkeypatch, before, tied):
    observed = having(SDK)
    observed["journal"]["previous"] = {"stack": {"rocm": before}, "packages": {"amdrocm-blas": "old"}, "drivers": []}
    new = transaction(install={"amdrocm7-rvs": "1.5.122-579", "amdrocm-blas": "7.14.0-3", "stress-ng": "1"})
    assert tools.tied_to_the_last_change(observed, new) == tied

    monkeypatch.setattr(journal, "load", lambda: observed["journal"])
    monkeypatch.setattr(journal, "save", observed["journal"].update)
    control.undo_with_the_stack(packages=tied)
    assert observed["journal"]["previous"]["packages"] == dict.fromkeys(tied) | {"amdrocm-blas": "old"}
    assert observed["journal"]["previous"]["drivers"] == tied


def test_a_downloaded_package_is_searched_for_the_programs(tmp_path, monkeypatch):
    root = tmp_path / "root"
    for directory in ("DEBIAN", "opt/gpu_burn"):
        (root / directory).mkdir(parents=True)
    (root / "DEBIAN/control").write_text(
        "Package: site\nVersion: 1\nArchitecture: all\nMaintainer: m\nDescription: d\n"
    )
    (root / "opt/mpirun.openmpi").touch()
    (root / "opt/all_reduce_perf").symlink_to("elsewhere/rvs")
    monkeypatch.setattr(deb_store, "STORE", tmp_path)
    monkeypatch.setattr(platform, "is_rpm", lambda: False)
    subprocess.run(["dpkg-deb", "--build", root, deb_store.path("site", "1")], check=True, capture_output=True)
    programs = ["/opt/all_reduce_perf", "gpu_burn", "mpirun", "rvs"]
    assert control.not_packaged(programs=programs, packages=[["site", "1"]]) == ["gpu_burn", "rvs"]
