---
# Within one play there is one wave. The playbooks give each of these files a play of its own.
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Change the nodes
  ansible.builtin.import_tasks: wave.yml

- name: Report
  ansible.builtin.import_tasks: report.yml
