# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
name: tool_result
short_description: Turn a vendor tool's output into a verdict and measurements
description:
  - Reads the text of a GPU, NPU or RDMA tool. It needs no exit code, which several tools leave at 0 on failure.
  - Output that is empty, cut short or not recognised is V(unreadable), never V(ok).
  - It applies no performance threshold. Compare the measurements with your own.
  - C(ansible_collections/accel/nodes/docs/plugins.md) lists the forms of each tool and every measurement.
author:
  - The accel.nodes maintainers
positional: tool
options:
  _input:
    description: What the tool printed, at most 33554432 characters. Colour codes and line endings do not matter.
    type: str
    required: true
  tool:
    description: The program's name.
    type: str
    required: true
    choices:
      - all_reduce_perf
      - all_reduce_test
      - amd-smi
      - ascend-dmi
      - ascend_install.info
      - ascend_toolkit_install.info
      - dcgmi
      - dkms
      - dmesg
      - gpu_burn
      - hccn.conf
      - hccn_tool
      - ib_read_bw
      - ib_read_lat
      - ib_send_bw
      - ib_send_lat
      - ib_write_bw
      - ib_write_lat
      - ibstat
      - ibv_devinfo
      - lspci
      - npu-smi
      - nv-fabricmanager
      - nvidia-smi
      - ofed_info
      - rocblas-bench
      - rocm-smi
      - rocminfo
      - rvs
      - stress-ng
      - version.info
"""

EXAMPLES = r"""
- name: Require 180 Gb/s at the largest message size
  ansible.builtin.assert:
    that:
      - result.status == 'ok'
      - (result.measurements | selectattr('name', 'eq', 'bandwidth') | last).value >= 180
  vars:
    result: "{{ (client.stdout ~ '\n' ~ client.stderr) | accel.nodes.tool_result('ib_write_bw') }}"
"""

RETURN = r"""
_value:
  description: What the output says.
  type: dict
  contains:
    status:
      description: V(fault) if the output shows a failure, else V(unreadable) if any of it is missing, else V(ok).
      type: str
    measurements:
      description:
        - Figures, each with C(name), C(device), C(value), C(unit) and C(size), the message size in bytes or null.
        - RDMA bandwidth is in Gb/s, that of collectives in GB/s, and latency in us.
      type: list
      elements: dict
    faults:
      description: Why the status is not V(ok), each with C(check), C(device) and C(message).
      type: list
      elements: dict
    warnings:
      description: Findings that do not change the status, in the shape of faults.
      type: list
      elements: dict
    facts:
      description: What the output says about the run, such as C(driver_version).
      type: dict
    devices:
      description: What the output says about each device, such as its C(model).
      type: dict
"""

from collections.abc import Callable

from ansible.errors import AnsibleFilterError

from ..module_utils._errors import Refusal
from ..plugin_utils._tools import registry


def tool_result(text: object, tool: object = None) -> dict[str, object]:
    try:
        return registry.tool_result(text, tool)
    except Refusal as refusal:
        raise AnsibleFilterError(str(refusal)) from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"tool_result": tool_result}
