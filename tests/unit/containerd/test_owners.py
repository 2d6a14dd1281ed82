"""Distributions that generate containerd's file, on a synthetic node whose root is a temporary directory."""

import os
import time

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._containerd import config_files as files
from ansible_collections.accel.nodes.plugins.module_utils._containerd.reader import observe
from ansible_collections.accel.nodes.plugins.module_utils._errors import Refusal
from ansible_collections.accel.nodes.plugins.module_utils._system import commands
from ansible_collections.accel.nodes.plugins.plugin_utils._containerd import Planned, Wanted, edit, plan
from ansible_collections.accel.nodes.plugins.plugin_utils._core.model import Disruption
from ansible_collections.accel.nodes.plugins.plugin_utils._plan import forward

from tests.unit.containerd_samples import KUBEADM, NVIDIA, V2, V3, edited
from tests.unit.nvidia_nodes import PROVIDER, bare, running, settled, situation
from tests.unit.observations import settings

ADD = Wanted((NVIDIA,))
MARKED = "# k0s_managed=true\nversion = {}\nimports = []\n"
K0S, MICROK8S = "/etc/k0s/containerd.toml", "/var/snap/microk8s/current/args/containerd.toml"


class Node:
    """Its services started a minute ago. Files outside the temporary directory are those of `texts`."""

    def __init__(self, root):
        self.root, self.texts, self.services, self.programs = root, {}, {}, {}
        self.started, self.state = time.monotonic() - 60, "active"

    def run(self, argv, **_):
        blocks = (
            f"Id={name}\nLoadState=loaded\nActiveState={self.state}\nUnitFileState=enabled\n"
            f"ExecMainStartTimestampMonotonic={int(self.started * 1e6)}\nExecStart={{ argv[]={command} ; }}\n"
            for name, command in self.services.items()
            if name in argv
        )
        return commands.Output(0, "\n".join(blocks), "")

    def write(self, name, text):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return str(path)


@pytest.fixture
def node(tmp_path, monkeypatch):
    node = Node(tmp_path)
    for module in (files, commands):
        real = module.read
        monkeypatch.setattr(
            module, "read", lambda path, real=real: real(path) if str(tmp_path) in str(path) else node.texts.get(path)
        )
    monkeypatch.setattr(commands, "run", node.run)
    monkeypatch.setattr(commands, "which", node.programs.get)
    return node


def refusal(action):
    with pytest.raises(Refusal) as refused:
        action()
    return str(refused.value)


@pytest.mark.parametrize(("version", "table"), [(2, V2), (3, V3)])
def test_k0s_file_is_refused_with_the_drop_in_to_write(node, version, table):
    path = node.write("etc/k0s/containerd.toml", MARKED.format(version))
    said = refusal(lambda: edit(observe(path), ADD))
    assert said.startswith(f"k0s generates {path}")
    assert f"In {node.root}/etc/k0s/containerd.d/accel-nodes.toml" in said
    assert f"[{table}.containerd.runtimes.nvidia.options]" in said


@pytest.mark.parametrize("text", ["version = 2\n", "version = 2\n# k0s_managed=true\n"])
def test_without_the_marker_as_its_first_line_the_file_is_the_operators(node, text):
    assert edit(observe(node.write("etc/k0s/containerd.toml", text)), ADD).changed


def test_a_missing_file_is_k0s_to_make(node):
    assert "k0s generates" in refusal(lambda: edit(observe(str(node.root / "etc/k0s/containerd.toml")), ADD))


def test_a_drop_in_of_k0s_is_edited_and_then_satisfies_the_plan(node):
    drop_in = node.write("etc/k0s/containerd.d/nvidia.toml", "version = 3\n")
    assert edit(observe(drop_in), ADD).changed
    node.write("etc/k0s/containerd.d/nvidia.toml", edited("version = 3\n", ADD, version="2.1.9"))
    node.texts[K0S] = MARKED.format(3).replace("[]", f'["{os.path.dirname(drop_in)}/*.toml"]')
    node.services["k0sworker.service"] = "/usr/local/bin/k0s worker"
    assert plan(observe(), ADD) == Planned()


@pytest.mark.parametrize(
    ("unit", "command", "path", "remedy"),
    [
        ("k0sworker", "/usr/local/bin/k0s worker", K0S, "/etc/k0s/containerd.d/"),
        ("k0scontroller", "/usr/local/bin/k0s controller --enable-worker=true", K0S, "/etc/k0s/containerd.d/"),
        ("snap.microk8s.daemon-containerd", "/usr/bin/snap run", MICROK8S, "args/containerd-template.toml"),
        ("snap.k8s.containerd", "/usr/bin/snap run", "/ck8s/etc/containerd/config.toml", "/ck8s/etc/containerd/conf.d"),
        ("nodeadm-config", "/usr/bin/nodeadm init", "/etc/containerd/config.toml", "spec.containerd.config"),
    ],
)
def test_the_role_finds_the_distribution_beside_another_containerd(node, unit, command, path, remedy):
    node.services |= {f"{unit}.service": command, "containerd.service": "/usr/bin/containerd"}
    node.programs["containerd"] = "/usr/bin/containerd"
    node.texts |= {path: MARKED.format(2) if path == K0S else KUBEADM}
    node.texts["/var/snap/k8s/common/args/containerd"] = f'--address="/run/x.sock"\n--config="{path}"\n'
    said = refusal(lambda: plan(observe(), Wanted((NVIDIA,), take_over=True)))
    assert (f"generates {path}" in said, remedy in said) == (True, True)
    assert not plan(observe(), Wanted()).changes


@pytest.mark.parametrize(
    ("unit", "command"),
    [("k0scontroller", "k0s controller"), ("k0sworker", "k0s worker --cri-socket=remote:/run/containerd.sock")],
)
def test_a_k0s_that_runs_no_containerd_owns_nothing(node, unit, command):
    node.services[f"{unit}.service"] = command
    assert (observe()["owner"], observe()["path"]) == (None, "/etc/containerd/config.toml")


def test_the_operators_k0s_file_is_edited_for_k0s_own_binary(node):
    node.services |= {"k0sworker.service": "k0s worker --data-dir=/data", "containerd.service": "/usr/bin/containerd"}
    node.programs["/data/bin/containerd"] = "/data/bin/containerd"
    node.texts[K0S] = KUBEADM
    (change,) = plan(observe(), ADD).changes
    assert (observe()["binary"], change.operation.arguments["path"], change.operation.arguments["restart"]) == (
        "/data/bin/containerd",
        K0S,
        False,
    )


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("var/snap/microk8s/8384/args/containerd.toml", "8384/args/containerd-template.toml"),
        ("etc/cri/containerd.toml", "20-customization.part"),
        ("etc/cri/conf.d/cri.toml", "20-customization.part"),
    ],
)
def test_files_that_are_known_by_their_path(node, name, remedy):
    assert remedy in refusal(lambda: edit(observe(node.write(name, KUBEADM)), ADD))


def test_the_template_of_microk8s_is_edited(node):
    assert edit(observe(node.write("var/snap/microk8s/current/args/containerd-template.toml", KUBEADM)), ADD).changed


@pytest.fixture(params=["k3s-agent", "rke2-agent"])
def rancher(node, request):
    node.services[f"{request.param}.service"] = f"/usr/local/bin/{request.param[:-6]} agent --data-dir {node.root}"
    node.write("agent/etc/containerd/config.toml", KUBEADM)
    return node


def install_toolkit(node):
    node.programs["nvidia-container-runtime"] = node.write("usr/bin/nvidia-container-runtime", "")


def planned(observed, **variables):
    return forward.plan(situation(observed, kernel_version=None, nvidia_toolkit_version="1.20.0", **variables))


def why(host):
    return " ".join(change.summary for change in host.changes if change.disruption is Disruption.REBOOT)


def checks(observed):
    return [fault.check for fault in PROVIDER.judge(settings(), observed, 2).faults]


def test_a_fresh_node_gets_the_toolkit_and_its_handler_at_the_boot(rancher):
    fresh = planned(bare(containerd=observe()))
    assert "nvidia-container-toolkit" in [want["name"] for want in fresh.request["wants"]]
    assert "add the handler nvidia" in why(fresh)
    assert not [change for change in fresh.changes if change.role == "container_runtime"]

    install_toolkit(rancher)  # and the run was killed before the reboot
    assert "add the handler nvidia" in why(planned(settled(running(containerd=observe()))))

    rancher.started, rancher.state = time.monotonic() + 1, "activating"
    (check,) = checks(running(containerd=observe()))
    assert check in PROVIDER.slow_checks

    rancher.state = "active"
    rancher.write("agent/etc/containerd/config.toml", edited(KUBEADM, ADD))
    observed = settled(running(containerd=observe()))
    assert (PROVIDER.changes(situation(observed)).reboot_reasons, checks(observed)) == ((), [])
    assert PROVIDER.runtime(situation(observed)).handlers == {"nvidia": NVIDIA.binary}


def test_a_start_that_did_not_find_the_runtime_is_not_tried_again(rancher):
    install_toolkit(rancher)
    rancher.started = time.monotonic() + 1
    assert "first on the PATH" in refusal(lambda: planned(running(containerd=observe())))


def test_a_template_that_adds_no_handlers_is_refused_before_the_drain(rancher):
    rancher.write("agent/etc/containerd/config.toml.tmpl", KUBEADM)
    assert "config.toml.tmpl" in refusal(lambda: planned(bare(containerd=observe())))
    rancher.write("agent/etc/containerd/config.toml.tmpl", '{{ template "base" . }}\n')
    assert planned(bare(containerd=observe())).reboot


@pytest.mark.usefixtures("rancher")
def test_the_default_runtime_has_to_wait_for_a_second_run():
    said = refusal(lambda: planned(bare(containerd=observe()), container_runtime_default="nvidia"))
    assert "Run once without container_runtime_default" in said
