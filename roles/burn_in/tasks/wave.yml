---
- name: Take the wave out of service
  ansible.builtin.import_role:
    name: accel.nodes.accel
    tasks_from: take_out

- name: Load the wave
  become: true
  tags: [always]
  block:
    - name: Install the tools and start the load
      accel.nodes._burn_in_step:
        step: start

    - name: Unlock the cluster  # noqa: run-once[task]
      accel.nodes._burn_in_step:
        step: unlock
      run_once: true

    - name: Follow the load
      accel.nodes._burn_in_step:
        step: follow

    - name: Compare like hardware  # noqa: run-once[task]
      accel.nodes._burn_in_step:
        step: compare
      run_once: true

    - name: Retry the samples that missed
      accel.nodes._burn_in_step:
        step: retry

- name: Judge the wave
  ansible.builtin.import_tasks: judge.yml

- name: End the wave
  ansible.builtin.import_role:
    name: accel.nodes.accel
    tasks_from: hand_back
