#!/usr/bin/python
# GNU General Public License v3.0 or later (see LICENSE)

from __future__ import annotations

DOCUMENTATION = r"""
module: stack_info
short_description: Resolve a node's declared stack, and list what it needs from outside
description:
  - Turns the inventory's versions into the exact stack that C(accel.nodes.node_setup) would give this node.
  - Lists the repositories, packages, files, images and charts of that stack, whether or not the node has them already.
    It downloads none of them, and does not check that they exist.
  - A stack that the playbooks refuse fails the task with their message. That is a red one, or one that needs
    C(accel_allow_untested) and lacks it.
  - A partial version resolves as in a run with C(--limit) on this host alone. The release that the node was given
    before comes first, then the commonest that the cluster's Nodes have recorded or that this node has, and then the
    newest that suits this node. A run over several new nodes chooses one release for all, which can be another.
  - For a partial kernel, or an NVIDIA branch that the catalogue has no version of, the node reads its repositories'
    indexes into a temporary directory.
author: The accel.nodes maintainers
extends_documentation_fragment:
  - accel.nodes._info
seealso:
  - module: accel.nodes.node_health_info
"""

EXAMPLES = r"""
- name: Resolve the declared stack
  accel.nodes.stack_info:
  become: true
  register: declared

- name: Show the versions, and the images to mirror
  ansible.builtin.debug:
    msg:
      versions: "{{ declared.versions }}"
      colour: "{{ declared.colour }}"
      images: "{{ declared.supplies.images }}"

- name: Ask what a newer ROCm and a burn-in would need
  accel.nodes.stack_info:
  become: true
  vars:
    rocm_version: "7.0.2"
    burn_in_level: quick
  register: proposed

- name: Show the repositories that the mirror would need too
  ansible.builtin.debug:
    msg: "{{ proposed.supplies.repositories | difference(declared.supplies.repositories) | map(attribute='url') }}"
"""

RETURN = r"""
versions:
  description: The exact version of each part that the collection manages on this node.
  returned: success
  type: dict
  sample: {kernel: 6.8.0-60-generic, rocm: 6.4.3, amdgpu: 6.4.3}
kernel_args:
  description: The kernel arguments that the collection sets, in their order. Empty unless C(kernel_version) is set.
  returned: success
  type: list
  elements: str
colour:
  description:
    - V(green), or V(yellow) if any part is untested or past its end of life. RV(notes) then says which.
    - Null if there is nothing to rate, because no vendor's software is declared for this node.
  returned: success
  type: str
notes:
  description: Why the stack is yellow, and other remarks, such as that the cluster could not be asked.
  returned: success
  type: list
  elements: str
supplies:
  description:
    - What the stack needs from outside the node, at the inventory's mirrors.
    - Burn-in's tools are included when C(burn_in_level) is set, and the exporter when the node is monitored.
    - Images and charts are listed for a host in no cluster too, since it may be about to join one.
  returned: success
  type: dict
  contains:
    repositories:
      description:
        - The vendors' package repositories. The distribution's own are not listed.
        - That of MLNX_OFED has a C(file:) URL, since the node makes it from the archive in RV(supplies.files).
      type: list
      elements: dict
      contains:
        name:
          description: A short name.
          type: str
        url:
          description: Its address.
          type: str
        suite:
          description: apt's suite. Empty for dnf.
          type: str
        components:
          description: apt's components. Empty for a flat repository, and for dnf.
          type: list
          elements: str
        key_url:
          description: The address of its signing key.
          type: str
        fingerprints:
          description: The fingerprints of which the key must have one. Empty if none is known.
          type: list
          elements: str
    packages:
      description: The packages that are asked for by name. The package manager adds what they depend on.
      type: list
      elements: dict
      contains:
        name:
          description: The package's name.
          type: str
        version:
          description: A glob on its full version.
          type: str
          sample: 580.178.04-*
        optional:
          description: Whether a run goes on if no repository has it.
          type: bool
    files:
      description:
        - The installers and archives that the controller fetches.
        - On an Ascend node with other versions, they include those versions' installers if a rollback would lack them.
      type: list
      elements: dict
      contains:
        name:
          description: The file's name.
          type: str
        url:
          description: Its address, or its path on the controller.
          type: str
        sha256:
          description: The checksum that it must have.
          type: str
        headers:
          description: The HTTP headers that are sent with the request.
          type: dict
    images:
      description: The container images of the device plugins, the test pods, the exporter, HAMi and burn-in.
      type: list
      elements: str
    charts:
      description: The Helm charts.
      type: list
      elements: dict
      contains:
        name:
          description: The chart's name.
          type: str
        version:
          description: Its version.
          type: str
        source:
          description: The address of its repository, or the path of its archive on the controller.
          type: str
        sha256:
          description: The checksum that its archive must have. Empty if none is known.
          type: str
    unlisted:
      description: What is needed too and cannot be named, and why. An installer with no known checksum is one case.
      type: list
      elements: str
"""
