---
# meta/argument_specs.yml describes each variable.
container_runtime_handlers: {}
container_runtime_default: null
container_runtime_cdi: null
container_runtime_config_path: null
container_runtime_take_over: false
