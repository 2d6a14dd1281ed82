---
- name: Unlock, and give the results
  tags: [always]
  block:
    - name: Finish the run  # noqa: run-once[task]
      accel.nodes._step:
        step: finish
      run_once: true
      register: __accel_finish

    - name: Set the fact accel_result  # noqa: run-once[task]
      ansible.builtin.set_fact:
        accel_result: "{{ lookup('accel.nodes._run', 'result', item) }}"
      loop: "{{ query('accel.nodes._run', 'hosts') }}"
      delegate_to: "{{ item }}"
      delegate_facts: true
      run_once: true
      when: __accel_finish.hook is defined

    - name: Run the hook finished  # noqa: run-once[task]
      ansible.builtin.include_tasks:
        file: "{{ lookup('accel.nodes._run', 'finished') }}"
        apply:
          delegate_to: localhost
          become: false
          ignore_unreachable: true
          tags: [always]
      vars:
        accel_run_result: "{{ lookup('accel.nodes._run', 'run_result') }}"
        ansible_become: false
      run_once: true
      when: __accel_finish.hook | default('') != ''
  always:
    - name: Print the results  # noqa: run-once[task]
      accel.nodes._step:
        step: report
      run_once: true

    - name: Give the verdict
      accel.nodes._step:
        step: verdict
      become: true
