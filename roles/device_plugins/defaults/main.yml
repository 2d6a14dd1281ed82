---
# meta/argument_specs.yml describes each variable.
device_plugins_amd_enabled: true
device_plugins_amd_image: null
device_plugins_amd_labeller_enabled: true
device_plugins_amd_labeller_image: null
device_plugins_priority_class: system-node-critical
device_plugins_priority: null
