---
- name: Build an offline bundle, and reach no node
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Bundle
      ansible.builtin.import_role:
        name: accel.nodes.bundle
        rolespec_validate: false  # the first step validates
