---
- name: Run one of the user's hooks
  tags: [always]
  block:
    - name: Begin the hook
      accel.nodes._hook:
        step: begin
        hook: "{{ __accel_hook }}"
      become: true

    # `_flow/lost_contact.py` turns a lost connection into the hook's failure, after which its other tasks are skipped.
    - name: Include the hook's tasks
      ansible.builtin.include_tasks:
        file: "{{ lookup('accel.nodes._run', 'hook', __accel_hook) }}"
        apply:
          ignore_unreachable: true
          when: query('accel.nodes._run', 'hook_failure') | length == 0
          tags: [always]
      vars:
        accel_result: "{{ lookup('accel.nodes._run', 'result') }}"
      when: query('accel.nodes._run', 'hook', __accel_hook) | length > 0

    - name: Run the handlers that the hook has notified
      ansible.builtin.meta: flush_handlers
  rescue:
    - name: Record the hook's failure
      accel.nodes._hook:
        step: failed
        task: "{{ ansible_failed_task.name | default(ansible_failed_task.action, true) | default('') }}"
  always:
    - name: End the hook
      accel.nodes._hook:
        step: end
        hook: "{{ __accel_hook }}"
      become: true
