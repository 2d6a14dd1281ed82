---
- name: Let the wave serve until its modules are built
  tags: [always]
  block:
    - name: Wait for the modules that are built ahead
      accel.nodes._step:
        step: await_build
      become: true
  rescue:
    - name: Leave the node as it is
      accel.nodes._step:
        step: lose_build

- name: Take the wave out of service
  ansible.builtin.import_tasks: take_out.yml

# No failure ends a host here, so that the report always runs. None is forgotten: the next wave opens only on recorded
# successes, and the report fails the host.
- name: Take one wave through its changes
  become: true
  tags: [always]
  block:
    - name: Apply
      accel.nodes._step:
        step: apply

    - name: Reboot
      accel.nodes._step:
        step: reboot

    - name: Verify and release
      accel.nodes._step:
        step: verify

    - name: Roll back, or keep the node out
      accel.nodes._step:
        step: recover
  rescue:
    - name: Roll back, or keep the node out, after an unforeseen error
      accel.nodes._step:
        step: rescue

# Burn-in leaves a node with a fabric without a verdict until the loads of its whole wave are over.
- name: Test the fabric of the nodes that were burnt in
  ansible.builtin.include_role:
    name: accel.nodes.burn_in
    tasks_from: judge
  when: __accel_mode | default('role') in ['setup', 'upgrade'] and burn_in_level | default(none) is not none
  tags: [always]

- name: End the wave
  ansible.builtin.import_tasks: hand_back.yml
