---
# A mixed fleet. Copy this directory, put in your own hosts and mirrors, and look before you change anything:
#
#     ansible-playbook -i inventories/example playbooks/node_setup.yml --check --diff
#
# Groups carry settings only. The collection finds each host's hardware by itself.
# roles/*/meta/argument_specs.yml describes every variable.
all:
  children:
    training:
      hosts:
        mi300x-[01:08].example.com:
    inference:
      hosts:
        mi210-[01:03].example.com:
        mi210-04.example.com:
          accel_device_count: 2  # half populated
    cpu:
      hosts:
        cpu-[01:04].example.com:
