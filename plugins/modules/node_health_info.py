#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_health_info
short_description: Tell whether an accelerator node is healthy
description:
  - Reads a node and its Kubernetes Node, and judges them with the checks of the collection's playbooks.
  - A faulty node is a result, and does not fail the task. A node that the playbooks would not inspect does, such as one
    with an unsupported system or a damaged journal.
  - Nothing passes by default. What the task cannot find out is listed in RV(unknown), and the node is then not healthy.
  - It starts no test pod and no load. RV(gate.verified) says whether the node's last test still holds.
  - It does not compare the stack with the inventory. The playbook C(accel.nodes.audit) does.
author: The accel.nodes maintainers
extends_documentation_fragment:
  - accel.nodes._info
seealso:
  - module: accel.nodes.stack_info
  - module: accel.nodes.accelerator_facts
"""

EXAMPLES = r"""
- name: Read the node's health
  accel.nodes.node_health_info:
  become: true
  register: health

- name: Show each fault
  ansible.builtin.debug:
    msg: "{{ item.check }}: {{ item.device or 'the node' }}: {{ item.message }}"
  loop: "{{ health.faults }}"
  loop_control:
    label: "{{ item.check }}"

- name: Go on only with nodes that are healthy and verified
  ansible.builtin.assert:
    that:
      - health.healthy
      - health.gate.verified
    fail_msg: "{{ health.faults | map(attribute='message') | list + health.unknown or 'It is not verified' }}"
"""

RETURN = r"""
healthy:
  description: Whether RV(faults) and RV(unknown) are both empty. A healthy node can still be gated, as during a change.
  returned: always
  type: bool
faults:
  description:
    - The faults for which a playbook would gate or refuse the node.
    - A Node has to be Ready. Only a verified one also has to advertise all its devices.
  returned: success
  type: list
  elements: dict
  contains:
    check:
      description: The name of the check that failed.
      type: str
      sample: ecc
    device:
      description: The device, or null if the fault is the whole node's.
      type: str
      sample: "0000:83:00.0"
    message:
      description: What was found.
      type: str
unknown:
  description:
    - What keeps the task from a verdict, such as a Kubernetes API that does not answer, or a host with no accelerator.
    - A quarantined node that shows no fault is listed too, since it may have failed a test pod. That does not hold in
      the hooks of a run that is about to verify it again.
  returned: success
  type: list
  elements: str
notes:
  description: Warnings and advice that leave the node healthy, among them the faults that C(accel_verify_waive) waives.
  returned: success
  type: list
  elements: str
devices:
  description: The accelerators and RDMA adapters on the PCI bus.
  returned: success
  type: list
  elements: dict
  contains:
    kind:
      description: V(accelerator) or V(adapter).
      type: str
    vendor:
      description: V(amd), V(nvidia), V(ascend) or V(mellanox).
      type: str
    model:
      description: The model, or V(unknown) if the catalogue lacks it.
      type: str
      sample: MI300X
    pci_address:
      description: Its address on the bus.
      type: str
      sample: "0000:83:00.0"
    pci_id:
      description: Its vendor and device id.
      type: str
      sample: "1002:74a1"
    driver:
      description: The kernel driver that is bound to it, or null.
      type: str
    serial:
      description: An accelerator's serial number, or an NVIDIA GPU's UUID. Null where no driver tells it.
      type: str
expected_accelerators:
  description: How many accelerators the node must have, by C(accel_device_count) or else the most that it has had.
  returned: success
  type: int
stack:
  description: The running kernel, and the installed version of each vendor's software.
  returned: success
  type: dict
  sample: {kernel: 6.8.0-60-generic, rocm: 6.4.3, amdgpu: 6.4.3}
gate:
  description: Whether the collection lets the node take work. Null if its cluster could not be read.
  returned: success
  type: dict
  contains:
    gated:
      description: Whether the collection keeps new work off it. A host in no cluster has no gate.
      type: bool
    reason:
      description: Why it is gated, or empty.
      type: str
    quarantined:
      description: Whether only a new verification lifts the gate.
      type: bool
    verified:
      description: Whether it has passed verification with its present devices and stack, and is not gated.
      type: bool
burn_in:
  description: The last burn-in. Null if the node's cluster could not be read.
  returned: success
  type: dict
  contains:
    state:
      description: V(none), V(passed), V(failed), or V(stale) if the devices or the stack have changed since a pass.
      type: str
    level:
      description: V(quick), V(standard) or V(soak). Empty if there was none.
      type: str
    at:
      description: When it ended, in ISO 8601 and UTC. Empty if there was none.
      type: str
    reason:
      description: Why it failed, or empty.
      type: str
    running:
      description: Whether a further one has been started and not judged yet.
      type: bool
    expired:
      description: Whether its pass is older than C(burn_in_max_age).
      type: bool
    training:
      description: >-
        What the training check found. It is V(none seen), V(not run), V(wrong device), V(differs from other nodes),
        V(could not check), or empty if the record does not say.
      type: str
open_change:
  description: The change that a run is making or has left unfinished, or null.
  returned: success
  type: dict
  contains:
    direction:
      description: V(forward) or V(rollback).
      type: str
    phase:
      description: V(apply), V(boot), V(verify) or V(commit).
      type: str
    failed:
      description: Whether it has failed. Otherwise it is under way, or was interrupted.
      type: bool
workloads:
  description: The pods that a drain would evict. Empty outside a cluster, and null if the cluster could not be read.
  returned: success
  type: list
  elements: str
  sample: [default/train-0]
"""
