---
- name: Report and unlock
  become: true
  tags: [always]
  block:
    - name: Print the results  # noqa: run-once[task]
      accel.nodes._step:
        step: report
      run_once: true

    - name: Give the verdict
      accel.nodes._step:
        step: verdict
