"""What the public plugins that only read a node have in common."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
requirements:
  - root on the node
  - the Python package kubernetes on the controller, for a node that has joined a cluster
attributes:
  action:
    description: Has an action plugin, so that part of the work is done on the controller.
    support: full
  async:
    description: Can run with the C(async) keyword.
    support: none
  check_mode:
    description: Can run in check mode.
    support: full
    details: It changes nothing, so the result is the same.
  diff_mode:
    description: Shows what it has changed in diff mode.
    support: N/A
    details: It changes nothing.
  idempotent:
    description: Reports no change when it is run again.
    support: full
    details: It never reports a change.
notes:
  - The task has no options. It reads the variables that the collection's playbooks read, such as C(rocm_version) and
    C(accel_kubeconfig), from the inventory or from the task's C(vars). A bad value fails the task.
  - It needs no role or playbook before it, and works with any strategy and tags. It takes no lock, so it can run beside
    a roll-out, and in one of its hooks.
  - A node that cannot be reached, or that hangs, is C(unreachable).
  - Credentials are removed from the result, also from URLs. Text that comes from a node is never templated.
"""
