---
argument_specs:
  main:
    short_description: AMD's device plugin and labeller
    options:
      device_plugins_amd_enabled:
        type: bool
        default: true
        description: Run AMD's device plugin. Set it to false when another owner, such as a GPU operator, does.
      device_plugins_amd_image:
        type: str
        description: The plugin's image, with a tag or digest. Unset, it is the catalogue's.
      device_plugins_amd_labeller_enabled:
        type: bool
        default: true
        description: Run AMD's node labeller beside the plugin.
      device_plugins_amd_labeller_image:
        type: str
        description: The labeller's image, with a tag or digest. Unset, it is the catalogue's.
      device_plugins_priority_class:
        type: str
        default: system-node-critical
        description: The PriorityClass of the plugin pods. An empty string means none.
      device_plugins_priority:
        type: int
        description: Create that PriorityClass with this value. Unset, the class must exist.
