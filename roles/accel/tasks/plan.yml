---
- name: Plan before anything changes
  become: true
  tags: [always]
  block:
    - name: Observe the node
      accel.nodes._step:
        step: observe
        mode: "{{ __accel_mode | default('role') }}"
        role: "{{ __accel_role | default('') }}"

    - name: Resolve the stack and read the cluster  # noqa: run-once[task]
      accel.nodes._step:
        step: survey
      run_once: true

    - name: Solve and download the packages
      accel.nodes._step:
        step: prepare

    - name: Plan the waves  # noqa: run-once[task]
      accel.nodes._step:
        step: schedule
      run_once: true
