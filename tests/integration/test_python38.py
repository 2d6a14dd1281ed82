"""The node-side code on a real Python 3.8, which is what Ubuntu 20.04 has."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

import ansible
import pytest
from ansible.release import __version__ as ansible_version

from tests.lab import Lab, cache, conda, host

pytestmark = pytest.mark.skipif(
    tuple(map(int, ansible_version.split(".")[:2])) >= (2, 20),
    reason=f"ansible-core {ansible_version} cannot target Python 3.8; 2.19 is the last that can",
)

PREFIX = "/opt/python3.8"
PYTHON = f"{PREFIX}/bin/python3.8"
MODULE_UTILS = "ansible_collections.accel.nodes.plugins.module_utils"
TRACE = "/var/log/python3.8-trace"
# Each process of this interpreter says what it is and what it imports: at once, since a module's worker is killed.
SITECUSTOMIZE = f"""\
import sys

class Trace:
    def find_spec(self, name, path=None, target=None):
        with open({TRACE!r}, "ab") as file:  # text mode would import a module itself
            file.write(b"%d.%d %s\\n" % (*sys.version_info[:2], name.encode()))

sys.meta_path.insert(0, Trace())
"""


def python_archive() -> Path:
    """Python 3.8 from conda-forge, which runs from any directory."""
    specs = ["python=3.8"]

    def build(directory: Path) -> None:
        scratch = directory / "scratch"
        conda.install(specs, scratch / "prefix", scratch)
        host.run(["tar", "-cf", directory / "python.tar", "-C", scratch / "prefix", "bin", "lib"])
        shutil.rmtree(scratch)

    return cache.artefact("python38", specs, build) / "python.tar"


def unpack(node, archive: Path, directory: str) -> None:
    with archive.open("rb") as file:
        node.run(f"mkdir -p {directory} && tar -xf - -C {directory}", stdin=file)


@pytest.fixture(scope="module")
def lab():
    archive = python_archive()
    lab = Lab(f"python38-{os.getpid()}")
    try:
        lab.up(1)
        unpack(lab.node("n1"), archive, PREFIX)
        lab.node("n1").remote.write(f"{PREFIX}/lib/python3.8/site-packages/sitecustomize.py", SITECUSTOMIZE)
        yield lab
    finally:
        lab.down()


@pytest.fixture
def node(lab):
    node = lab.node("n1")
    node.run(f": > {TRACE}")
    return node


def imported_on_38(node) -> set[str]:
    lines = node.run(f"sort -u {TRACE}").stdout.splitlines()
    return {line.removeprefix("3.8 ") for line in lines if line.startswith("3.8 ")}


def play(lab, playbook, **variables) -> str:
    done = lab.playbook(playbook, ansible_python_interpreter=PYTHON, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_node_side_file_imports(node, tmp_path):
    archive, package = tmp_path / "code.tar", "ansible_collections/accel/nodes/plugins"
    ours = ["-C", host.CHECKOUT / "collections", f"{package}/module_utils", f"{package}/modules"]
    theirs = ["-C", Path(ansible.__file__).parents[1], "ansible/module_utils"]
    host.run(["tar", "-chf", archive, "--exclude=__pycache__", *ours, *theirs])
    unpack(node, archive, "/opt/code")
    node.run("touch /opt/code/ansible/__init__.py")
    names = [
        ".".join([*package.split("/"), *path.relative_to(host.CHECKOUT / "plugins").with_suffix("").parts])
        for kind in ("module_utils", "modules")
        for path in (host.CHECKOUT / "plugins" / kind).rglob("*.py")
        if path.stem != "__init__"
    ]
    node.run(["env", "PYTHONPATH=/opt/code", PYTHON, "-c", f"import {', '.join(names)}"])
    assert imported_on_38(node) >= set(names)


def test_accelerator_facts(lab, node, tmp_path):
    check = {"that": "ansible_facts.accelerators | map(attribute='model') | list == ['MI210', 'MI210']"}
    tasks = [{"accel.nodes.accelerator_facts": {}}, {"ansible.builtin.assert": check}]
    playbook = tmp_path / "facts.yml"
    playbook.write_text(json.dumps([{"hosts": "n1", "gather_facts": False, "tasks": tasks}]))
    play(lab, playbook)
    assert f"{MODULE_UTILS}._hardware.pci" in imported_on_38(node)


def test_a_bare_node_ends_verified(lab, node):
    play(lab, "node_setup", rocm_version="5.7.0", kernel_version="6.2.0")
    assert f"{MODULE_UTILS}._packages.apt_apply" in imported_on_38(node)
    assert node.run("uname -r").stdout.strip() == "6.2.0-39-generic"
    assert node.run("dpkg-query -W -f '${Version}' amdgpu-dkms").stdout.startswith("1:6.2.4.50700-")
    found = json.loads(lab.kubectl("get", "node", node.kubernetes_name, "-o", "json").stdout)
    assert found["metadata"]["labels"]["accel.nodes/verified"] == "true"
    assert found["status"]["allocatable"]["amd.com/gpu"] == "2"
    assert not found["spec"].get("unschedulable")
