---
# A step records its host's failure and does not fail its task. A rescue is only for what no step has foreseen.
- name: Take one wave out of service
  tags: [always]
  block:
    - name: Open the wave  # noqa: run-once[task]
      accel.nodes._step:
        step: open_wave
      run_once: true

    - name: Run the hook before_drain
      ansible.builtin.include_tasks: hook.yml
      vars:
        __accel_hook: before_drain
      when: query('accel.nodes._run', 'hook', __accel_hook) | length > 0

    - name: Drain
      ansible.builtin.import_tasks: drain.yml

    - name: Run the hook drained
      ansible.builtin.include_tasks: hook.yml
      vars:
        __accel_hook: drained
      when: query('accel.nodes._run', 'hook', __accel_hook) | length > 0
  rescue:
    - name: Keep the node out
      accel.nodes._step:
        step: rescue
      become: true
