---
- name: Plan before anything changes
  become: true
  tags: [always]
  block:
    - name: Observe the node
      accel.nodes._step:
        step: observe

    - name: Resolve the stack and read the cluster  # noqa: run-once[task]
      accel.nodes._step:
        step: survey
      run_once: true
