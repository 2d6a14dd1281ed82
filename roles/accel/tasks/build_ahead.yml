---
- name: Begin to build ahead
  accel.nodes._step:
    step: start_build
  become: true
  tags: [always]
