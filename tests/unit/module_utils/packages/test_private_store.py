"""Only root can read the packages that a node keeps. The package and its password are synthetic."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest
from ansible_collections.accel.nodes.plugins.module_utils import _operations
from ansible_collections.accel.nodes.plugins.module_utils._packages import deb_store, rpm, rpm_store
from ansible_collections.accel.nodes.plugins.module_utils._system.commands import Output

from tests.simulation.history import Fleet, Run

UNPUBLISHED = SimpleNamespace(run=lambda *_, **__: Output(100, "", "no repository has it"))


def modes(store):
    return [path.stat().st_mode & 0o777 for path in (store, *store.iterdir())]


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg-deb")
def test_a_repacked_deb_is_private(tmp_path, monkeypatch):
    (tmp_path / "agent.conf").write_text("password MadeUp")
    control = "Package: agent\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: synthetic\n"
    answers = {"-W": "agent", "--listfiles": f"{tmp_path}/agent.conf", "--status": control, "--control-path": ""}

    def check(argv, **_):
        return answers[argv[1]] if argv[0] == "dpkg-query" else subprocess.check_output(argv)

    monkeypatch.setattr(deb_store, "check", check)
    monkeypatch.setattr(deb_store, "STORE", tmp_path / "store")
    deb_store.keep_installed(UNPUBLISHED, {"agent": "1"})
    assert modes(tmp_path / "store") == [0o700, 0o600]


def test_a_repacked_rpm_is_private_also_in_a_store_that_was_open(tmp_path, monkeypatch):
    (tmp_path / "store").mkdir(0o755)
    monkeypatch.setattr(rpm_store.rpm_repack, "repack", lambda _, target: target.write_text("MadeUp"))
    monkeypatch.setattr(rpm_store, "STORE", tmp_path / "store")
    rpm_store.keep_installed(UNPUBLISHED, [rpm.Rpm("agent", "1-1", "noarch")])
    assert modes(tmp_path / "store") == [0o700, 0o600]


def test_an_open_store_is_found_and_closed(tmp_path, monkeypatch):
    private, store, log = _operations._module("_packages.private_store"), tmp_path / "store", tmp_path / "job.log"
    monkeypatch.setattr(private, "STORE", store)
    monkeypatch.setattr(private, "LOG", log)
    assert not private.is_open()
    store.mkdir()
    for path in (store, store / "agent_1.deb", log):
        path.touch()
        path.chmod(0o755)
    assert private.is_open()
    _operations.find("close_store")()
    assert (private.is_open(), modes(store), log.stat().st_mode & 0o777) == (False, [0o700, 0o600], 0o600)


@pytest.mark.parametrize("check", [False, True])
def test_a_set_up_closes_the_store_of_a_converged_node_without_a_gate(simulate, check):
    world, store = simulate(Fleet(("amd",))), "/var/lib/accel-nodes/packages"
    files, package = world.machines["n1"].files, f"{store}/agent_1.deb"
    files.write(package, "password MadeUp")
    files.set(store, mode=0o755)
    assert world.run(Run("node_setup"), check=check).verdicts == {"n1": "ok"}
    found = [files.stat(path).st_mode & 0o777 for path in (store, package)]
    assert found == ([0o755, 0o644] if check else [0o700, 0o600])
