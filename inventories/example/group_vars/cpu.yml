---
# Hosts with no accelerator are left alone by default. These have their kernel pinned too.
accel_pool: cpu
accel_include_cpu_hosts: true
kernel_version: "6.8.0-60-generic"
