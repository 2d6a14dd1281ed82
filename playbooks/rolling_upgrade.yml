---
- name: Move a serving fleet to the declared stack, canaries first
  ansible.builtin.import_playbook: _flow.yml
  vars:
    __accel_mode: upgrade
