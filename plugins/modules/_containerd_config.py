#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: _containerd_config
short_description: Carry out a planned edit of containerd's configuration (private)
description:
  - Private to this collection. Use M(accel.nodes.containerd_runtime) instead.
  - The edit arrives as replacements at offsets, so that no password is in the arguments or in their log.
author: accel.nodes contributors
options:
  state:
    description: V(observed) only reads, and returns what the planner needs.
    type: str
    choices: [edited, observed]
    default: edited
  path:
    description: The root configuration file. Required for an edit.
    type: path
  checksum:
    description: The observed checksum of the file and its imports. Required for an edit.
    type: str
  splices:
    description: Replacements, each with C(start), C(end) and C(text), applied in order.
    type: list
    elements: dict
    default: []
  expect:
    description: Each C(key) below the CRI table, and the C(value) that C(containerd config dump) has to show for it.
    type: list
    elements: dict
    default: []
  touched:
    description: The keys below the CRI table whose effective values may change.
    type: list
    elements: list
    default: []
  restart:
    description: Restart containerd, and put the previous file back if CRI does not come up.
    type: bool
    default: false
  timeout:
    description: Seconds to wait for CRI after each restart.
    type: int
    default: 60
  backup:
    description: Keep the previous file beside the new one, with mode 0600.
    type: bool
    default: false
attributes:
  check_mode:
    description: Validates the edit without making it.
    support: full
  diff_mode:
    description: The planner supplies the diff.
    support: none
"""

EXAMPLES = r"""
- name: Read containerd's state
  accel.nodes._containerd_config:
    state: observed
"""

RETURN = r"""
observed:
  description: The state of containerd, with an outline in place of each file's text.
  returned: when O(state=observed)
  type: dict
validated:
  description: Whether a containerd binary checked the result.
  returned: when O(state=edited)
  type: bool
backup_file:
  description: The path of the backup.
  returned: when one was made
  type: str
"""

from functools import partial

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._containerd.change import RestartFailed, apply
from ..module_utils._containerd.reader import observe
from ..module_utils._errors import Hung, Refusal
from ..module_utils._system.watchdog import Call, supervise

ARGUMENT_SPEC: dict[str, dict[str, object]] = {
    "state": {"type": "str", "choices": ["edited", "observed"], "default": "edited"},
    "path": {"type": "path"},
    "checksum": {"type": "str"},
    "splices": {"type": "list", "elements": "dict", "default": []},
    "expect": {"type": "list", "elements": "dict", "default": []},
    "touched": {"type": "list", "elements": "list", "default": []},
    "restart": {"type": "bool", "default": False},
    "timeout": {"type": "int", "default": 60},
    "backup": {"type": "bool", "default": False},
}


def main() -> None:
    module = AnsibleModule(
        argument_spec=ARGUMENT_SPEC, required_if=[("state", "edited", ["path", "checksum"])], supports_check_mode=True
    )
    arguments = dict(module.params)
    try:
        if arguments.pop("state") == "observed":
            (observed,) = supervise([Call("reading containerd", partial(observe, arguments["path"]), inquiry=True)])
            module.exit_json(changed=False, observed=observed)
        (result,) = supervise([Call("editing containerd", partial(apply, **arguments, check_mode=module.check_mode))])
        module.exit_json(**result)
    except Hung as refusal:
        module.fail_json(msg=str(refusal), hung=refusal.found)
    except Refusal as refusal:
        module.fail_json(msg=str(refusal), changed=isinstance(refusal, RestartFailed))
    except OSError as error:
        module.fail_json(
            msg=f"Writing for {arguments['path']} failed: {error}. Expected a writable file system with free space. "
            "Check that, and run with become: true."
        )


if __name__ == "__main__":
    main()
