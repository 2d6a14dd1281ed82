---
# The steps are tagged `always`. They are included, so that tags can leave all of them out of a larger playbook.
- name: Plan
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Plan
      ansible.builtin.include_role:
        name: accel.nodes.burn_in
        tasks_from: plan
      tags: [burn_in]

- name: Burn in the nodes, wave by wave
  hosts: "{{ query('accel.nodes._waves', 'hosts') }}"
  serial: "{{ query('accel.nodes._waves', 'sizes') }}"
  any_errors_fatal: false  # a failing hook is its own node's failure
  gather_facts: false
  strategy: linear
  tasks:
    - name: Burn in the nodes
      ansible.builtin.include_role:
        name: accel.nodes.burn_in
        tasks_from: wave
      tags: [burn_in]

    # As in _flow.yml
    - name: Keep the wave's hosts in the run, for the report
      ansible.builtin.meta: clear_host_errors
      tags: [burn_in]

- name: Report
  hosts: all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Report
      ansible.builtin.include_role:
        name: accel.nodes.accel
        tasks_from: report
      tags: [burn_in]
