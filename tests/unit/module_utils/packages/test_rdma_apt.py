"""Moves between DOCA releases, as this machine's apt solves them. The indexes and the dpkg database are synthetic.

doca-ofed needs its parts at exact versions: Azure/azhpc-images@8e9d055f components/install_doca.sh.
"""

import shutil

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._packages import apt_prepare, apt_sources, dpkg

from tests.unit import sysfs
from tests.unit.rdma_nodes import node, planned

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="it needs apt")

OLDER, NEWER = "3.1.0", "3.2.1"
PARTS = ("libibverbs1", "openmpi", "mstflint", "dpcp", "ibsim-doc", "a-part-that-nobody-has-listed")
# The vendor's repository has these too, and no part of the stack needs its versions.
BYSTANDERS = {"dkms": "9", "openvswitch-switch": "9"}


def parts(release):
    return {name: f"{number}.{release}" for number, name in enumerate(PARTS, 10)}


def stanzas(release, extra):
    needs = {"doca-ofed": ", ".join(["dkms", *(f"{name} (= {version})" for name, version in parts(release).items())])}
    versions = {**parts(release), "doca-ofed": f"{release}-1", **extra}
    common = "Architecture: all\nMaintainer: x\nDescription: x\n"
    return [f"Package: {n}\nVersion: {v}\nDepends: {needs.get(n, 'dkms')}\n{common}" for n, v in versions.items()]


def solve(tmp_path, monkeypatch, installed, wanted, **variables):
    offers = [f"{each}Filename: x.deb\nSize: 1\n" for each in stanzas(wanted, dict.fromkeys(BYSTANDERS, "8"))]
    places = {"Etc": "etc", "State": "state", "State::status": "dpkg/status", "Cache": "cache", "Log": "log"}
    files = {
        "dpkg/status": "\n".join(f"{each}Status: install ok installed\n" for each in stanzas(installed, BYSTANDERS)),
        "doca/Packages": "\n".join(offers),
        "etc/sources.list": f"deb [trusted=yes] file:{tmp_path}/doca ./",
        "apt.conf": "".join(f'Dir::{key} "{tmp_path}/{path}";\n' for key, path in places.items()),
    }
    sysfs.put(tmp_path, files)
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    monkeypatch.setenv("DPKG_ADMINDIR", str(tmp_path / "dpkg"))
    monkeypatch.setattr(dpkg, "_DATABASE", tmp_path / "dpkg")
    monkeypatch.setattr(apt_sources, "_ETC", tmp_path / "etc")
    request = planned(node(), mofed_version=wanted).request
    source = next(each for each in request["sources"] if each["role"] == "mofed")
    request["sources"] = [source | {"url": f"file:{tmp_path}/doca", "foreign": True}]
    request["wants"] = [want for want in request["wants"] if want["name"] == "doca-ofed"]
    return apt_prepare.prepare(request=request | variables, download=False)


@pytest.mark.parametrize("updates", ["none", "all"])
@pytest.mark.parametrize(("installed", "wanted"), [(NEWER, OLDER), (OLDER, NEWER)])
def test_all_that_the_release_needs_moves_and_nothing_else(tmp_path, monkeypatch, installed, wanted, updates):
    solved = solve(tmp_path, monkeypatch, installed, wanted, updates=updates)
    assert solved["install"] == {"doca-ofed": f"{wanted}-1", **parts(wanted)}
    assert solved["remove"] == []
