#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _fabric_node
short_description: Run one side of a fabric test on a node (private)
description:
  - The node side of burn-in's fabric tests. It is private, and changes between releases.
author: The accel.nodes maintainers
extends_documentation_fragment: [accel.nodes._operations]
"""

EXAMPLES = r"""
- name: Stop the servers
  accel.nodes._fabric_node:
    operations: [{name: stop, args: {side: server}}]
"""

RETURN = r"""
answers:
  description: What each operation gave.
  type: list
  returned: success
"""

from ..module_utils._burn_in.fabric import CHANGING, OPERATIONS
from ..module_utils._dispatch import serve


def main() -> None:
    serve(OPERATIONS.__getitem__, never_in_check_mode=CHANGING)


if __name__ == "__main__":
    main()
