# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: pair_rounds
short_description: Schedule every pair of hosts in rounds that can run in parallel
description:
  - No host appears twice in a round, and every pair appears in exactly one round.
  - An even number of hosts takes one round fewer than there are hosts. An odd number takes as many, with one host idle.
  - The same list always gives the same rounds. Fewer than two hosts give none.
author:
  - The accel.nodes maintainers
options:
  _input:
    description: Host names, each once.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Show the schedule, which is [[[a, d], [b, c]], [[a, c], [b, d]], [[a, b], [c, d]]]
  ansible.builtin.debug:
    msg: "{{ ['a', 'b', 'c', 'd'] | accel.nodes.pair_rounds }}"
"""

RETURN = r"""
_value:
  description: The rounds. Each is a list of pairs, and each pair is a list of two hosts in the order of the input.
  type: list
  elements: list
"""

from collections.abc import Callable, Iterable

from ansible.errors import AnsibleFilterError

from ..module_utils._errors import Refusal
from ..plugin_utils._workflows.burn_in.fabric import pairs


def pair_rounds(hosts: Iterable[str]) -> list[list[list[str]]]:
    try:
        return pairs.pair_rounds(hosts)
    except Refusal as refusal:
        raise AnsibleFilterError(str(refusal)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"pair_rounds": pair_rounds}
