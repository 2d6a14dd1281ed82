---
# Within one play there is one wave. The playbooks give each of these files a play of its own.
- name: Survey
  ansible.builtin.import_tasks: survey.yml

- name: Prepare
  ansible.builtin.import_tasks: prepare.yml

- name: Schedule
  ansible.builtin.import_tasks: schedule.yml

- name: Change the nodes
  ansible.builtin.import_tasks: wave.yml

- name: Report
  ansible.builtin.import_tasks: report.yml
