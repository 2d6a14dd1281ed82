---
# NVIDIA GPUs. docs/nvidia.md describes the tables. Quote every version.
# A date is the day on which the source was read.

sources:
  gh200:
    source: NVIDIA/cloud-native-docs@52dcb7b8 gpu-operator/release-notes.rst, the prerequisites for GH200
    date: 2027-01-02
  images:
    source: NVIDIA/gpu-driver-container@06a208c, versions.mk with its history, and each system's install.sh
    date: 2026-12-25
  branches:
    source: >-
      NVIDIA's "Supported Drivers and CUDA Toolkit Versions" for 615 and 620; NVIDIA/gpu-driver-container's
      versions.mk, after 06a208c as a third party quotes its changes
    date: 2026-12-29
  blackwell:
    source: >-
      NVIDIA's driver README 560.35.03, on Blackwell and later; the GPUs that README.md of
      NVIDIA/open-gpu-kernel-modules lists at each tag to 595.45.04, none of them Blackwell before 570
    date: 2026-12-29
  widths:
    source: NVIDIA/DCGM@72fa3fe diag-skus.yaml.in, min_pci_width
    date: 2026-12-29
  names:
    source: pciutils/pciids@c1c1254, the devices that it names SXM, HGX or GB300
    date: 2026-12-29
  ids:
    source: pciutils/pciids@c1c1254
    date: 2026-12-25
  mig-guide:
    source: NVIDIA's MIG user guide, supported profiles, in a third party's copy
    date: 2026-12-29
  modules:
    source: >-
      NVIDIA/open-gpu-kernel-modules README.md at tags 535.288.01 to 580.65.06; NVIDIA's announcement of the move to
      open modules; Azure/azhpc-images@8e9d055f. That 580 is the last branch for V100 is unconfirmed
    date: 2026-12-25
  links:
    source: pciutils/pciids@c1c1254; stas00/ml-engineering network/README.md; nvidia-smi output of A100 and A800 nodes
    date: 2026-12-25
  mig:
    source: NVIDIA/mig-parted@bd7160f deployments/systemd/config-default.yaml
    date: 2026-12-25
  ubuntu:
    source: >-
      Azure/azhpc-images@8e9d055f install_nvidiagpudriver.sh; NVIDIA/ansible-role-nvidia-driver@f68d4a7; NVIDIA's
      driver installation guide
    date: 2026-12-25
  ubuntu-archive:
    source: >-
      NVIDIA/deepops@3957a42f nvidia-driver-ubuntu-packages.yml; NVIDIA/gpu-driver-container@06a208c; users' output of
      dkms status. That the companions keep the branch in their names from 580 is unconfirmed
    date: 2026-12-25
  debian:
    source: users' notes only
    date: 2026-12-25
  debian-archive:
    source: Debian's own packages, 535.261.03-1 in Debian 12 and 550.163.01-2 in Debian 13
    date: 2026-12-29
  el:
    source: >-
      NVIDIA's driver installation guide; NVIDIA/gpu-driver-container@06a208c rhel9/install.sh; users' output of
      dkms status; awslabs/amazon-eks-ami@81fec2e8 install-nvidia-driver.sh, for the DKMS name nvidia from 570.148.08
    date: 2026-12-29
  keys:
    source: >-
      The fingerprints that NVIDIA's CUDA Dockerfiles and several other projects pin; that of rhel10 from one project
      only. None was compared with a download
    date: 2026-12-25
  new-keys:
    source: >-
      NVIDIA/gpu-driver-container@06a208c ubuntu26.04/install.sh; the key files and fingerprints that at least four
      other projects pin for each system. None was compared with a download
    date: 2026-12-29
  toolkit:
    source: >-
      NVIDIA/cloud-native-docs@52dcb7b8 container-toolkit/install-guide.md; the fingerprint as other projects pin it
    date: 2026-12-25
  operator-bundle:
    source: NVIDIA/gpu-operator@a22dbf6 bundle/manifests, which pins its images for amd64 and arm64
    date: 2026-12-29
  plugin:
    source: NVIDIA/k8s-device-plugin v0.20.0
    date: 2026-12-25

# `ends` is the last month of support. A feature branch has none, and ends when another replaces it.
branches:
  - {branch: "535", version: 535.309.01, ends: 2026-06, source: branches}
  - {branch: "550", version: 550.163.01, ends: 2025-07, source: images}
  - {branch: "570", version: 570.211.01, ends: 2026-02, source: images}
  - {branch: "580", version: 580.196.11, ends: 2028-06, source: branches}
  - {branch: "590", version: 590.48.01, ends: 2026-02, source: images}
  - {branch: "595", version: 595.112.13, ends: 2027-03, source: branches}
  - {branch: "610", version: 610.57.04, ends: 2026-08, source: branches}
  - {branch: "615", version: 615.71.10, replaced_by: "620", source: branches}
  - {branch: "620", version: 620.70.10, ends: 2029-09, source: branches}

# What a branch means with nvidia_driver_source: distribution, where the archive stays at one version.
archives:
  - {os: [debian 12], version: 535.261.03, source: debian-archive}
  - {os: [debian 13], version: 550.163.01, source: debian-archive}

# The ids are those of pciutils/pciids@c1c1254 (2026-08-22). A row may also have baseboard, nvlinks, least_width and
# mig_profiles. The three tables below say the same of single ids, such as a model's SXM and PCIe forms, and outrank it.
models:
  - {name: V100, modules: proprietary, branches: ..580, mig: false, source: modules,
     pci_ids: ["10de:1db1", "10de:1db2", "10de:1db3", "10de:1db4", "10de:1db5", "10de:1db6", "10de:1db7", "10de:1db8",
               "10de:1df5", "10de:1df6"]}
  - {name: GH200, pci_ids: ["10de:2342", "10de:2348"], modules: open, source: modules}
  - {name: B100, pci_ids: ["10de:2920", "10de:29bc"], modules: open, branches: 570.., nvlink5: true, source: blackwell}
  - {name: B200, pci_ids: ["10de:2901", "10de:2909"], modules: open, branches: 570.., nvlink5: true, source: modules}
  - {name: GB200, pci_ids: ["10de:2941"], modules: open, branches: 570.., imex: true, source: modules}
  - {name: B300, pci_ids: ["10de:3182"], modules: open, branches: 580.82.07.., nvlink5: true, source: blackwell}
  - {name: GB300, pci_ids: ["10de:31a1", "10de:31c2", "10de:31c3"], modules: open, branches: 580.82.07.., imex: true,
     source: blackwell}
  # Both are the Blackwell Server Edition.
  - {name: RTX-PRO-4500, pci_ids: ["10de:2c3a"], modules: open, branches: 570.., source: blackwell}
  - {name: RTX-PRO-6000, pci_ids: ["10de:2bb5"], modules: open, branches: 570.., source: blackwell}
  # Rubin's chips, which have no product names in pciids yet.
  - {name: GR100, pci_ids: ["10de:3000", "10de:3021", "10de:3040"], modules: open, unconfirmed: true, source: blackwell}
  - {name: GR102, pci_ids: ["10de:30c0"], modules: open, unconfirmed: true, source: blackwell}
  - {name: T4, pci_ids: ["10de:1eb8"], mig: false, source: mig}
  - {name: A10, pci_ids: ["10de:2236"], mig: false, source: mig}
  - {name: A10G, pci_ids: ["10de:2237"], mig: false, source: mig}
  - {name: A40, pci_ids: ["10de:2235"], mig: false, source: mig}
  - {name: L4, pci_ids: ["10de:27b8"], mig: false, source: mig}
  - {name: L20, pci_ids: ["10de:26b7", "10de:26ba"], mig: false, source: mig}
  - {name: L40, pci_ids: ["10de:26b5"], mig: false, source: mig}
  - {name: L40S, pci_ids: ["10de:26b9"], mig: false, source: mig}
  - {name: A30, pci_ids: ["10de:20b7"], source: ids}
  - {name: A100, pci_ids: ["10de:20b0", "10de:20b1", "10de:20b2", "10de:20b3", "10de:20b5", "10de:20f1"], source: ids}
  - {name: A800, pci_ids: ["10de:20bd", "10de:20f3", "10de:20f5", "10de:20f6"], source: ids}
  - {name: H20, pci_ids: ["10de:230c", "10de:230e", "10de:2329", "10de:232c"], source: ids}
  - {name: H100,
     pci_ids: ["10de:2321", "10de:2330", "10de:2331", "10de:2336", "10de:2337", "10de:2338", "10de:2339", "10de:233d"],
     source: ids}
  - {name: H200, pci_ids: ["10de:2335", "10de:233b"], source: ids}
  - {name: H800, pci_ids: ["10de:2322", "10de:2324", "10de:233a"], source: ids}

# The modules of baseboards, whose links are soldered.
boards:
  - {pci_ids: ["10de:20b0", "10de:20b2"], nvlinks: 12, link_width: 16, source: links}
  - {pci_ids: ["10de:20f3"], nvlinks: 8, link_width: 16, source: links}
  - {pci_ids: ["10de:2330", "10de:2335"], nvlinks: 18, link_width: 16, source: links}
  - {pci_ids: ["10de:2324", "10de:2329", "10de:232c"], link_width: 16, source: widths}
  - {pci_ids: ["10de:2901", "10de:2909", "10de:2920"], link_width: 16, source: widths}
  - {pci_ids: ["10de:1db1", "10de:1db5", "10de:1db8", "10de:1df5"], source: names}
  - {pci_ids: ["10de:20b3", "10de:20bd", "10de:2337", "10de:2338", "10de:2339"], source: names}
  - {pci_ids: ["10de:2941", "10de:3182", "10de:31c2", "10de:31c3"], source: names}

# Without a row, a data centre GPU on bare metal has to have all of its lanes, or all of those of an x8 slot.
widths:
  - {pci_ids: ["10de:2342", "10de:2348", "10de:2941", "10de:3182"], least: 1, source: widths}
  - {pci_ids: ["10de:25b6"], least: 4, source: widths}
  - {pci_ids: ["10de:1eb4", "10de:1eb8", "10de:2237", "10de:26b9", "10de:26f5"], least: 8, source: widths}
  - {pci_ids: ["10de:20b3", "10de:20b8", "10de:20b9", "10de:20f5", "10de:20f6", "10de:20fd"], least: 8, source: widths}
  - {pci_ids: ["10de:2230", "10de:2231", "10de:24b0", "10de:2bb3", "10de:2bb4"], least: 16, source: widths}

mig:
  - pci_ids: ["10de:20b0", "10de:20b1", "10de:20f1", "10de:20f6"]
    profiles: [1g.5gb, 1g.10gb, 2g.10gb, 3g.20gb, 4g.20gb, 7g.40gb]
    source: mig
  - pci_ids: ["10de:20b2", "10de:20b5", "10de:20f3", "10de:20f5", "10de:2330", "10de:2331", "10de:2322", "10de:2324"]
    profiles: [1g.10gb, 1g.20gb, 2g.20gb, 3g.40gb, 4g.40gb, 7g.80gb]
    source: mig
  - {pci_ids: ["10de:20b7"], profiles: [1g.6gb, 2g.12gb, 4g.24gb], source: mig}
  - {pci_ids: ["10de:2321", "10de:233a"], profiles: [1g.12gb, 1g.24gb, 2g.24gb, 3g.47gb, 4g.47gb, 7g.94gb], source: mig}
  - pci_ids: ["10de:2342", "10de:233d", "10de:2329"]
    profiles: [1g.12gb, 1g.24gb, 2g.24gb, 3g.48gb, 4g.48gb, 7g.96gb]
    source: mig
  - pci_ids: ["10de:2335", "10de:233b"]
    profiles: [1g.18gb, 1g.35gb, 2g.35gb, 3g.71gb, 4g.71gb, 7g.141gb]
    source: mig
  - {pci_ids: ["10de:2348"], profiles: [1g.18gb, 1g.36gb, 2g.36gb, 3g.72gb, 4g.72gb, 7g.144gb], source: mig}
  - {pci_ids: ["10de:2901"], profiles: [1g.23gb, 1g.45gb, 2g.45gb, 3g.90gb, 4g.90gb, 7g.180gb], source: mig}
  - {pci_ids: ["10de:2941"], profiles: [1g.23gb, 1g.47gb, 2g.47gb, 3g.93gb, 4g.93gb, 7g.186gb], source: mig}
  - {pci_ids: ["10de:3182"], profiles: [1g.34gb, 1g.67gb, 2g.67gb, 3g.135gb, 4g.135gb, 7g.269gb], source: mig}
  - {pci_ids: ["10de:31c2"], profiles: [1g.35gb, 1g.70gb, 2g.70gb, 3g.139gb, 4g.139gb, 7g.278gb], source: mig}
  - {pci_ids: ["10de:2bb5"], profiles: [1g.24gb, 2g.48gb, 4g.96gb], source: mig}
  - {pci_ids: ["10de:2c3a"], profiles: [1g.16gb, 2g.32gb], source: mig-guide}

platforms:
  - os: [ubuntu 20.04]
    directory: ubuntu2004
    packaging: ubuntu
    key: 3bf863cc.pub
    fingerprints: &deb [EB693B3035CD5710E231E123A4B469963BF863CC]
    unconfirmed: true
    source: keys
  - {os: [ubuntu 22.04], directory: ubuntu2204, packaging: ubuntu, key: 3bf863cc.pub, fingerprints: *deb, source: keys}
  - {os: [ubuntu 24.04], directory: ubuntu2404, packaging: ubuntu, key: 3bf863cc.pub, fingerprints: *deb, source: keys}
  - os: [ubuntu 26.04]
    directory: ubuntu2604
    packaging: ubuntu
    key: 60DF8A40.pub
    fingerprints: [14BAFBC7562AD710CA04E69905FBB6DA60DF8A40]
    source: new-keys
  - os: [debian 12]
    directory: debian12
    packaging: debian
    key: 3bf863cc.pub
    fingerprints: *deb
    unconfirmed: true
    source: keys
  - os: [debian 13]
    directory: debian13
    packaging: debian
    key: 8793F200.pub
    fingerprints: [02182E60104FCDC26EAE1B8597A5D4CB8793F200]
    unconfirmed: true
    source: new-keys
  - os: [rhel 8, rocky 8, almalinux 8]
    directory: rhel8
    packaging: el
    key: D42D0685.pub
    fingerprints: &rpm [610C7B14E068A878070DA4E99CD0A493D42D0685]
    streams: true
    source: keys
  - os: [rhel 9, rocky 9, almalinux 9]
    directory: rhel9
    packaging: el
    key: D42D0685.pub
    fingerprints: *rpm
    streams: true
    source: keys
  - os: [rhel 10, rocky 10, almalinux 10]
    directory: rhel10
    packaging: el
    key: CDF6BA43.pub
    fingerprints: [327FC5D76A76DC2099AEF71F7ABC4241CDF6BA43]
    unconfirmed: true
    source: keys

# The last row that covers the version counts. `companions` is the end of the names of NSCQ, NVSDM and IMEX.
packages:
  - packaging: ubuntu
    branches: 535..575
    open: ["nvidia-driver-{branch}-open", "nvidia-dkms-{branch}-open"]
    proprietary: ["cuda-drivers-{branch}", "nvidia-dkms-{branch}"]
    fabric_manager: nvidia-fabricmanager-{branch}
    companions: "-{branch}"
    source: ubuntu
  - packaging: ubuntu
    branches: "580"
    open: [nvidia-driver-580-open, nvidia-dkms-580-open]
    proprietary: [cuda-drivers-580, nvidia-dkms-580]
    source: ubuntu
  - packaging: ubuntu
    branches: 590..
    open: [nvidia-open, nvidia-dkms-open]
    proprietary: [cuda-drivers, nvidia-dkms]
    source: ubuntu
  - packaging: ubuntu-archive
    branches: 535..
    open: ["nvidia-headless-{branch}-server-open", "nvidia-dkms-{branch}-server-open", "nvidia-utils-{branch}-server"]
    proprietary: ["nvidia-headless-{branch}-server", "nvidia-dkms-{branch}-server", "nvidia-utils-{branch}-server"]
    open_dkms: nvidia-srv
    proprietary_dkms: nvidia-srv
    fabric_manager: nvidia-fabricmanager-{branch}
    companions: "-{branch}"
    source: ubuntu-archive
  - packaging: debian
    branches: 580..
    open: [nvidia-driver-cuda, nvidia-kernel-open-dkms]
    proprietary: [nvidia-driver-cuda, nvidia-kernel-dkms]
    source: debian
  - packaging: debian-archive
    branches: 535..
    open: [nvidia-open-kernel-dkms, nvidia-smi, libcuda1]
    proprietary: [nvidia-kernel-dkms, nvidia-smi, libcuda1]
    open_dkms: nvidia-current-open
    proprietary_dkms: nvidia-current
    fabric_manager: ""  # the archive has none, and no IMEX
    source: debian-archive
  - packaging: el
    branches: 535..575
    open: [nvidia-driver-cuda, kmod-nvidia-open-dkms]
    proprietary: [nvidia-driver-cuda, kmod-nvidia-latest-dkms]
    open_dkms: nvidia-open
    fabric_manager: nvidia-fabric-manager
    companions: "-{branch}"
    source: el
  - packaging: el
    branches: 570.148.08..570
    open: [nvidia-driver-cuda, kmod-nvidia-open-dkms]
    proprietary: [nvidia-driver-cuda, kmod-nvidia-latest-dkms]
    fabric_manager: nvidia-fabric-manager
    companions: "-{branch}"
    source: el
  - packaging: el
    branches: 580..
    open: [nvidia-driver-cuda, kmod-nvidia-open-dkms]
    proprietary: [nvidia-driver-cuda, kmod-nvidia-latest-dkms]
    source: el

toolkits:
  - {version: 1.20.0, fingerprints: [C95B321B61E88C1809C4F759DDCAE044F796ECB0], source: toolkit}

# The same source requires init_on_alloc=0, whose effect no file shows.
host_settings:
  - {name: movable-memory, setting: hot-plugged memory, values: [online_movable], models: [GH200],
     argument: memhp_default_state=online_movable, source: gh200}

images:
  - name: device_plugin
    reference: >-
      nvcr.io/nvidia/k8s-device-plugin:v0.20.0@sha256:a61ba9fd8efb82f3a79f877f7580e02c1e8e7593f62473644bc9c79e315c3312
    source: operator-bundle
  - {name: cuda_sample, reference: "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0", source: plugin}
