---
argument_specs:
  main:
    short_description: Keep containerd's CRI, runtime handlers and CDI as declared
    description: >-
      Edits only the declared settings in containerd's configuration, and restarts it under a drain.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/containerd.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      container_runtime_handlers:
        type: dict
        default: {}
        description: Runtime handlers, each a name and the absolute path of its binary.
      container_runtime_default:
        type: str
        description: The default runtime handler. Unset, it is left alone.
      container_runtime_cdi:
        type: bool
        description: Turn the Container Device Interface on or off. Unset, it is left alone.
      container_runtime_config_path:
        type: str
        description: The path of config.toml. Unset, it is the one that the service uses.
      container_runtime_take_over:
        type: bool
        default: false
        description: Edit config.toml even when Kubespray owns it.
