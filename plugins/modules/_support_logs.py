#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _support_logs
short_description: Gather a node's logs for a support archive (private)
description:
  - The node side of diagnose.yml. It changes nothing, is private, and changes between releases.
author: The accel.nodes maintainers
options:
  wary:
    description: Something has hung on the node, so wait only briefly for each program.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Gather the logs
  accel.nodes._support_logs:
"""

RETURN = r"""
texts:
  description: Logs and tool output by name, with credentials removed.
  type: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._dispatch import reporting
from ..module_utils._system.support import gather
from ..module_utils._system.watchdog import Call, supervise


def main() -> None:
    module = AnsibleModule(argument_spec={"wary": {"type": "bool", "default": False}}, supports_check_mode=True)
    with reporting(module):
        (texts,) = supervise([Call("gathering the logs", gather, inquiry=True)], wary=module.params["wary"])
    module.exit_json(changed=False, texts=texts)


if __name__ == "__main__":
    main()
