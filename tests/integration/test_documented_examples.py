"""The EXAMPLES of the public modules run on lab nodes, word for word. The tests follow on from each other."""

import importlib
import json
import textwrap

import pytest

pytestmark = pytest.mark.long

PROFILES = ["ubuntu2204-mi210", "ubuntu2204-mi210"]
# Each module's examples have to succeed on nodes that serve, print these texts, and leave the nodes serving.
PRINTED = {
    "node_health_info": ["All assertions passed"],
    "stack_info": ["colour: green", "rocm: 6.4.3", "k8s-device-plugin:1.31.0.9", "/rocm/apt/7.0.2"],
    "node_maintenance": ["default/serve-"],
}
READ_ONLY = [name for name in PRINTED if name.endswith("_info")]
NODES = ("n1", "n2")
# Both plugins' results, as the files NODE.json beside the playbook
RECORDING = """
- {accel.nodes.node_health_info: {}, register: health, ignore_unreachable: true}
- {accel.nodes.stack_info: {}, register: stack, ignore_unreachable: true, ignore_errors: true}
- ansible.builtin.copy:
    content: "{{ {'health': health, 'stack': stack} | to_json }}"
    dest: "{{ playbook_dir }}/{{ inventory_hostname }}.json"
  delegate_to: localhost
"""


def examples(module):
    return importlib.import_module(f"ansible_collections.accel.nodes.plugins.modules.{module}").EXAMPLES


@pytest.fixture(scope="module", autouse=True)
def serving(fleet):
    fleet.succeed("node_setup", accel_max_unavailable=2)
    fleet.deploy("serve", 1, gpus=1, nodeSelector=fleet.on("n1"))


@pytest.fixture
def play(fleet, tmp_path):
    """Give a function that runs the text of some tasks as a play outside the checkout."""

    def run(tasks, *arguments, strategy="linear", **variables):
        head = f"- hosts: lab\n  gather_facts: false\n  strategy: {strategy}\n  tags: [theirs]\n  tasks:\n"
        (tmp_path / "site.yml").write_text(head + textwrap.indent(tasks, "    "))
        return fleet.play(tmp_path / "site.yml", *arguments, **variables)

    return run


@pytest.fixture
def results(play, tmp_path):
    """Give a function that returns what both plugins say of one node."""

    def read(node, *arguments, **variables):
        run = play(RECORDING, "--limit", node, *arguments, **variables)
        assert run.status == 0
        return json.loads((tmp_path / f"{node}.json").read_text()) | {"output": run.output}

    return read


@pytest.mark.parametrize("module", PRINTED)
def test_the_examples_run(fleet, play, module):
    run = play(examples(module), accel_max_unavailable=2)
    assert run.status == 0
    fleet.lab.kubectl("rollout", "status", "deployment/serve", "--timeout=120s")
    assert [text for text in PRINTED[module] if text not in run.output] == []
    assert not any(map(fleet.is_gated, NODES))


@pytest.mark.parametrize("arguments", [(), ("--check", "--diff", "--tags", "theirs")])
def test_the_read_only_ones_change_nothing_under_any_strategy_and_tags(fleet, play, arguments):
    before = [fleet.everything(node) for node in NODES]
    # A partial kernel that no node has yet makes the nodes ask their repositories.
    tasks = "".join(map(examples, READ_ONLY))
    run = play(tasks, *arguments, strategy="free", kernel_version="6.8.0-64")
    assert (run.status, run.changed) == (0, 0)
    assert "kernel: 6.8.0-64-generic" in run.output
    assert [fleet.everything(node) for node in NODES] == before
    assert fleet.sh("n1", "ls /run/accel-nodes/holder.json 2>/dev/null || true") == ""


def test_a_fault_is_a_result_that_the_examples_show(fleet, play, results):
    fleet.lab.node("n2").fault("ecc")
    try:
        health = results("n2")["health"]
        run = play(examples("node_health_info"))
    finally:
        fleet.lab.node("n2").repair("ecc")
    (fault,) = health["faults"]
    assert (health["healthy"], health["failed"], fault["check"]) == (False, False, "ecc")
    assert run.status == 2 and f"ecc: {fault['device']}: " in run.output


def test_a_nodes_text_is_not_templated_and_secrets_are_removed(fleet, results):
    said = "{{ 6 * 7 }} {% if true %}x{% endif %} password=MadeUp-1 MadeUp-2"
    program = fleet.sh("n2", "readlink -f /opt/rocm/bin/rocminfo")
    fleet.sh("n2", f"mv {program} {program}.real; printf '#!/bin/sh\\ncat $0.text >&2; exit 1' >{program}")
    fleet.sh("n2", f"chmod +x {program}; echo '{said}' | tee {program}.text >/opt/rocm/bin/rocminfo.text")
    try:
        found = results("n2", "-vvv", accel_proxy="http://ann:MadeUp-2@10.77.0.1:8080")
    finally:
        fleet.sh("n2", f"mv {program}.real {program}; rm -f {program}.text /opt/rocm/bin/rocminfo.text")
    (fault,) = found["health"]["faults"]
    assert "{{ 6 * 7 }} {% if true %}x{% endif %} password=[removed] [removed]" in fault["message"]
    assert "MadeUp" not in json.dumps(found)


def test_they_read_a_node_that_another_run_has_locked(fleet, results):
    fleet.budget("serve", 1)  # which keeps the upgrade in its drain
    upgrade = fleet.start("rolling_upgrade", "--limit", "n1", kernel_version="6.8.0-64-generic")
    try:
        fleet.wait(lambda: fleet.is_gated("n1"), "the gate")
        found = results("n1")
        assert upgrade.poll() is None
    finally:
        fleet.clear_workloads()
        finished = fleet.finish(upgrade)
    assert finished.status == 0
    health = found["health"]
    assert health["healthy"] and health["gate"]["gated"] and not health["gate"]["verified"]
    assert [name.startswith("default/serve-") for name in health["workloads"]] == [True]
    assert found["stack"]["colour"] == "green"


def test_a_red_stack_fails_and_a_lost_node_is_unreachable(fleet, play, results):
    refused = results("n2", kernel_version="6.8.0-60-generic", rocm_version="5.7.0")["stack"]
    assert refused["failed"] and "is red (unsupported)" in refused["msg"]
    fleet.lab.node("n2").stop()
    found = results("n2")
    assert found["health"]["unreachable"] and found["stack"]["unreachable"]
    assert found["health"]["healthy"] is False
    assert play(examples("node_health_info"), "--limit", "n2").status == 4
