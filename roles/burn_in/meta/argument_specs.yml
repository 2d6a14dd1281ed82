---
argument_specs:
  main:
    short_description: Gate a node, load it, judge it and release it
    description: >-
      Loads the devices and the fabric, compares them with published floors and with like hardware, and keeps a node
      that fails out of service.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/burn-in.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      burn_in_level:
        type: str
        choices: [quick, standard, soak, null]
        description: >-
          Unset, burn_in.yml runs quick. Once it is set, node_setup.yml and rolling_upgrade.yml release only nodes that
          have passed that level with their present devices and stack.
      burn_in_duration:
        type: raw
        description: >-
          The length of the sustained load, such as 90s, 30m or 72h. Unset, it is 2m for quick, 35m for standard and
          72h for soak.
      burn_in_skip:
        type: list
        elements: str
        default: []
        description: >-
          Checks to leave out, such as all_reduce. Each is listed in the report as a warning. With load, burn_in.yml
          tests the fabric alone.
      burn_in_checks:
        type: list
        elements: dict
        default: []
        description: >-
          Your own checks. Each has a name, a command and a pattern, and may have min, max, unit, per_device, level and
          timeout.
      burn_in_limits:
        type: dict
        default: {}
        description: Limits by check, such as gemm or pcie_replay. They replace the catalogue's and the defaults.
      burn_in_peer_gap:
        type: int
        default: 7
        description: How many per cent a device may be below the median of like hardware.
      burn_in_max_temperature:
        type: int
        description: >-
          The load stops when a device reaches this many degrees Celsius. Unset, it is the critical temperature that
          the driver shows in hwmon, or else 90.
      burn_in_packages:
        type: list
        elements: str
        default: []
        description: Further packages to install after the drain, such as your own builds of nccl-tests and gpu-burn.
      burn_in_paths:
        type: list
        elements: str
        default: []
        description: Directories in which to look for the tools first, on the host and in images.
      burn_in_images:
        type: dict
        default: {}
        description: >-
          Images by tool, such as rvs, all_reduce_perf or pytorch. A tool that has one runs in a Kubernetes Job.
      burn_in_pytorch:
        type: str
        description: >-
          The path of a Python that has PyTorch, on the host or in the image burn_in_images.pytorch. Either variable
          adds the training check to standard and soak.
      burn_in_max_age:
        type: raw
        description: The age at which a pass expires, such as 30d. Unset, it never does.
      burn_in_only_expired:
        type: bool
        default: false
        description: >-
          Have burn_in.yml take only the idle nodes in service that have no valid pass, and skip the others. It then
          evicts nothing, and suits a timer.
      burn_in_report_dir:
        type: path
        default: ~/accel-nodes-reports
        description: The directory on the controller that gets the reports.
      burn_in_fabric:
        type: str
        choices: [auto, loopback, pairs, matrix]
        default: auto
        description: >-
          How far the fabric tests reach beyond loopback. With pairs or matrix a node needs a partner in its wave; with
          auto a serving node with like peers does, and any other may pass alone.
      burn_in_fabric_options:
        type: dict
        default: {}
        description: >-
          Further options by perftest program, such as '-q 4 --tclass=106' for ib_write_bw. With -a it sweeps all
          message sizes, which is the default when burn_in_skip has load.
      burn_in_fabric_address:
        type: str
        description: >-
          The IPv4 address at which other nodes reach this one to set up a test. Unset, it is the node's address on the
          interface of the default route.
      burn_in_fabric_all_reduce:
        type: str
        description: >-
          The path on the node of all_reduce_perf or all_reduce_test, built with MPI. Setting it turns on the
          all-reduce between nodes.
