---
# AMD Instinct and ROCm. docs/compatibility.md describes the tables. Quote every version.
# A date is the day on which the source was read.

sources:
  history:
    source: ROCm/legacy-rocm-build@d835d42 docs/release/versions.md
    date: 2026-12-25
  os-5.7:
    source: ROCm/ROCm docs/5.7.0 and docs/5.7.1, docs/release/gpu_os_support.md
    date: 2026-12-25
  os-6.0:
    source: ROCm/rocm-install-on-linux docs/6.0.0 to docs/6.2.4, docs/reference/system-requirements.rst
    date: 2026-12-25
  os-6.3:
    source: ROCm/ROCm docs/6.3.3, docs/compatibility/compatibility-matrix.rst
    date: 2026-12-25
  os-6.4:
    source: ROCm/legacy-rocm-build@a4ebea7 docs/compatibility/compatibility-matrix.rst
    date: 2026-12-25
  os-history:
    source: ROCm/legacy-rocm-build@7d1262c docs/compatibility/compatibility-matrix-historical-6.0.csv
    date: 2026-12-29
  os-mi325x:
    source: ROCm 6.4 system requirements (Linux), the footnote on MI325X
    date: 2026-12-25
  os-7.1:
    source: ROCm 7.1.0 compatibility matrix
    date: 2026-12-25
  os-7.2:
    source: https://rocm.docs.amd.com/projects/install-on-linux/en/docs-7.2.4/reference/system-requirements.html
    date: 2026-12-25
  os-sdk:
    source: >-
      ROCm/rocm-docs@f753b78 docs/compatibility/include/system-instinct.rst (7.14) and @1d2ba3f
      docs/data/os-support.yaml (10.0); for 10.1, AMD's matrix as Getty/rex-gpu 0.006 quotes it, without its
      limits by model
    date: 2026-12-29
  release-10.1:
    source: >-
      AMD's ROCm 10.1.0 and driver 31.60 install guides, as Getty/rex-gpu 0.006 quotes them; the packages of both,
      seen installed
    date: 2026-12-29
  mi350p:
    source: >-
      ROCm/rocm-docs@f753b78 system-instinct.rst for the target; https://www.servethehome.com/?p=99664 for the link
    date: 2026-12-29
  mi450x:
    source: ROCm/TheRock@89553ce cmake/therock_amdgpu_targets.cmake
    date: 2026-12-29
  notes-6.3.1:
    source: ROCm/ROCm rocm-6.3.1, RELEASE.md
    date: 2026-12-25
  notes-7.2:
    source: ROCm 7.2.0, 7.2.1, 7.2.2 and 7.2.4 release notes; https://github.com/ROCm/amdgpu-docs/pull/97
    date: 2026-12-25
  drivers:
    source: ROCm/amdgpu-docs docs/compatibility/compatibility-matrix.rst, as of driver 31.50
    date: 2026-12-25
  driver-install:
    source: ROCm/amdgpu-docs 6.4.0 and @7302d99, docs/conf.py and docs/install
    date: 2026-12-25
  rocm-install:
    source: ROCm/rocm-install-on-linux docs/conf.py and docs/install
    date: 2026-12-25
  sdk-install:
    source: AMD's Core SDK install guide; ROCm/TheRock@291bfe9 build_tools/packaging/linux
    date: 2026-12-25
  bloom:
    source: silogen/cluster-bloom@310c09e docs/gpu-driver-support.md
    date: 2026-12-25
  seen:
    source: package versions quoted in public repositories
    date: 2026-12-25
  acceptance:
    source: ROCm/system-acceptance-docs@23e7312 docs/gpus and docs/common/kernel-parameters.md
    date: 2026-12-25
  plugin:
    source: ROCm/k8s-device-plugin@ed76468 helm/amd-gpu/values.yaml
    date: 2026-12-25
  plugin-release:
    source: >-
      ROCm/k8s-device-plugin pull request 187, merged in May 2026 into the branch that releases are tagged on;
      the next release, 1.31.0.11, as public deployments pin it
    date: 2026-12-29
  build-6.8:
    source: https://github.com/ROCm/legacy-rocm-build/issues/3701
    date: 2026-12-25
  build-6.11:
    source: https://github.com/ROCm/legacy-rocm-build/issues/3870
    date: 2026-12-25
  build-6.14:
    source: https://github.com/ROCm/amdgpu/issues/192
    date: 2026-12-25
  build-6.15:
    source: https://github.com/ROCm/legacy-rocm-build/issues/5109
    date: 2026-12-25
  build-7.0:
    source: https://github.com/ROCm/legacy-rocm-build/issues/6193
    date: 2026-12-25
  rvs:
    source: ROCm/ROCmValidationSuite@21584e1 rvs/conf
    date: 2026-12-25

# The ids are those of ROCm/k8s-device-plugin@ed76468 (2026-08-11) cmd/k8s-node-labeller/amdgpu.ids and of
# pciutils/pciids@c1c1254 (2026-08-22). 75c1 is in ROCm/ROCmValidationSuite@21584e1 src/gpu_util.cpp.
# 7410 is in the kernel's amdgpu_drv.c (freebsd/drm-kmod@129bf0f, 2026-05-02). That it, 74b6 and 74bd are virtual
# functions comes from a third party's copy of the GPU Operator's rules.
# Left out of the guide's kernel arguments: amd_iommu=on, which its general page does not ask for, and
# modprobe.blacklist=amdgpu (MI325X and later), after which the driver no longer loads at boot.
models:
  - &gen4
    name: MI100
    pci_ids: ["1002:738c", "1002:738e"]
    gfx: gfx908
    link_speed: 16
    link_width: 16
    kernel_args: [pci=realloc=off, pci=bfsort, iommu=pt]
    intel_kernel_args: [intel_iommu=on]
    topology: card
    source: acceptance
  - {<<: *gen4, name: MI210, pci_ids: ["1002:740f"], virtual_ids: ["1002:7410"], gfx: gfx90a}
  - {<<: *gen4, name: MI250, pci_ids: ["1002:740c"], gfx: gfx90a, topology: board}  # also some MI250X boards
  - {<<: *gen4, name: MI250X, pci_ids: ["1002:7408"], gfx: gfx90a, topology: board}
  - name: MI300A  # an APU, which runs with the IOMMU off
    pci_ids: ["1002:74a0"]
    gfx: gfx942
    link_speed: 32
    link_width: 16
    kernel_args: [pci=realloc=off, transparent_hugepage=always, numa_balancing=disable]
    topology: board
    dies: 6
    partitions: [SPX/NPS1, TPX/NPS1, TPX/NPS4, CPX/NPS1, CPX/NPS4]
    source: acceptance
  - &gen5
    <<: *gen4
    name: MI300X
    pci_ids: ["1002:74a1", "1002:74a9"]
    virtual_ids: ["1002:74b5", "1002:74bd"]
    gfx: gfx942
    link_speed: 32
    topology: mesh
    dies: 8
    # Every model's pairs are those of amdgpu/aqua_vanjaram.c in ROCm/amdgpu@167ae84. Firmware may offer fewer.
    partitions: &gfx942_pairs [SPX/NPS1, DPX/NPS1, DPX/NPS2, QPX/NPS1, QPX/NPS4, CPX/NPS1, CPX/NPS4]
  # Unconfirmed: the guide has no page for it, so these are MI300X's values, but for those of its dies and links.
  - {<<: *gen4, name: MI308X, pci_ids: ["1002:74a2", "1002:74a8"], virtual_ids: ["1002:74b6", "1002:74bc"], gfx: gfx942,
     link_speed: 32, topology: board, partitions: *gfx942_pairs}
  - &mi325x
    <<: *gen5
    name: MI325X
    pci_ids: ["1002:74a5"]
    virtual_ids: ["1002:74b9"]
    kernel_args: [pci=realloc=off, pci=bfsort, iommu=pt, numa_balancing=disable]
  - &mi350x
    <<: *mi325x
    name: MI350X
    pci_ids: ["1002:75a0"]
    virtual_ids: ["1002:75b0"]
    gfx: gfx950
    partitions: &gfx950_pairs [SPX/NPS1, DPX/NPS1, DPX/NPS2, QPX/NPS1, QPX/NPS2, QPX/NPS4, CPX/NPS1, CPX/NPS2, CPX/NPS4]
  - {<<: *mi350x, name: MI355X, pci_ids: ["1002:75a3"], virtual_ids: ["1002:75b3"]}
  # The guide has no page for these, so they get no kernel arguments.
  - {name: MI350P, pci_ids: ["1002:75a8"], gfx: gfx950, link_speed: 32, link_width: 16, topology: card, source: mi350p,
     partitions: *gfx950_pairs}
  - {name: MI450X, pci_ids: ["1002:75c1"], gfx: gfx1250, preliminary: true, source: mi450x}

# What the guide's pass-or-fail checks ask of the host, as it shows once it has taken effect. They ask for iommu=pt and
# not for an IOMMU, which the BIOS tables of MI100 to MI250 turn off.
host_settings:
  - {name: iommu, setting: IOMMU, values: [passthrough, disabled], argument: iommu=pt, architectures: [x86_64],
     models: [MI100, MI210, MI250, MI250X, MI300X, MI325X, MI350X, MI355X], source: acceptance}
  - {name: no-iommu, setting: IOMMU, values: [disabled], models: [MI300A], source: acceptance}
  - {name: numa-balancing, setting: NUMA balancing, values: [disabled], argument: numa_balancing=disable,
     architectures: [x86_64], models: [MI300A, MI325X, MI350X, MI355X], source: acceptance}
  - {name: huge-pages, setting: transparent huge pages, values: [always], argument: transparent_hugepage=always,
     models: [MI300A], source: acceptance}

# Optional. Any other GPU gets dgemm as its load and sgemm as its sample. The last row that matches counts.
rvs:
  - {pci_ids: ["1002:738c", "1002:7408", "1002:740c"], gemm: sgemm-nt, source: rvs}
  - {pci_ids: ["1002:740f"], load: dgemm-nt, gemm: sgemm-nt, source: rvs}
  - {pci_ids: ["1002:75a0", "1002:75a3"], load: bf16, source: rvs}

# Before commit 6b90dc94, amd.com/gpu stays at 0 once the plugin's stream to kubelet has broken.
images:
  - {name: amd_device_plugin, reference: "docker.io/rocm/k8s-device-plugin:1.31.0.11", source: plugin-release}
  - {name: amd_labeller, reference: "docker.io/rocm/k8s-device-plugin:labeller-1.31.0.9", source: plugin}

platforms:
  - {os: ubuntu 20.04, architectures: [x86_64], suite: focal, directory: ubuntu2004, source: rocm-install}
  - {os: ubuntu 22.04, architectures: [x86_64], suite: jammy, directory: ubuntu2204, source: driver-install}
  - {os: ubuntu 24.04, architectures: [x86_64], suite: noble, directory: ubuntu2404, source: driver-install}
  - {os: ubuntu 26.04, architectures: [x86_64], suite: resolute, directory: ubuntu2604, source: release-10.1}
  - {os: debian 12, architectures: [x86_64], suite: jammy, directory: debian12, source: driver-install}
  - {os: debian 13, architectures: [x86_64], suite: noble, directory: debian13, source: driver-install}
  - &el8_10 {os: rhel 8.10, architectures: [x86_64], suite: "8.10", directory: "8", source: driver-install}
  - {<<: *el8_10, os: rocky 8.10}
  - {<<: *el8_10, os: almalinux 8.10}
  - &el9_4 {os: rhel 9.4, architectures: [x86_64], suite: "9.4", directory: "9", source: driver-install}
  - {<<: *el9_4, os: rocky 9.4}
  - {<<: *el9_4, os: almalinux 9.4}
  - &el9_5 {os: rhel 9.5, architectures: [x86_64], suite: "9.5", directory: "9", source: os-history}
  - {<<: *el9_5, os: rocky 9.5}
  - {<<: *el9_5, os: almalinux 9.5}
  - &el9_6 {os: rhel 9.6, architectures: [x86_64], suite: "9.6", directory: "9", source: driver-install}
  - {<<: *el9_6, os: rocky 9.6}
  - {<<: *el9_6, os: almalinux 9.6}
  - &el9_7 {os: rhel 9.7, architectures: [x86_64], suite: "9.7", directory: "9", source: os-7.2}
  - {<<: *el9_7, os: rocky 9.7}
  - {<<: *el9_7, os: almalinux 9.7}
  - &el9_8 {os: rhel 9.8, architectures: [x86_64], suite: "9.8", directory: "9", source: sdk-install}
  - {<<: *el9_8, os: rocky 9.8}
  - {<<: *el9_8, os: almalinux 9.8}
  - &el10_0 {os: rhel 10.0, architectures: [x86_64], suite: "10.0", directory: "10", source: os-sdk}
  - {<<: *el10_0, os: rocky 10.0}
  - {<<: *el10_0, os: almalinux 10.0}
  - &el10_1 {os: rhel 10.1, architectures: [x86_64], suite: "10.1", directory: "10", source: os-7.2}
  - {<<: *el10_1, os: rocky 10.1}
  - {<<: *el10_1, os: almalinux 10.1}
  - &el10_2 {os: rhel 10.2, architectures: [x86_64], suite: "10.2", directory: "10", source: sdk-install}
  - {<<: *el10_2, os: rocky 10.2}
  - {<<: *el10_2, os: almalinux 10.2}

repositories:
  - &radeon
    name: amdgpu
    host: https://repo.radeon.com
    path: amdgpu/{version}/ubuntu
    suite: "{suite}"
    key: rocm/rocm.gpg.key
    # apt prints it for AMD's repository in ROCm/ROCm issue 5619, and Getty/rex-gpu 0.006 pins it for driver 31.60.
    fingerprints: [CA8BB4727A47B4D09B4EE8969386B48A1A693C5C]
    source: driver-install
  - {<<: *radeon, name: rocm, path: "rocm/apt/{version}", source: rocm-install}
  - {<<: *radeon, name: graphics, path: "graphics/{version}/ubuntu", source: rocm-install}
  - &sdk
    name: sdk-multi-arch
    packaging: core-sdk
    host: https://repo.amd.com
    path: rocm/packages-multi-arch/{directory}
    suite: stable
    key: rocm/packages-multi-arch/gpg/rocm.gpg
    # AMD pins it in ROCm/TheRock@291bfe9 build_tools/packaging/linux/build_repo_package.py.
    fingerprints: [D0F004A0025A1145C7807FCD0701EAC4D5E02107]
    source: sdk-install
  - &stable
    <<: *sdk
    name: sdk-stable
    host: https://stable.repo.amd.com
    path: rocm/core/packages/{directory}
    key: rocm/gpg/packages.gpg
  # The RPM family takes the row of the same name with -rpm.
  - {<<: *radeon, name: amdgpu-rpm, path: "amdgpu/{version}/el/{suite}/main/x86_64"}
  - {<<: *radeon, name: rocm-rpm, path: "rocm/el{directory}/{version}/main", source: rocm-install}
  - {<<: *radeon, name: graphics-rpm, path: "graphics/{version}/el/{suite}/main/x86_64", source: seen}
  - {<<: *sdk, name: sdk-multi-arch-rpm, path: "rocm/packages-multi-arch/rhel{directory}/x86_64"}
  - {<<: *stable, name: sdk-stable-rpm, path: "rocm/core/packages/rhel{directory}/x86_64", source: seen}

# A release with no repository is published where the one before it is. 7.9 to 7.13 were previews.
# Each driver_build is from package versions quoted in public repositories. A build has one number on every OS.
# Newer drivers need none: their firmware RPM names the release, and AMD has published 31.50 in two builds.
releases:
  - {version: "5.7.0", driver: "5.7.0", repository: rocm, source: history}
  - {version: "5.7.1", driver: "5.7.1", source: history}
  - {version: "6.0.0", driver: "6.0.0", source: history}
  - {version: "6.0.2", driver: "6.0.2", source: history}
  - {version: "6.1.0", driver: "6.1.0", source: history}
  - {version: "6.1.1", driver: "6.1.1", source: history}
  - {version: "6.1.2", driver: "6.1.2", source: history}
  - {version: "6.1.5", driver: "6.1.5", source: history}
  - {version: "6.2.0", driver: "6.2.0", driver_build: 2009582, source: history}
  - {version: "6.2.1", driver: "6.2.1", driver_build: 2038383, source: history}
  - {version: "6.2.2", driver: "6.2.2", driver_build: 2041575, source: history}
  - {version: "6.2.4", driver: "6.2.4", driver_build: 2070768, source: history}
  - {version: "6.3.0", driver: "6.3.0", driver_build: 2084815, source: history}
  - {version: "6.3.1", driver: "6.3.1", driver_build: 2095006, source: history}
  - {version: "6.3.2", driver: "6.3.2", driver_build: 2109964, source: history}
  - {version: "6.3.3", driver: "6.3.3", driver_build: 2119913, source: history}
  - {version: "6.4.0", driver: "6.4.0", driver_build: 2147987, source: history}
  - {version: "6.4.1", driver: "6.4.1", driver_build: 2164967, source: history}
  - {version: "6.4.2", driver: "6.4.2", driver_build: 2187269, source: history}
  - {version: "6.4.3", driver: "6.4.3", driver_build: 2194681, source: history}
  - version: "6.4.4"
    driver: "6.4.4"
    driver_build: 2202139
    unconfirmed: AMD's release history omits it
    source: seen
  - {version: "7.0.0", driver: "30.10.0", driver_build: 2204008, source: os-7.1}
  - {version: "7.0.1", driver: "30.10.1", driver_build: 2212064, source: os-7.1}
  - {version: "7.0.2", driver: "30.10.2", driver_build: 2226257, source: os-7.1}
  - {version: "7.1.0", driver: "30.20.0", driver_build: 2238411, source: os-7.1}
  - {version: "7.1.1", driver: "30.20.1", driver_build: 2255209, source: bloom}
  - {version: "7.2.0", driver: "30.30.0", source: notes-7.2}
  - {version: "7.2.1", driver: "30.30.1", driver_build: 2303411, source: notes-7.2}
  - {version: "7.2.2", driver: "30.30.2", graphics: "7.2.1", source: notes-7.2}  # graphics/7.2.2 does not exist
  - {version: "7.2.3", driver: "30.30.3", driver_build: 2327507, source: notes-7.2}
  - {version: "7.2.4", driver: "30.30.4", driver_build: 2341068, source: bloom}
  - {version: "7.14.0", driver: "31.40.0", driver_build: 2364437, repository: sdk-multi-arch, source: bloom}
  - {version: "7.14.1", driver: "31.40.1", source: drivers}  # the newest driver of the series that serves 7.14
  - {version: "10.0.0", driver: "31.50.0", repository: sdk-stable, source: drivers}
  - {version: "10.1.0", driver: "31.60.0", source: release-10.1}

pairings:
  - {driver: "5.7", releases: "5.5..6.1", source: drivers}
  - {driver: "6.0", releases: "5.6..6.2", source: drivers}
  - {driver: "6.1", releases: "5.7..6.4", source: drivers}
  - {driver: "6.2", releases: "6.0..7.0", source: drivers}
  - {driver: "6.3", releases: "6.1..7.0", source: drivers}
  - {driver: "6.4", releases: "6.1..7.2", source: drivers}
  - {driver: "30.10", releases: "6.2..10.0.0", source: drivers}
  - {driver: "30.20", releases: "6.3..10.0.0", source: drivers}
  - {driver: "30.30", releases: "6.3..10.0.0", source: drivers}
  - {driver: "31.40", releases: "7.0..10.0.0", source: drivers}
  - {driver: "31.50", releases: "7.0..10.0.0", source: drivers}

# The worst matching row decides, and the first of those is quoted. A stack that no row matches is yellow.
support:
  # No repository
  - colour: red
    releases: "..6.1"
    os: [ubuntu 24.04, debian 13]
    reason: AMD's ROCm repository for this OS (suite noble) begins with 6.2
    source: rocm-install
  - colour: red
    drivers: "..6.1"
    os: [ubuntu 24.04, debian 13]
    reason: AMD's driver repository for this OS (suite noble) begins with 6.2
    source: rocm-install
  - colour: red
    releases: "6.4.."
    os: ubuntu 20.04
    reason: AMD offers no ROCm repository for Ubuntu 20.04 from 6.4 on
    source: driver-install
  - colour: red
    drivers: "6.4.."
    os: ubuntu 20.04
    reason: AMD offers no driver repository for Ubuntu 20.04 from 6.4 on
    source: driver-install

  # A model before its first release
  - colour: red
    releases: "..6"
    models: [MI350X, MI355X]
    reason: MI350X and MI355X need ROCm 7.0 and driver 30.10 or later
    source: os-7.1
  - colour: red
    drivers: "..6"
    models: [MI350X, MI355X]
    reason: MI350X and MI355X need ROCm 7.0 and driver 30.10 or later
    source: os-7.1
  - colour: red
    releases: "..6.3.0"
    models: MI325X
    reason: MI325X needs ROCm and driver 6.3.1 or later
    source: notes-6.3.1
  - colour: red
    drivers: "..6.3.0"
    models: MI325X
    reason: MI325X needs ROCm and driver 6.3.1 or later
    source: notes-6.3.1
  - colour: red
    releases: "..5"
    models: [MI300A, MI300X, MI308X]
    reason: the MI300 series needs ROCm and driver 6.0 or later
    source: os-6.3
  - colour: red
    drivers: "..5"
    models: [MI300A, MI300X, MI308X]
    reason: the MI300 series needs ROCm and driver 6.0 or later
    source: os-6.3
  - colour: yellow
    releases: "7.0.0"
    models: [MI350X, MI355X]
    reason: AMD's acceptance guide asks for ROCm 7.0.1 or later on MI350X and MI355X
    source: acceptance
  - colour: yellow
    releases: "6.3.1"
    models: MI325X
    reason: AMD's acceptance guide asks for ROCm 6.3.2 or later on MI325X
    source: acceptance

  # Reported build failures, extended to older drivers and newer kernels. 6.1.5 came out after the first report.
  - colour: red
    drivers: ["..6.1.2", "6.2.0"]
    kernels: "6.8.0-44.."
    reason: this driver does not build on kernel 6.8.0-44 or later
    source: build-6.8
  - colour: red
    drivers: "..6.2"
    kernels: "6.11.."
    reason: drivers up to 6.2 do not build on kernel 6.11 or later
    source: build-6.11
  - colour: red
    drivers: "..6.4.1"
    kernels: "6.14.."
    reason: drivers up to 6.4.1 do not build on kernel 6.14 or later
    source: build-6.14
  - colour: red
    drivers: "..6.4"
    kernels: "6.15.."
    reason: drivers up to 6.4 do not build on kernel 6.15 or later
    source: build-6.15
  - colour: red
    drivers: "..30.30"
    kernels: "7.0.."
    reason: drivers up to 30.30 do not build on kernel 7.0 or later
    source: build-7.0

  # ROCm 5.7 to 6.2
  - colour: green
    releases: "5.7"
    os: ubuntu 20.04
    kernels: "5.15"
    models: &cdna2 [MI100, MI210, MI250, MI250X]
    source: os-5.7
  - {colour: green, releases: "5.7", os: ubuntu 22.04, kernels: ["5.19", "6.2"], models: *cdna2, source: os-5.7}
  - {colour: green, releases: "6.0..6.1", os: ubuntu 20.04, kernels: "5.15", models: *cdna2, source: os-6.0}
  - {colour: green, releases: "6.0", os: ubuntu 22.04, kernels: ["5.19", "6.2"], models: *cdna2, source: os-6.0}
  - {colour: green, releases: "6.0", os: ubuntu 22.04, kernels: "6.2", models: [MI300A, MI300X], source: os-6.3}
  - {colour: green, releases: "6.1", os: ubuntu 22.04, kernels: ["5.15", "6.2", "6.5"], models: *cdna2, source: os-6.0}
  - colour: green
    releases: "6.1"
    os: ubuntu 22.04
    kernels: ["5.15", "6.5"]
    models: [MI300A, MI300X]
    source: os-6.3
  - colour: green
    releases: "6.2"
    os: ubuntu 24.04
    kernels: "6.8"
    models: &cdna3 [MI100, MI210, MI250, MI250X, MI300A, MI300X]
    source: os-6.0
  - {colour: green, releases: "6.2", os: ubuntu 22.04, kernels: "5.15", models: *cdna3, source: os-6.0}
  - colour: green
    releases: "6.2"
    os: ubuntu 22.04
    kernels: "6.5"
    models: [MI100, MI210, MI250, MI250X, MI300A]
    source: os-6.3
  - colour: green
    releases: "6.2.1..6.2"
    os: ubuntu 22.04
    kernels: "6.8"
    models: [MI100, MI210, MI250, MI250X, MI300A]
    source: os-6.3

  # ROCm 6.3 and 6.4
  - {colour: green, releases: "6.3..6.4", os: ubuntu 22.04, kernels: ["5.15", "6.8"], models: *cdna3, source: os-6.4}
  - {colour: green, releases: "6.3..6.4", os: ubuntu 24.04, kernels: ["6.8", "6.11"], models: *cdna3, source: os-6.4}
  - {colour: green, releases: "6.3.1..6.4", os: ubuntu 22.04, kernels: "5.15", models: MI325X, source: os-mi325x}
  - {colour: green, releases: "6.3.1..6.4", os: debian 12, kernels: "6.1", models: MI300X, source: os-6.4}

  # ROCm 7.0 to 7.2
  - colour: green
    releases: "7.0..7.2.0"
    os: ubuntu 24.04
    kernels: ["6.8", "6.14"]
    models: &cdna4 [MI100, MI210, MI250, MI250X, MI300A, MI300X, MI325X, MI350X, MI355X]
    source: os-7.1
  - colour: green
    releases: "7.2.1..7.2.4"
    os: ubuntu 24.04
    kernels: ["6.8", "6.17"]
    models: *cdna4
    source: os-7.2
  - {colour: green, releases: "7.0..7.2.4", os: ubuntu 22.04, kernels: ["5.15", "6.8"], models: *cdna4, source: os-7.2}
  - colour: green
    releases: "7.0..7.2.4"
    os: debian 12
    kernels: "6.1"
    models: [MI210, MI250, MI250X, MI300A, MI300X]
    source: os-7.2
  - {colour: green, releases: "7.1..7.2.4", os: debian 12, kernels: "6.1", models: MI325X, source: os-7.2}
  - {colour: green, releases: "7.0.2", os: debian 13, kernels: "6.12", models: MI300X, source: os-7.1}
  - colour: green
    releases: "7.1..7.2.4"
    os: debian 13
    kernels: "6.12"
    models: [MI300X, MI325X, MI350X, MI355X]
    source: os-7.2

  # Core SDK
  - {colour: green, releases: "7.14..10.1.0", os: ubuntu 22.04, kernels: "5.15", models: *cdna4, source: os-sdk}
  - colour: green
    releases: "7.14..10.1.0"
    os: ubuntu 24.04
    kernels: "6.8"
    models: &sdk_models [MI100, MI210, MI250, MI250X, MI300A, MI300X, MI325X, MI350X, MI355X, MI350P]
    source: os-sdk
  - {colour: green, releases: "7.14..10.1.0", os: ubuntu 26.04, kernels: "7.0", models: *sdk_models, source: os-sdk}
  - colour: green
    releases: "7.14..10.1.0"
    os: debian 12
    kernels: "6.1"
    models: [MI250, MI250X, MI300A, MI300X, MI325X, MI350X, MI355X]
    source: os-sdk
  - colour: green
    releases: "7.14..10.1.0"
    os: debian 13
    kernels: "6.12"
    models: [MI300X, MI325X, MI350X, MI355X, MI350P]
    source: os-sdk

  # RHEL and Rocky Linux. AMD lists AlmaLinux nowhere, and Rocky Linux 9 only with the kernel of 9.6.
  - {colour: green, releases: "6.2..6.4.1", os: rhel 8.10, kernels: "4.18", models: *cdna3, source: os-history}
  - {colour: green, releases: "6.2..6.4.1", os: rhel 9.4, kernels: "5.14", models: *cdna3, source: os-history}
  - {colour: green, releases: "6.3..6.4.1", os: rhel 9.5, kernels: "5.14", models: *cdna3, source: os-history}
  - {colour: green, releases: "6.4.1", os: rhel 9.6, kernels: "5.14", models: *cdna3, source: os-history}
  - {colour: green, releases: "6.4.3..7.0.1", os: rhel 8.10, kernels: "4.18.0-553", models: *cdna3, source: os-6.4}
  - {colour: green, releases: "6.4.3", os: rhel 9.4, kernels: "5.14.0-427", models: *cdna3, source: os-6.4}
  - {colour: green, releases: "6.4.3", os: rhel 9.6, kernels: "5.14.0-570", models: *cdna3, source: os-6.4}
  - {colour: green, releases: "7.0.0..7.0.1", os: rhel 9.4, kernels: "5.14.0-427", models: *cdna4, source: os-6.4}
  - {colour: green, releases: "7.0.0..7.0.1", os: rhel 9.6, kernels: "5.14.0-570", models: *cdna4, source: os-6.4}
  - colour: green
    releases: "7.0.0..7.0.1"
    os: rocky 9.6
    kernels: "5.14.0-570"
    models: &rocky [MI300A, MI300X]
    source: os-6.4
  - {colour: green, releases: "7.0.2..7.1.1", os: rhel 8.10, kernels: "4.18.0-553", models: *cdna3, source: os-7.1}
  - {colour: green, releases: "7.0.2..7.1.1", os: rhel 9.4, kernels: "5.14.0-427", models: *cdna4, source: os-7.1}
  - {colour: green, releases: "7.0.2..7.1.1", os: rhel 9.6, kernels: "5.14.0-570", models: *cdna4, source: os-7.1}
  - colour: green
    releases: "7.0.2"
    os: rhel 10.0
    kernels: "6.12.0-55"
    models: &but_mi325x [MI100, MI210, MI250, MI250X, MI300A, MI300X, MI350X, MI355X]
    source: os-7.1
  - {colour: green, releases: "7.1..7.1.1", os: rhel 10.0, kernels: "6.12.0-55", models: *cdna4, source: os-7.1}
  - {colour: green, releases: "7.0.2..7.1.1", os: rocky 9.6, kernels: "5.14.0-570", models: *rocky, source: os-7.1}
  - {colour: green, releases: "7.2..7.2.4", os: rhel 8.10, kernels: "4.18.0-553", models: *cdna3, source: os-7.2}
  - {colour: green, releases: "7.2..7.2.4", os: rhel 9.4, kernels: "5.14.0-427", models: *cdna4, source: os-7.2}
  - {colour: green, releases: "7.2..7.2.4", os: rhel 9.6, kernels: "5.14.0-570", models: *cdna4, source: os-7.2}
  - {colour: green, releases: "7.2..7.2.4", os: rhel 9.7, kernels: "5.14.0-611", models: *cdna4, source: os-7.2}
  - {colour: green, releases: "7.2..7.2.4", os: rhel 10.0, kernels: "6.12.0-55", models: *cdna4, source: os-7.2}
  - {colour: green, releases: "7.2..7.2.4", os: rhel 10.1, kernels: "6.12.0-124", models: *cdna4, source: os-7.2}
  - {colour: green, releases: "7.2..7.2.4", os: rocky 9.6, kernels: "5.14.0-570", models: *rocky, source: os-7.2}
  - {colour: green, releases: "7.14..10.1.0", os: rhel 8.10, kernels: "4.18.0-553", models: *but_mi325x, source: os-sdk}
  - {colour: green, releases: "7.14..10.1.0", os: rhel 9.4, kernels: "5.14.0-427", models: *cdna4, source: os-sdk}
  - {colour: green, releases: "7.14..10.1.0", os: rhel 9.6, kernels: "5.14.0-570", models: *sdk_models, source: os-sdk}
  - {colour: green, releases: "7.14..10.1.0", os: rhel 9.8, kernels: "5.14.0-687", models: *sdk_models, source: os-sdk}
  - {colour: green, releases: "7.14..10.1.0", os: rhel 10.0, kernels: "6.12.0-55", models: *cdna4, source: os-sdk}
  - {colour: green, releases: "7.14..10.1.0", os: rhel 10.2, kernels: "6.12.0-211", models: *sdk_models, source: os-sdk}
  - {colour: green, releases: "7.14..10.1.0", os: rocky 9.6, kernels: "5.14.0-570", models: *rocky, source: os-sdk}
