---
# meta/argument_specs.yml describes each variable.
kernel_version: null
kernel_args: []
kernel_vendor_args: true
kernel_extra_modules: true
kernel_skip_modules: []
kernel_build_ahead: true
kernel_sysctls: {}
kernel_disable_auto_updates: null
kernel_trial_timeout: 900
kernel_allow_no_fallback: false
