---
ansible_user: ubuntu  # needs sudo

# The cluster, as the controller reaches it.
accel_kubeconfig: ~/.kube/config
accel_kube_context: production

# Mirrors. Without these, packages and images come from their makers.
rocm_repo_url: https://mirror.example.com/radeon
device_plugins_amd_image: registry.example.com/rocm/k8s-device-plugin:1.31.0.9
device_plugins_amd_labeller_image: registry.example.com/rocm/k8s-device-plugin:labeller-1.31.0.9
accel_verify_image: registry.example.com/library/busybox:1.37.0
accel_image_pull_secrets: [registry-example-com]
# A mirror that signs with its own key also needs rocm_key_url and rocm_key_fingerprints.
# To go through a proxy:
# accel_proxy: http://proxy.example.com:3128
# accel_no_proxy: mirror.example.com

# One gid on every node, so that any pod can name it in supplementalGroups.
# A new group spares renumbering `render`, whose gid differs between installations.
device_access_render_group: gpu-users
device_access_render_gid: 4242

# node_setup.yml leaves a node with workloads untouched, unless it may drain it.
# accel_allow_drain: true
