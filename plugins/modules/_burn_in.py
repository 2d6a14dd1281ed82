#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _burn_in
short_description: Start, follow and collect a node's burn-in (private)
description:
  - The node side of burn-in. It is private, and changes between releases.
author: The accel.nodes maintainers
extends_documentation_fragment: [accel.nodes._operations]
"""

EXAMPLES = r"""
- name: Show how far the load is
  accel.nodes._burn_in:
    operations: [{name: follow, args: {seconds: 0}}]
"""

RETURN = r"""
answers:
  description: What each operation gave.
  type: list
  returned: success
"""

from ..module_utils._burn_in.control import OPERATIONS
from ..module_utils._dispatch import serve


def main() -> None:
    serve(OPERATIONS.__getitem__, never_in_check_mode=("undo_with_the_stack", "start", "retry"))


if __name__ == "__main__":
    main()
