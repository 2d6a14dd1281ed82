#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later

from __future__ import annotations

DOCUMENTATION = r"""
module: accelerator_facts
short_description: Find accelerators and RDMA adapters
description:
  - Lists AMD, NVIDIA and Ascend accelerators and Mellanox adapters by PCI id and class.
  - Maps each accelerator to its nearest RDMA ports, once the adapters' driver is loaded.
  - Reads only sysfs, so it needs no driver, no vendor tool and no privilege.
  - A host with no such device, or with no PCI bus, gives empty lists.
author:
  - The accel.nodes maintainers
options: {}
attributes:
  check_mode:
    description: Can run in check mode. The module never changes anything.
    support: full
  diff_mode:
    description: Returns details of what changed.
    support: N/A
    details: The module never changes anything.
  facts:
    description: Returns an C(ansible_facts) dictionary that updates the host's facts.
    support: full
notes:
  - Each PCI function is one entry. An MI250 module gives two and an Atlas 300I Duo one. Partitions are not listed.
  - Bridges, NVSwitches, audio functions, BMC displays and AMD's integrated and VGA-class graphics are left out.
  - The map has the active ports of the newest adapter model, and InfiniBand ones where there are any. Only root can
    tell the ports that manage NVSwitches from others, and so leave them out.
"""

EXAMPLES = r"""
- name: Find the hardware
  accel.nodes.accelerator_facts:

- name: Require eight MI300X
  ansible.builtin.assert:
    that: ansible_facts['accelerators'] | selectattr('model', 'eq', 'MI300X') | length == 8
"""

RETURN = r"""
ansible_facts:
  description: The devices, in the order of their PCI addresses.
  returned: always
  type: dict
  contains:
    accelerators:
      description: GPUs and NPUs.
      type: list
      elements: dict
      contains: &device
        vendor:
          description: One of V(amd), V(nvidia), V(ascend) and V(mellanox).
          type: str
          sample: amd
        model:
          description: The model, or V(unknown) for a new id. A virtual function has the model of its device.
          type: str
          sample: MI210
        pci_address:
          description: Domain, bus, device and function.
          type: str
          sample: "0000:83:00.0"
        pci_id:
          description: Vendor id and device id.
          type: str
          sample: "1002:740f"
        numa_node:
          description: The NUMA node, or null when the firmware names none.
          type: int
          sample: 1
        driver:
          description: The bound kernel driver, or null.
          type: str
          sample: amdgpu
        virtual_function:
          description: Whether this is an SR-IOV virtual function.
          type: bool
          sample: false
        current_link_speed:
          description: The speed of the function's PCIe link in GT/s, or null when it is not reported.
          type: float
          sample: 16.0
        current_link_width:
          description: The lanes of the function's PCIe link, or null when they are not reported.
          type: int
          sample: 16
        max_link_speed:
          description: The highest speed that the function supports in GT/s, or null.
          type: float
          sample: 16.0
        max_link_width:
          description: The most lanes that the function supports, or null.
          type: int
          sample: 16
    rdma_adapters:
      description: InfiniBand and Ethernet adapters.
      type: list
      elements: dict
      contains: *device
    rdma_topology:
      description: For each accelerator, the fabric ports that are nearest to it.
      type: list
      elements: dict
      contains:
        pci_address:
          description: The accelerator's address.
          type: str
          sample: "0000:83:00.0"
        numa_node:
          description: Its NUMA node, or null.
          type: int
          sample: 1
        ports:
          description:
            - Each has C(name), C(netdev), C(pci_address), C(numa_node) and C(distance).
            - The distance is V(PIX) under one PCIe switch, V(PXB) under several, V(PHB) under one host bridge,
              V(NODE) in one NUMA node, and V(SYS) otherwise.
          type: list
          elements: dict
          sample: [{name: "mlx5_4:1", netdev: ibp132s0, pci_address: "0000:84:00.0", numa_node: 1, distance: PIX}]
    nccl_ib_hca:
      description: Those ports as a value for C(NCCL_IB_HCA), in the order of the accelerators, or null.
      type: str
      sample: "=mlx5_0:1,mlx5_4:1"
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._dispatch import reporting
from ..module_utils._hardware.pci import discover
from ..module_utils._hardware.rdma_topology import facts as topology
from ..module_utils._system.watchdog import Call, supervise
from ..module_utils._vendors.shipped_models import MODELS


def _facts() -> dict[str, object]:
    hardware = discover(MODELS)
    return {**hardware, **topology(hardware)}


def main() -> None:
    module = AnsibleModule(argument_spec={}, supports_check_mode=True)
    with reporting(module):
        (facts,) = supervise([Call("reading the PCI bus", _facts)])
    module.exit_json(changed=False, ansible_facts=facts)


if __name__ == "__main__":
    main()
