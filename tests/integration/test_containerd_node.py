"""The task and the restart on a lab node, with real systemd and containerd."""

from __future__ import annotations

import json
import re

import pytest
from ansible_collections.accel.nodes.plugins.plugin_utils._containerd import MODULE, Wanted, plan

from tests.lab import Lab
from tests.unit.containerd_samples import NVIDIA, PASSWORD, PATH, V2

TASK = {"accel.nodes.containerd_runtime": {"name": NVIDIA.name, "binary": NVIDIA.binary, "default": True}}
REGISTRY = f"""
# {{{{ stays_literal }}}}
[{V2}.registry.configs."registry.invalid".auth]
  username = "robot"
  password = "{PASSWORD}"
"""


class Host:
    def __init__(self, lab, directory):
        self.lab = lab
        self.node = lab.node("n1")
        self.playbook = directory / "play.yml"
        self.original = self.text() + REGISTRY

    def shell(self, command):
        return self.node.run(command).stdout

    def text(self):
        return self.shell(f"cat {PATH}")

    def pid(self):
        return int(self.shell("systemctl show --value --property=MainPID containerd"))

    def play(self, tasks, *arguments):
        self.playbook.write_text(json.dumps([{"hosts": "n1", "gather_facts": False, "tasks": tasks}]))
        done = self.lab.playbook(self.playbook, "-vvv", *arguments)
        output = done.stdout + done.stderr
        assert PASSWORD not in output
        return output

    def module(self, arguments):
        command = ["ansible", "n1", "-m", MODULE, "-a", json.dumps(arguments)]
        done = self.lab.run(command, env={"ANSIBLE_CALLBACK_RESULT_FORMAT": "json"})
        return json.JSONDecoder().raw_decode(done.stdout.split("=> ", 1)[1])[0]

    def observe(self):
        return self.module({"state": "observed"})["observed"]


def recap(output):
    found = re.search(r"n1 +: ok=(\d+) +changed=(\d+) +unreachable=0 +failed=0", output)
    assert found, output[-3000:]
    return {"ok": int(found[1]), "changed": int(found[2])}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    lab = Lab("containerd")
    try:
        lab.up(1, "ubuntu2204-cpu")
        yield Host(lab, tmp_path_factory.mktemp("containerd"))
    finally:
        lab.down()


@pytest.fixture
def host(running):
    running.node.remote.write(PATH, running.original, 0o640)
    running.shell("systemctl reset-failed containerd && systemctl restart containerd")
    return running


def test_the_task_predicts_then_edits_once_and_never_restarts(host):
    pid = host.pid()
    output = host.play([TASK], "--check", "--diff")
    assert recap(output) == {"ok": 1, "changed": 1}
    assert f'+{V2}.containerd.runtimes.nvidia.options.BinaryName = "{NVIDIA.binary}"' in output
    assert host.text() == host.original

    output = host.play([TASK, TASK], "--diff")
    assert recap(output) == {"ok": 2, "changed": 1}
    assert output.count("validated: true") == 2
    assert host.text().endswith(REGISTRY)
    assert 'default_runtime_name = "nvidia"' in host.shell("containerd config dump")
    assert host.shell(f"stat -c %a {PATH}; ls -A /etc/containerd") == "640\nconfig.toml\n"
    assert PASSWORD not in host.shell("journalctl --no-pager --all | grep _containerd_config")
    assert host.pid() == pid
    assert host.observe()["stale"] is True


def test_a_planned_change_restarts_and_then_nothing_is_left(host):
    wanted = Wanted((NVIDIA,))
    pid = host.pid()
    seen = host.observe()
    assert (seen["path"], seen["cri"], seen["stale"], seen["cgroup_driver"]) == (PATH, True, False, "systemd")
    assert plan(seen, Wanted()).changes == ()
    (change,) = plan(seen, wanted).changes
    assert host.module(change.operation.arguments)["changed"] is True
    assert host.pid() != pid
    assert plan(host.observe(), wanted).changes == ()


def test_the_old_file_returns_when_cri_does_not(host):
    seen = host.observe()
    # `config dump` accepts this option, and the CRI plugin refuses to load with it.
    position = host.original.index(f"[{V2}]\n") + len(f"[{V2}]\n")
    result = host.module(
        {
            "path": PATH,
            "checksum": seen["checksum"],
            "splices": [{"start": position, "end": position, "text": "systemd_cgroup = true\n"}],
            "touched": [["systemd_cgroup"]],
            "restart": True,
            "timeout": 6,
        }
    )
    assert "`systemd_cgroup` only works for runtime" in result["msg"]
    assert f"The previous {PATH} is back and CRI is up again" in result["msg"]
    assert host.text() == host.original
    seen = host.observe()
    assert (seen["cri"], seen["stale"], seen["interrupted"]) == (True, False, False)
