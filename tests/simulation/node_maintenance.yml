---
- name: Use the task node_maintenance, as a user's own play does
  hosts: all
  tasks:
    - name: Take the node out, or return it
      accel.nodes.node_maintenance:
        state: "{{ accel_maintenance }}"
