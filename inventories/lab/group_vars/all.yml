---
# The lab's stack, and its stand-ins for AMD's repositories and images. The generated hosts file
# beside the link to this file adds the nodes, accel_kubeconfig and rocm_key_fingerprints.
rocm_version: "6.4.3"
kernel_version: "6.8.0-60-generic"
accel_device_count: 2

rocm_repo_url: http://10.77.0.1:8080/radeon
rocm_sdk_repo_url: http://10.77.0.1:8080/amd

device_plugins_amd_image: registry.lab.test/rocm/k8s-device-plugin:1.31.0.9
device_plugins_amd_labeller_image: registry.lab.test/rocm/k8s-device-plugin:labeller-1.31.0.9
accel_verify_image: registry.lab.test/library/busybox:1.36
