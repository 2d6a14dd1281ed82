---
# Ubuntu 22.04 with eight MI300X each.
accel_pool: training
accel_device_count: 8  # seven of eight fails verification

# Quote versions: YAML reads 6.10 as the number 6.1.
kernel_version: "6.8.0-60-generic"
rocm_version: "6.4.3"
rocm_packages: [amd-smi-lib]

kernel_args: [transparent_hugepage=madvise]  # beside those that AMD requires
kernel_sysctls:
  kernel.numa_balancing: 0

node_labels_extra:
  example.com/workload: training
node_labels_taints: ["amd.com/gpu:NoSchedule"]

# One node at a time, and jobs with this label get up to 12 hours to finish.
accel_max_unavailable: 1
accel_drain_wait_labels:
  example.com/checkpointed: "false"
accel_drain_wait_timeout: 43200
