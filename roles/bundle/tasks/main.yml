---
- name: Bundle
  become: false
  tags: [always]
  block:
    - name: Read the host's variables
      accel.nodes._bundle:
        step: read

    - name: Build the bundle  # noqa: run-once[task]
      accel.nodes._bundle:
        step: build
      run_once: true
