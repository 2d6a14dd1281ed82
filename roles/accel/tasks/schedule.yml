---
- name: Plan the waves  # noqa: run-once[task]
  accel.nodes._step:
    step: schedule
  run_once: true
  become: true
  tags: [always]
