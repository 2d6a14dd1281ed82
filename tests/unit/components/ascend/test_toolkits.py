"""Moving between CANN releases, with the product's steps run on synthetic trees in Huawei's two layouts."""

import re
import subprocess

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._vendors import ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend import installers, transition
from ansible_collections.accel.nodes.plugins.plugin_utils._components.ascend.vendor import Ascend
from ansible_collections.accel.nodes.plugins.plugin_utils._components.registry import observed_stack
from ansible_collections.accel.nodes.plugins.plugin_utils._workflows.audit import findings

from tests.lab.standins.ascend import layout
from tests.simulation.history import Fleet, Run
from tests.unit.ascend_nodes import NODES, install_info, situation, working
from tests.unit.observations import operations, settings, snapshot, summaries
from tests.unit.placements import placed

KEPT = {f"/kept/{key}-{v}.run": [f"{key}={v}"] for key in ("cann", "cann-kernels") for v in ("8.1.RC1", "8.2.RC1")}


class Home:
    """/usr/local/Ascend."""

    def __init__(self, path):
        self.path = path

    def install(self, *versions):
        for version in versions:
            layout.install_toolkit(self.path, version)
            layout.install_kernels(self.path, version)
        return self

    def observed(self):
        found = ascend._records(self.path)
        records = {f"npu__records__{name}": found.get(name, "") for name in ("toolkit", "kernels")}
        return working(**records, npu__toolkits=ascend.toolkits(), npu__kept=KEPT)

    def forward(self, version):
        variables = {"cann_driver_version": "25.2.0", "cann_components": ["toolkit", "kernels"]}
        return Ascend().changes(
            situation(self.observed(), cann_version=version, accel_allow_untested=True, **variables)
        )

    def backward(self, version):
        stack = observed_stack(self.observed()) | {"cann": version, "cann-kernels": version}
        return transition.backward(situation(self.observed()), snapshot(installers=True, stack=stack))

    def carry_out(self, stages):
        """Run the job's steps, with the stand-in's layout in place of each .run file."""
        for step in (step for job in operations(stages.configuration, "job") for step in job["steps"]):
            if step["title"].startswith("installing"):
                _, component, version = step["title"].split()
                getattr(layout, f"install_{component}")(self.path, version)
            else:
                subprocess.run(step["argv"], check=True)

    def defaults(self):
        """The release that a job gets from each of the two scripts that it may source."""
        scripts = {name: self.path / name / "set_env.sh" for name in ("ascend-toolkit", "cann")}
        return {name: path.read_text().split()[2] for name, path in scripts.items() if path.exists()}

    def trees(self):
        return sorted(path.parent.name for path in self.path.rglob("cann_uninstall.sh"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(ascend, "HOME", tmp_path / "Ascend")
    monkeypatch.setattr(installers, "HOME", tmp_path / "Ascend", raising=False)
    monkeypatch.setattr(installers, "MARKS", tmp_path / "marks")
    return Home(tmp_path / "Ascend")


def test_after_an_upgrade_to_the_new_layout_both_default_paths_give_the_new_release(home):
    home.install("8.1.RC1").carry_out(home.forward("8.5.0"))
    assert (home.defaults(), home.trees()) == ({"ascend-toolkit": "8.5.0", "cann": "8.5.0"}, ["cann-8.5.0"])
    assert not home.forward("8.5.0").configuration


@pytest.mark.parametrize("newer", ["8.2.RC1", "8.5.0"])
@pytest.mark.parametrize("way", ["backward", "forward"])
def test_going_back_removes_the_newer_toolkit(home, newer, way):
    stages = getattr(home.install(newer), way)("8.1.RC1")
    assert f"remove toolkit {newer}" in summaries(stages.configuration)[-1]
    home.carry_out(stages)
    assert (home.defaults(), home.trees()) == ({"ascend-toolkit": "8.1.RC1"}, ["8.1.RC1"])


def test_an_upgrade_within_a_layout_is_left_to_the_installer(home):
    (job,) = operations(home.install("8.1.RC1").forward("8.2.RC1").configuration, "job")
    assert [step["title"] for step in job["steps"]] == ["installing toolkit 8.2.RC1", "installing kernels 8.2.RC1"]


@pytest.mark.parametrize(("history", "wanted"), [(("8.1.RC1", "8.5.0"), "8.5.0"), (("8.1.RC1", "8.5.0"), "8.1.RC1")])
def test_a_default_path_that_was_left_at_another_release_is_drift(home, history, wanted):
    home.install(*history, wanted)
    assert len(set(home.defaults().values())) == 2
    home.carry_out(home.forward(wanted))
    assert set(home.defaults().values()) == {wanted}
    assert home.trees() == ["8.1.RC1", "cann-8.5.0"]  # it may be someone else's
    assert not home.forward(wanted).configuration


@pytest.mark.parametrize(("kept", "stray"), [("8.1.RC1", "8.5.0"), ("8.5.0", "8.1.RC1")])
def test_the_audit_reports_that_drift_where_the_toolkit_is_declared(home, kept, stray):
    def installed(**variables):
        results = findings.of_node(settings(**variables), home.observed(), placed())
        return " ".join(result.summary for result in results if result.check == "installed")

    declared = {"cann_version": kept, "cann_driver_version": "25.2.0", "accel_allow_untested": True}
    home.install("8.1.RC1", "8.5.0", kept)
    assert re.search(f"default path leads to toolkit.*{stray}", installed(**declared))
    assert "default path" not in installed() + installed(**declared, cann_components=["runtime"])
    home.carry_out(home.forward(kept))
    assert "default path" not in installed(**declared)


def test_a_rollback_does_not_install_through_the_links_of_a_toolkit_that_was_cut_short(home):
    layout.install_toolkit(home.path, "8.5.0")
    next(home.path.glob("cann/*/ascend_toolkit_install.info")).unlink()
    home.carry_out(home.backward("8.1.RC1"))
    assert home.defaults() == {"ascend-toolkit": "8.1.RC1"}


def test_an_uninstaller_that_fails_fails_the_job_only_once(home):
    (home.install("8.5.0").path / "cann/cann_uninstall.sh").write_text("exit 1\n")
    with pytest.raises(subprocess.CalledProcessError):
        home.carry_out(home.backward("8.1.RC1"))
    home.carry_out(home.backward("8.1.RC1"))
    assert home.defaults() == {"ascend-toolkit": "8.1.RC1"}


@pytest.mark.parametrize(("for_all", "owner", "modes"), [(None, 1000, []), (None, 0, []), (True, 1000, ["666"])])
def test_device_nodes_that_a_site_has_closed_are_opened_only_on_request(for_all, owner, modes):
    observed = working(npu__install_info=install_info("yes"))
    observed["vendors"]["ascend"]["inodes"] |= {path: [owner, 1000, 0o660] for path in NODES}
    changes = Ascend().changes(situation(observed, cann_install_for_all=for_all)).configuration
    commands = [command for each in operations(changes, "commands") for command in each["commands"]]
    assert [command[1] for command in commands if command[0] == "chmod"] == modes
    assert any(command[0] == "chown" for command in commands) == (owner == 0)


def test_a_rollbacks_plan_does_not_deny_the_firmware_that_it_flashes_back(simulate):
    world = simulate(Fleet(("ascend",), upgraded=True))
    assert "does not undo device firmware other than Ascend's" in world.run(Run("rollback"), check=True).output
