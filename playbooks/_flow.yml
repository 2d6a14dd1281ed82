---
# Private. The entry points import this with their own pacing.
- name: Plan
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: accel.nodes.accel
        tasks_from: plan

- name: Let the later waves build their modules while they serve
  hosts: "{{ query('accel.nodes._waves', 'building') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Begin to build ahead
      ansible.builtin.import_role:
        name: accel.nodes.accel
        tasks_from: build_ahead

- name: Change the nodes, wave by wave
  hosts: "{{ query('accel.nodes._waves', 'hosts') }}"
  serial: "{{ query('accel.nodes._waves', 'sizes') }}"
  any_errors_fatal: false  # a failing hook is its own node's failure
  gather_facts: false
  strategy: linear
  tasks:
    - name: Change the nodes
      ansible.builtin.import_role:
        name: accel.nodes.accel
        tasks_from: wave

    # Even after a rescue, Ansible counts a host as failed if its hook failed in an include or under run_once.
    - name: Keep the wave's hosts in the run, for the report
      ansible.builtin.meta: clear_host_errors
      tags: [always]

- name: Report
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: accel.nodes.accel
        tasks_from: report
