---
# Private. The entry points import this with their own pacing.
# Ansible forks for each host of a task, even to skip it. So a host is only in the plays in which it has work.
- name: Plan
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.import_role:
        name: accel.nodes.accel
        tasks_from: survey

- name: Prepare the nodes that need it
  hosts: "{{ query('accel.nodes._waves', 'preparing') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Prepare
      ansible.builtin.import_role:
        name: accel.nodes.accel
        tasks_from: prepare

- name: Divide the nodes into waves
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Schedule
      ansible.builtin.import_role:
        name: accel.nodes.accel
        tasks_from: schedule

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
  hosts: "{{ query('accel.nodes._waves', 'reporting') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Report
      ansible.builtin.import_role:
        name: accel.nodes.accel
        tasks_from: report
