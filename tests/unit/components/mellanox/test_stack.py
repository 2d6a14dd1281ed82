import tarfile

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._packages import anchors, model
from ansible_collections.accel.nodes.plugins.module_utils._vendors import mellanox_tarball
from ansible_collections.accel.nodes.plugins.plugin_utils._components import health
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox import stack
from ansible_collections.accel.nodes.plugins.plugin_utils._components.mellanox.vendor import Mellanox
from ansible_collections.accel.nodes.plugins.plugin_utils._components.registry import observed_stack

from tests.unit import observations, sysfs
from tests.unit.observations import OLD, operations, settings, transaction
from tests.unit.rdma_nodes import DOCA, down, judge, node, planned

SHA = "ab" * 32
MLNX = {"mofed_version": "24.10-4.1.4.0", "mofed_tarball_sha256": SHA}


def resolve(version, system="ubuntu 22.04 x86_64", kernel=OLD, **variables):
    distribution, release, architecture = system.split()
    observed = node(
        platform={"distribution": distribution, "version": release, "codename": "", "architecture": architecture}
    )
    return stack.resolve(settings(mofed_tarball_sha256=SHA, **variables), observed, version, kernel)


def with_doca(**changes):
    observed = node(**changes)
    observed["packages"]["versions"] |= DOCA
    return observed


@pytest.mark.parametrize("observed", [node(down(0)), with_doca()])
def test_adapters_that_the_inventory_does_not_mention_change_nothing(observed):
    observed["vendors"]["mellanox"]["host"] = None
    plain = observations.converged()
    assert planned(observed, mofed_repo_url="http://mirror").changes == planned(plain).changes == ()
    assert observed_stack(observed) == observed_stack(plain)
    assert health.evidence(observed, judge(observed), None) == health.evidence(plain, judge(plain), None)
    assert (
        judge(observed).faults,
        Mellanox.kubernetes.offers(settings(), observed, 0).offers,
        Mellanox.kubernetes.plugins(settings(), observed).daemon_sets,
    ) == (
        (),
        (),
        {},
    )


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("24.10-4.1.4.0", "24.10-4.1.4.0"),
        ("MLNX_OFED_LINUX-23.07-0.5.1.2:", "23.07-0.5.1.2"),
        ("DOCA-3.2.1", "3.2.1"),
        (" Inbox", "inbox"),
    ],
)
def test_a_version_is_read_as_people_write_it(typed, meant):
    assert settings(mofed_version=typed).mofed_version == meant


@pytest.mark.parametrize("typed", [24.1, "24.10", "24.10.1", "latest", "3.2.1; reboot", "../3.2.1"])
def test_other_versions_are_refused(typed):
    with pytest.raises(Refusal, match="mofed_version"):
        settings(mofed_version=typed)


@pytest.mark.parametrize(
    ("version", "system", "key", "dkms"),
    [
        ("3.2.1", "ubuntu 22.04 x86_64", "3.2.1/ubuntu22.04/x86_64/GPG-KEY-Mellanox.pub", "mlnx-ofed-kernel"),
        ("3.2.3", "ubuntu 24.04 aarch64", "3.2.3/ubuntu24.04/arm64-sbsa/doca_keyring.gpg", "mlnx-ofed-kernel"),
        ("3.2.0", "rocky 9.6 x86_64", "3.2.0/rhel9/x86_64/repodata/repomd.xml.key", "mlnx-ofa_kernel"),
        ("2.9.3", "rhel 9.4 x86_64", "2.9.3/rhel9.4/x86_64/repodata/repomd.xml.key", ""),
    ],
)
def test_doca_comes_from_the_repository_of_its_release(version, system, key, dkms):
    (driver,) = resolve(version, system).drivers
    (repository,) = driver.repositories
    assert repository.key_url == f"https://linux.mellanox.com/public/repo/doca/{key}"
    assert repository.key_url.startswith(f"{repository.url}/")
    assert (repository.suite, driver.dkms_module) == ("./" if "ubuntu" in system else "", dkms)


def test_mlnx_ofed_comes_from_its_tarball():
    found = resolve("24.10-4.1.4.0", "rocky 9.4 x86_64")
    assert found.detail.source.endswith("/MLNX_OFED-24.10-4.1.4.0/MLNX_OFED_LINUX-24.10-4.1.4.0-rhel9.4-x86_64.tgz")
    assert found.drivers[0].repositories[0].url.endswith("/RPMS")


def test_the_tarball_is_fetched_only_until_it_is_unpacked():
    plan = planned(node(), **MLNX)
    (unpack,) = operations(plan.preparation, "unpack_mofed")
    assert [(artifact.path, artifact.sha256) for artifact in plan.artifacts] == [(unpack["archive"], SHA)]
    assert planned(node(host={"tarballs": [unpack["tree"]]}), **MLNX).artifacts == ()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: planned(node(), mofed_version="24.10-4.1.4.0"), "mofed_tarball_sha256"),
        (lambda: planned(with_doca(), mofed_version="inbox"), "vendor's stack 3.2.1"),
        (lambda: resolve("3.2.1", "openEuler 22.03 aarch64"), "no download"),
        (lambda: resolve("3.2.2", "rocky 9.8 x86_64", "5.14.0-687.5.3.el9_8.x86_64"), "does not build"),
        (
            lambda: planned(node(), mofed_version="3.2.1", transaction=transaction(install={"mlnx-fw-updater": "1"})),
            "flashes",
        ),
    ],
)
def test_what_cannot_work_is_refused(attempt, message):
    with pytest.raises(Refusal, match=message):
        attempt()


def test_the_inventory_can_overrule_a_pairing():
    row = {"stack": "doca", "releases": "3.2.2", "kernels": "5.14", "builds": True}
    rows = {"mellanox": {"kernels": [row]}}
    assert resolve("3.2.2", "rocky 9.8 x86_64", "5.14.0-687.5.3.el9_8.x86_64", accel_catalogue=rows).drivers


def test_ofed_is_built_first_and_the_gpu_driver_again():
    solved = transaction(install=DOCA, replaced=dict.fromkeys(DOCA))
    (build,) = operations(planned(node(), mofed_version="3.2.1", transaction=solved).changes, "build")
    assert (build["names"], build["rebuilt"]) == (["mlnx-ofed-kernel", "amdgpu"], ["amdgpu"])


def test_the_add_on_modules_are_built_unless_skipped():
    install = DOCA | dict.fromkeys(("iser-dkms", "knem-dkms", "kernel-mft-dkms"), "1")
    solved = transaction(install=install, replaced=dict.fromkeys(install))
    plan = planned(node(), mofed_version="3.2.1", transaction=solved, kernel_skip_modules=["knem"])
    assert plan.reboot.modules == ("mlnx-ofed-kernel", "amdgpu", "iser", "kernel-mft-dkms")


def test_a_module_that_the_older_release_lacks_is_not_built():
    observed = with_doca()
    observed["dkms"].append(observed["dkms"][0] | {"name": "fwctl"})
    solved = transaction(install=DOCA, remove=["fwctl-dkms"], replaced=dict.fromkeys([*DOCA, "fwctl-dkms"]))
    assert planned(observed, mofed_version="3.1.0", transaction=solved).reboot.modules == ("mlnx-ofed-kernel", "amdgpu")


def test_a_run_that_died_before_the_builds_still_owes_them():
    change = observations.upgrading()["journal"]["change"] | {"phase": "apply"}
    change["before"]["packages"] = dict.fromkeys(DOCA)
    (build,) = operations(planned(with_doca(journal__change=change), mofed_version="3.2.1").changes, "build")
    assert build["rebuilt"] == ["amdgpu"]


def test_out_of_scope_nothing_changes():
    assert planned(node(), scope={"rocm"}, mofed_version="3.2.1", mofed_netns_mode="shared").changes == ()


def wanted_versions(installed, broken=()):
    observed = node(packages__broken=list(broken))
    observed["packages"]["versions"] |= installed
    offers = [
        {"doca-ofed": "3.2.1-044000", "libibverbs1": "2510.0-2", "dkms": "3.2", "mlnx-fw-updater": "25"},
        {"mft": "9"},
    ]
    request = anchors.spelled_out(planned(observed, mofed_version="3.2.1").request, offers, observed["packages"])
    vendor = model.vendor_versions([pair for offer in offers for pair in offer.items()], request, observed["packages"])
    return {name: vendor.get(name) for name in model.strays(request["families"], observed["packages"])}


def test_members_follow_the_repository_when_the_release_changes():
    old = {"mlnx-ofed-basic": "24.10-4.1.4.0", "libibverbs1": "2410-1", "ibacm": "2410-1", "dkms": "2", "mft": "4"}
    assert wanted_versions(old | {"mlnx-fw-updater": "24"}) == {"mlnx-ofed-basic": None, "libibverbs1": "2510.0-2"}


def test_members_follow_a_metapackage_that_is_only_unpacked():
    assert wanted_versions(DOCA | {"libibverbs1": "2410-1"}, ["doca-ofed"]) == {"libibverbs1": "2510.0-2"}


def test_members_stay_when_the_release_does():
    assert wanted_versions(DOCA | {"libibverbs1": "2510.0-1"}) == {}


@pytest.mark.parametrize("prefix", ["", "./"])
def test_unpacking_gives_a_whole_tree_or_none(tmp_path, monkeypatch, prefix):
    monkeypatch.setattr(mellanox_tarball, "TREES", tmp_path / "trees")
    sysfs.put(
        tmp_path, {"in/DEBS/Packages": "", f"in/{mellanox_tarball.KEY}": "", "trees/1_a/x": "", "trees/2_b/x": ""}
    )
    archive = tmp_path / "artifact/ofed.tgz"
    archive.parent.mkdir()
    with tarfile.open(archive, "w:gz") as stream:
        stream.add(tmp_path / "in", f"{prefix}MLNX_OFED_LINUX-3")
    with pytest.raises(Refusal, match="RPMS"):
        mellanox_tarball.unpack(archive=str(archive), tree="3_c", packages="RPMS", keep=["2_"])
    assert mellanox_tarball.unpacked() == ["2_b"]
    mellanox_tarball.unpack(archive=str(archive), tree="3_c", packages="DEBS", keep=["2_"])
    assert (tmp_path / "trees/3_c/DEBS/Packages").exists()
    assert not archive.exists()
