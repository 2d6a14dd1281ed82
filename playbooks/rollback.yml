---
- name: Return nodes to the stack that they had before their last change
  ansible.builtin.import_playbook: _flow.yml
  vars:
    __accel_mode: rollback
