---
- name: Drain the wave, and wait with no lock for the workloads that have to finish
  become: true
  tags: [always]
  block:
    - name: Gate and drain
      accel.nodes._step:
        step: drain

    - name: Wait for workloads to finish  # noqa: run-once[task]
      accel.nodes._step:
        step: wait
      run_once: true
      register: __accel_wait

    - name: Go on with the drains
      ansible.builtin.include_tasks: drain.yml
      when: __accel_wait.waited | default(false)
