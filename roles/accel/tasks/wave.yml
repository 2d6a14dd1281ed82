---
# A failure is rescued so that the report always runs. It is not forgotten: the next wave opens only on recorded
# successes, and the report fails the host again.
- name: Take one wave through its changes
  become: true
  tags: [always]
  block:
    - name: Open the wave  # noqa: run-once[task]
      accel.nodes._step:
        step: open_wave
      run_once: true

    - name: Gate and drain
      accel.nodes._step:
        step: drain

    - name: Apply
      accel.nodes._step:
        step: apply

    - name: Reboot
      accel.nodes._step:
        step: reboot

    - name: Verify and release
      accel.nodes._step:
        step: verify
  rescue:
    - name: Roll back, or keep the node out
      accel.nodes._step:
        step: recover

# Burn-in leaves a node with a fabric without a verdict until the loads of its whole wave are over.
- name: Test the fabric of the nodes that were burnt in
  ansible.builtin.include_role:
    name: accel.nodes.burn_in
    tasks_from: judge
  when: __accel_mode | default('role') in ['setup', 'upgrade'] and burn_in_level | default(none) is not none
  tags: [always]
