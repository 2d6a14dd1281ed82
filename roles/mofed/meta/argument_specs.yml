---
argument_specs:
  main:
    short_description: Pin the RDMA stack of Mellanox adapters, and verify their ports
    description: >-
      Installs the inbox stack, MLNX_OFED or DOCA-OFED for the pinned kernel, and checks the declared fabric ports.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/rdma.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      mofed_version:
        type: raw
        description: >-
          inbox for the distribution's stack, a DOCA release (3.2.1) or an MLNX_OFED release (24.10-4.1.4.0).
          Unset, the stack is never changed.
      mofed_tarball_url:
        type: str
        description: MLNX_OFED's tarball, as a URL or a path on the controller. Unset, it comes from NVIDIA.
      mofed_tarball_sha256:
        type: str
        description: That tarball's checksum, which MLNX_OFED requires.
      mofed_repo_url:
        type: str
        description: A mirror that replaces https://linux.mellanox.com/public/repo/doca.
      mofed_key_url:
        type: str
        description: The signing key of that repository. Unset, it is fetched from the repository.
      mofed_key_fingerprints:
        type: list
        elements: str
        default: []
        description: >-
          The fingerprints that this key may have. Empty, the key has to be the catalogue's or one that the node has
          already.
      mofed_fabric_ports:
        type: list
        elements: str
        default: []
        description: >-
          The ports that must be active, in rail order, each as mlx5_0, mlx5_0:1, an interface name or a PCI address.
          Empty, the fabric is the active ports of the newest adapter model.
      mofed_fabric_port_count:
        type: int
        description: How many fabric ports must be active, whatever their names.
      mofed_fabric_rate:
        type: int
        description: The rate in Gb/s that each fabric port must have. Unset, it is that of the fastest one.
      mofed_device_gid:
        type: int
        description: Let only this gid open the verbs devices. Unset, their group and mode are left as they are.
      mofed_memlock:
        type: bool
        description: Lift containerd's limit on locked memory. Unset, it is lifted where mofed_version is set.
      mofed_netns_mode:
        type: str
        choices: [shared, exclusive, null]
        description: Whether network namespaces share the RDMA devices. Unset, the mode is left as it is.
      mofed_disable_acs:
        type: bool
        description: >-
          Turn PCIe ACS off on the switches between accelerators and adapters, at each boot. False takes that back.
          Unset, ACS is left as it is.
