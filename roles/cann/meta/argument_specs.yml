---
argument_specs:
  main:
    short_description: Install Huawei's Ascend driver, firmware, container runtime and CANN
    description: >-
      Installs a checked set of Huawei's installers, and restores the previous driver when an upgrade fails.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/ascend.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      cann_version:
        type: raw
        description: >-
          A quoted CANN release, such as 8.2.RC1. Setting it accepts the installers' licences. Unset, the node is
          verified but never changed.
      cann_driver_version:
        type: raw
        description: A quoted driver (HDK) release. Unset, it is the first that the catalogue pairs with cann_version.
      cann_components:
        type: list
        elements: str
        default: [firmware, runtime, toolkit, kernels, toolbox]
        choices: [firmware, runtime, toolkit, kernels, toolbox]
        description: What to install beside the driver. One that is left out stays as it is.
      cann_allow_firmware:
        type: bool
        default: false
        description: Consent to flash the chips, which a first installation needs too.
      cann_allow_no_rollback:
        type: bool
        default: false
        description: Replace a working stack without first getting its installers, which a rollback needs.
      cann_repo_url:
        type: str
        description: A mirror that replaces the scheme and host of Huawei's download site.
      cann_installer_dir:
        type: path
        description: A folder on the controller that holds the installers, with no subfolders. It replaces downloads.
      cann_checksums:
        type: dict
        default: {}
        description: The sha256 of installers, by file name. A file named here is preferred to the catalogue's.
      cann_uid:
        type: int
        default: 1000
        description: The uid of HwHiAiUser.
      cann_gid:
        type: int
        default: 1000
        description: The gid of HwHiAiUser, which pods need in supplementalGroups.
      cann_install_for_all:
        type: bool
        description: >-
          Whether the device nodes have mode 0666 rather than 0660. A change reinstalls the driver. Unset, an
          installed driver keeps its mode and a first one gets 0660.
      cann_hccn_ports:
        type: dict
        default: {}
        description: >-
          The chips' own RoCE ports, by number. Each has an address with its prefix length, and may have a gateway
          and a netdetect address.
