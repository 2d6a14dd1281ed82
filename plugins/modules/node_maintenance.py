#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_maintenance
short_description: Take an accelerator node out of service for your own work, and return it verified
description:
  - V(drained) gates the node, evicts its workloads, pauses its device plugins and proves that no device is in use.
    The node then stays out, and the collection's other playbooks but C(uninstall.yml) skip it, until it is released.
  - V(released) checks the devices, runs the test pod and lifts the gate. A node that does not pass stays out, and the
    task fails.
  - Both take the cluster's lock for as long as they work, and follow the host's C(accel_*) variables, such as
    C(accel_kubeconfig), C(accel_drain_timeout) and C(accel_maintenance_window).
  - A drain that would exceed C(accel_max_unavailable) or a zone's budget is refused, so give the play a C(serial).
author: The accel.nodes maintainers
requirements:
  - root on the node, which has been set up by C(node_setup.yml)
  - kubernetes on the controller
options:
  state:
    description: Whether the node is to be out of service, or verified and in service.
    type: str
    required: true
    choices: [drained, released]
  reason:
    description: Why the node is out. Its Node shows this, and so does each run that skips it.
    type: str
attributes:
  check_mode:
    description: Refuses what a real run would refuse, and returns the pods that would be evicted.
    support: full
  diff_mode:
    description: There is nothing to show.
    support: none
notes:
  - The hosts of a batch take turns at the lock. A lock that another run holds fails the task.
  - V(released) also returns a node that a run has left gated, and skips a node that is in service.
  - A host in no cluster has to be idle already, and only C(serial) limits how many of those are out.
  - The task runs no C(accel_hooks), and cannot be used within one.
"""

EXAMPLES = r"""
- name: Take the node out of service
  accel.nodes.node_maintenance:
    state: drained
    reason: Cold start after a change of BIOS settings
  become: true
  register: drained

- name: Say which pods had to leave
  ansible.builtin.debug:
    var: drained.result.evicted

- name: Do the work
  ansible.builtin.reboot:
  become: true

- name: Verify the node and return it to service
  accel.nodes.node_maintenance:
    state: released
  become: true
"""

RETURN = r"""
result:
  description: The host's result, with the same keys as the fact C(accel_result).
  returned: always
  type: dict
  contains:
    verdict:
      description: V(drained), V(verified), V(skipped) or V(would change) on success.
      type: str
    reason:
      description: Why the node was skipped, or did not succeed.
      type: str
    evicted:
      description: The pods that were evicted, as NAMESPACE/NAME.
      type: list
      elements: str
    notes:
      description: Warnings and remarks, such as a device that has been replaced.
      type: list
      elements: str
"""
