---
- name: Take nodes out of service for planned work, or verify and return them
  ansible.builtin.import_playbook: _flow.yml
  vars:
    __accel_mode: maintenance
