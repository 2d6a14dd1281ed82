---
- name: Solve and download the packages
  accel.nodes._step:
    step: prepare
  become: true
  tags: [always]
