---
argument_specs:
  main:
    short_description: The vendors' device plugins
    description: >-
      Deploys the plugin that each node's devices need, and verifies the node with a test pod.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/cluster.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      device_plugins_amd_enabled:
        type: bool
        default: true
        description: Run AMD's device plugin. Set it to false when you do. AMD's operator is found by itself.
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
      device_plugins_nvidia_enabled:
        type: bool
        default: true
        description: Run NVIDIA's device plugin. Set it to false when you do. The GPU Operator is found by itself.
      device_plugins_nvidia_image:
        type: str
        description: That plugin's image, with a tag or digest. Unset, it is the catalogue's.
      device_plugins_nvidia_mig_strategy:
        type: str
        default: none
        choices: [none, single, mixed]
        description: How that plugin advertises MIG instances.
      device_plugins_nvidia_time_slicing:
        type: int
        description: As how many replicas that plugin offers each GPU or MIG instance. Unset or 1, none is shared.
      device_plugins_nvidia_compat_with_cpu_manager:
        type: bool
        default: false
        description: Pass the device files to the kubelet for its static CPU manager. The plugin is then privileged.
      device_plugins_nvidia_allow_unrequested:
        type: bool
        default: false
        description: Let any container take GPUs with NVIDIA_VISIBLE_DEVICES, as Docker's --gpus does.
      device_plugins_ascend_enabled:
        type: bool
        default: true
        description: Run an Ascend device plugin, Huawei's or HAMi's. Set it to false when another owner does.
      device_plugins_ascend_image:
        type: str
        description: The image of Huawei's plugin, with a tag or digest. Unset, it is the catalogue's.
      device_plugins_hami_version:
        type: raw
        description: The HAMi release that shares the pool's Ascend or NVIDIA devices. Unset, the vendor's plugin runs.
      device_plugins_hami_chart:
        type: str
        description: The URL of a Helm repository, or a chart archive on the controller. Unset, it is HAMi's repository.
      device_plugins_hami_helm:
        type: str
        default: helm
        description: Helm on the controller, 3.13 or newer, by name or path.
      device_plugins_hami_image_mirror:
        type: str
        description: A registry, with an optional path, that takes the place of the registry in each of HAMi's images.
      device_plugins_hami_ascend_image:
        type: str
        description: The image of HAMi's Ascend plugin, with a tag or digest. Unset, it is the one for that release.
      device_plugins_hami_node_policy:
        type: str
        default: binpack
        choices: [binpack, spread]
        description: How HAMi places pods among nodes.
      device_plugins_hami_device_policy:
        type: str
        default: spread
        choices: [binpack, spread]
        description: How HAMi places slices among a node's devices.
      device_plugins_hami_scheduler_resources:
        type: dict
        default: {}
        description: The requests and limits of each of the scheduler's two containers. It needs HAMi 2.5.
      device_plugins_hami_memory_scaling:
        type: float
        description: How many times its memory an NVIDIA GPU hands out under HAMi. It is refused for other vendors.
      device_plugins_hami_values:
        type: dict
        default: {}
        description: Further values for HAMi's chart. One that the collection sets is refused, with a few exceptions.
      device_plugins_pull_registry:
        type: str
        description: A private registry, as HOST or HOST:PORT. All of the collection's pods get a pull secret for it.
      device_plugins_pull_username:
        type: str
        description: The user name for that registry.
      device_plugins_pull_password:
        type: str
        no_log: true
        description: Its password or token. A run with a new one rotates the secret, and restarts nothing.
      device_plugins_pull_namespaces:
        type: list
        elements: str
        default: []
        description: Existing namespaces that get a copy of that secret, so that their workloads can pull with it.
      device_plugins_rdma_enabled:
        type: bool
        description: Run the RDMA shared device plugin. Unset, it runs where mofed_version is set.
      device_plugins_rdma_image:
        type: str
        description: That plugin's image, with a tag or digest. Unset, it is the catalogue's.
      device_plugins_rdma_resource:
        type: str
        default: rdma/ib
        description: The resource that it advertises.
      device_plugins_rdma_hca_max:
        type: int
        default: 63
        description: How many pods may share a node's adapters (rdmaHcaMax).
      device_plugins_rdma_selectors:
        type: dict
        default: {}
        description: >-
          Lists of vendors, deviceIDs, drivers, ifNames and linkTypes that choose the adapters. Empty, they follow
          from the adapters that were found.
      device_plugins_rdma_extra_resources:
        type: dict
        default: {}
        description: >-
          Further resources, each with its selectors, such as rdma/storage for the storage adapters. The selectors
          that the collection chooses for the first resource leave their adapters out.
      device_plugins_priority_class:
        type: str
        default: system-node-critical
        description: The PriorityClass of the plugin pods. An empty string means none.
      device_plugins_priority:
        type: int
        description: Create that PriorityClass with this value. Unset, the class must exist.
