---
# Mellanox adapters. docs/rdma.md describes the tables. Quote every version.
# A date is the day on which the source was read. No repository of the vendor's was queried.

sources:
  slurm:
    source: stackhpc/ansible-slurm-appliance@f49fc24f ansible/roles/doca and ansible/roles/ofed
    date: 2026-12-25
  azure:
    source: Azure/azhpc-images@8e9d055f components/install_doca.sh
    date: 2026-12-25
  deepops:
    source: NVIDIA/deepops@3957a42f roles/mofed/defaults/main.yml
    date: 2026-12-25
  rdma-core:
    source: linux-rdma/rdma-core@691953d8d debian/ and redhat/rdma-core.spec
    date: 2026-12-25
  plugin:
    source: Mellanox/k8s-rdma-shared-dev-plugin v1.5.3; the digest from Mellanox/network-operator v25.4.0, bundle/
    date: 2026-12-31
  lts:
    source: docs.nvidia.com, MLNX_OFED 5.8, 23.10 and 24.10 LTS, each supported for up to three years
    date: 2026-12-29
  major:
    source: docs.nvidia.com, DOCA 3.2.1, General Support (builds for major releases only);
      doca-host's file for Debian 13
    date: 2026-12-29
  newest:
    source: NVIDIA's script that fetches DOCA 3.5.0's Open vSwitch for Ubuntu 24.04 and 26.04, on x86_64 and arm64-sbsa
    date: 2026-12-29
  seen:
    source: paths and package names quoted in public repositories
    date: 2026-12-25
  ids:
    source: pciutils/pciids@c1c1254
    date: 2026-12-25

models:
  - {name: Connect-IB, pci_ids: ["15b3:1011"], virtual_ids: ["15b3:1012"], source: ids}
  - {name: ConnectX-3, pci_ids: ["15b3:1003"], virtual_ids: ["15b3:1004"], source: ids}
  - {name: ConnectX-3 Pro, pci_ids: ["15b3:1007"], source: ids}
  - {name: ConnectX-4, pci_ids: ["15b3:1013"], virtual_ids: ["15b3:1014"], source: ids}
  - {name: ConnectX-4 Lx, pci_ids: ["15b3:1015"], virtual_ids: ["15b3:1016"], source: ids}
  - {name: ConnectX-5, pci_ids: ["15b3:1017"], virtual_ids: ["15b3:1018"], source: ids}
  - {name: ConnectX-5 Ex, pci_ids: ["15b3:1019"], virtual_ids: ["15b3:101a"], source: ids}
  - {name: ConnectX-6, pci_ids: ["15b3:101b"], virtual_ids: ["15b3:101c"], source: ids}
  - {name: ConnectX-6 Dx, pci_ids: ["15b3:101d"], source: ids}
  - {name: ConnectX-6 Lx, pci_ids: ["15b3:101f"], source: ids}
  - {name: ConnectX-7, pci_ids: ["15b3:1021"], source: ids}
  - {name: ConnectX-8, pci_ids: ["15b3:1023"], source: ids}
  - {name: ConnectX-9, pci_ids: ["15b3:1025"], source: ids}
  - {name: ConnectX-10, pci_ids: ["15b3:1027"], source: ids}
  - {name: BlueField, pci_ids: ["15b3:a2d2"], virtual_ids: ["15b3:a2d3"], source: ids}
  - {name: BlueField-2, pci_ids: ["15b3:a2d6"], source: ids}
  - {name: BlueField-3, pci_ids: ["15b3:a2d9", "15b3:a2dc"], source: ids}
  - {name: BlueField-4, pci_ids: ["15b3:a2df"], source: ids}
  # One id serves the virtual functions of ConnectX-6 Dx and everything after it.
  - {name: ConnectX, virtual_ids: ["15b3:101e"], source: ids}

images:
  - name: rdma_device_plugin
    reference: "ghcr.io/mellanox/k8s-rdma-shared-dev-plugin:v1.5.3\
      @sha256:1eb5ab7f4b6f0cf89c954cf7ac8eb2e6fb2290a4f5f57417136a5302f20b12c8"
    source: plugin

# In each table below, the last row that fits a node counts.
releases:
  - {stack: doca, releases: ["..3.5"], source: newest}
  - {stack: mlnx_ofed, releases: ["..24.10"], source: lts}
  # Three years after the release. 5.8 was out by November 2022 (Azure/azhpc-images@d7e7a89d).
  - {stack: mlnx_ofed, releases: ["..23.10"], ended: 2026-10, source: lts}
  - {stack: mlnx_ofed, releases: ["..5.8"], ended: 2025-11, source: lts}

downloads:
  - stack: mlnx_ofed
    url: https://content.mellanox.com/ofed
    path: MLNX_OFED-{version}/MLNX_OFED_LINUX-{version}-{directory}-{architecture}.tgz
    source: deepops
  - &doca
    stack: doca
    url: https://linux.mellanox.com/public/repo/doca
    path: "{version}/{directory}/{architecture}"
    key: GPG-KEY-Mellanox.pub
    source: seen
  # The key changed in January 2026. This file was seen for 2.9.5, 3.2.3 and 3.5.0, and the old one for 3.2.1 and 3.3.0.
  # Its fingerprint is the one that three other projects pin.
  - <<: *doca
    releases: ["2.9.5..2.9", "3.2.3..3.2", "3.4.0.."]
    key: doca_keyring.gpg
    fingerprints: [70454E6BF5D9C2D3B78709E8DC726C5E41B9CC50]
  - {<<: *doca, family: rpm, key: repodata/repomd.xml.key}

platforms:
  - {stack: mlnx_ofed, os: [ubuntu 20.04, ubuntu 22.04, ubuntu 24.04], directory: "ubuntu{os}", source: deepops}
  - {stack: mlnx_ofed, os: [debian 12], directory: debian12.1, unconfirmed: true, source: seen}
  - {stack: mlnx_ofed, os: [rhel 8, rhel 9], directory: "rhel{os}", source: slurm}
  - {stack: doca, os: [ubuntu 20.04, ubuntu 22.04, ubuntu 24.04], directory: "ubuntu{os}", arm: arm64-sbsa,
     source: seen}
  - {stack: doca, os: [debian 12], directory: debian12.1, arm: arm64-sbsa, unconfirmed: true, source: seen}
  - {stack: doca, releases: ["3.5.0.."], os: [ubuntu 26.04], directory: "ubuntu{os}", arm: arm64-sbsa, source: newest}
  - {stack: doca, releases: ["3.2.0.."], os: [debian 12, debian 13], directory: "debian{major}", arm: arm64-sbsa,
     unconfirmed: true, source: major}
  - {stack: doca, os: [rhel 8, rhel 9], directory: "rhel{os}", arm: arm64-sbsa, source: slurm}
  - {stack: doca, releases: ["3.2.0.."], os: [rhel 8, rhel 9, rhel 10], directory: "rhel{major}", arm: arm64-sbsa,
     source: slurm}

packages:
  - stack: inbox
    family: deb
    names: [rdma-core, ibverbs-providers, ibverbs-utils, infiniband-diags, rdmacm-utils]
    source: rdma-core
  - stack: inbox
    family: rpm
    names: [rdma-core, libibverbs, libibverbs-utils, infiniband-diags, librdmacm-utils]
    source: rdma-core
  # The first name is the one whose version is the release.
  - {stack: mlnx_ofed, family: deb, names: [mlnx-ofed-basic], dkms: mlnx-ofed-kernel, source: seen}
  - {stack: mlnx_ofed, family: rpm, names: [mlnx-ofed-basic], source: seen}
  - {stack: doca, family: deb, names: [doca-ofed], dkms: mlnx-ofed-kernel, source: azure}
  - {stack: doca, family: rpm, names: [doca-ofed], source: slurm}
  - {stack: doca, releases: ["3.2.0.."], family: rpm, names: [doca-ofed], dkms: mlnx-ofa_kernel, source: azure}

kernels:
  - stack: doca
    releases: ["..3.2.2"]
    kernels: ["5.14.0-687..5.14.0"]
    builds: false
    reason: the kernel of EL 9.8 needs DOCA 3.2.3
    source: azure
