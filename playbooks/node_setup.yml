---
- name: Bring nodes to the declared stack, verify them and release them
  ansible.builtin.import_playbook: _flow.yml
  vars:
    __accel_mode: setup
