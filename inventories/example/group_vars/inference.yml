---
# Ubuntu 22.04 with four MI210 each.
accel_pool: inference
accel_device_count: 4

# A partial version resolves to one exact version, and later runs do not move it.
kernel_version: "6.8"
rocm_version: "6.4.x"

node_labels_extra:
  example.com/workload: inference

accel_max_unavailable: "25%"
accel_drain_delete_emptydir: true  # these pods keep only caches there
