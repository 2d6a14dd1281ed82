---
# Where there is no hook before_release, verification has released the node already.
- name: Run the hooks at the end of a wave
  tags: [always]
  block:
    - name: Run the hook before_release
      ansible.builtin.include_tasks: hook.yml
      vars:
        __accel_hook: before_release
      when: query('accel.nodes._run', 'hook', __accel_hook) | length > 0
  rescue:
    - name: Keep the node out
      accel.nodes._step:
        step: rescue
      become: true
  always:
    - name: Run the hook on_failure
      ansible.builtin.include_tasks: hook.yml
      vars:
        __accel_hook: on_failure
      when: query('accel.nodes._run', 'hook', __accel_hook) | length > 0
