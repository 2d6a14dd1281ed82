---
# Published floors for burn-in's figures. A row applies to whole devices with one of its PCI ids, and, where it has
# `devices`, to nodes with that many. Units: compute and gemm in GFLOP/s, the others in GB/s.
sources:
  rvs:
    source: >-
      ROCm/ROCmValidationSuite@21584e1 rvs/conf/MODEL/gst_single.conf, the target less RVS's own tolerance of 5%
    date: "2026-12-25"
  acceptance:
    source: ROCm/system-acceptance-docs@23e7312 docs/gpus and docs/common/system-validation.md
    date: "2026-12-25"
  babel:
    source: >-
      ROCm/system-acceptance-docs@23e7312 docs/gpus, BabelStream's Copy, to which the guide refers for RVS babel, less
      RVS's own tolerance of 5%
    date: "2026-12-29"
  oracle:
    source: oracle-quickstart/oci-hpc@b5285a6 playbooks/roles/healthchecks/files/active_healthcheck.py, for one machine
    date: "2026-12-29"
  azure:
    source: Azure/azurehpc-health-checks@0e0a1ac conf, for Azure's machines
    date: "2026-12-25"

floors:
  - {name: MI210-compute, check: compute, pci_ids: ["1002:740f"], value: 28500, source: rvs}
  - {name: MI300X-compute, check: compute, pci_ids: ["1002:74a1", "1002:74a5"], value: 66500, source: rvs}
  # In bf16. The others are in fp64.
  - {name: MI350X-compute, check: compute, pci_ids: ["1002:75a0", "1002:75a3"], value: 908200, source: rvs}

  - {name: MI100-gemm, check: gemm, pci_ids: ["1002:738c"], value: 28000, source: acceptance}
  - {name: MI210-gemm, check: gemm, pci_ids: ["1002:740f"], value: 28000, source: acceptance}
  - {name: MI250-gemm, check: gemm, pci_ids: ["1002:7408", "1002:740c"], value: 30000, source: acceptance}
  - {name: MI300X-gemm, check: gemm, pci_ids: ["1002:74a1", "1002:74a5"], value: 95000, source: rvs}

  - {name: MI100-memory, check: memory_bandwidth, pci_ids: ["1002:738c"], value: 800, source: acceptance}
  - {name: MI250-memory, check: memory_bandwidth, pci_ids: ["1002:7408", "1002:740c"], value: 1050, source: acceptance}

  - {name: MI100-hbm, check: hbm_bandwidth, pci_ids: ["1002:738c"], value: 893, source: babel}
  - {name: MI210-hbm, check: hbm_bandwidth, pci_ids: ["1002:740f"], value: 1168, source: babel}
  - {name: MI250-hbm, check: hbm_bandwidth, pci_ids: ["1002:7408", "1002:740c"], value: 1140, source: babel}
  - {name: MI300A-hbm, check: hbm_bandwidth, pci_ids: ["1002:74a0"], value: 2755, source: babel}
  - {name: MI300X-hbm, check: hbm_bandwidth, pci_ids: ["1002:74a1"], value: 3968, source: babel}

  - {name: MI100-all-reduce, check: all_reduce, pci_ids: ["1002:738c"], devices: 4, value: 72, source: acceptance}
  - name: MI250-all-reduce
    check: all_reduce
    pci_ids: ["1002:7408", "1002:740c"]
    devices: 8
    value: 125
    source: acceptance
  - name: MI300X-all-reduce
    check: all_reduce
    pci_ids: ["1002:74a1", "1002:74a5"]
    devices: 8
    value: 304
    source: acceptance
  # AMD gives 304 on these GPUs' own pages, and 350 on its RCCL page.
  - name: MI350X-all-reduce
    check: all_reduce
    pci_ids: ["1002:75a0", "1002:75a3"]
    devices: 8
    value: 304
    source: acceptance

  # Azure measures with nvbandwidth, which like DCGM has the copy engine move pinned memory. It asks the same of both
  # directions, which matters: on a host with several NUMA nodes, DCGM swaps their labels (pcie/PcieMain.cpp).
  - {name: V100-host, check: host_bandwidth, pci_ids: ["10de:1db5"], value: 9, source: azure}
  - {name: A100-host, check: host_bandwidth, pci_ids: ["10de:20b0", "10de:20b2"], value: 21, source: azure}
  - {name: H100-host, check: host_bandwidth, pci_ids: ["10de:2330", "10de:2335"], value: 48, source: azure}

  - {name: V100-all-reduce, check: all_reduce, pci_ids: ["10de:1db5"], devices: 8, value: 110, source: azure}
  - name: A100-all-reduce
    check: all_reduce
    pci_ids: ["10de:20b0", "10de:20b2"]
    devices: 8
    value: 228
    source: azure
  - {name: H100-all-reduce, check: all_reduce, pci_ids: ["10de:2330"], devices: 8, gib: 16, value: 460, source: azure}
  - {name: H200-all-reduce, check: all_reduce, pci_ids: ["10de:2335"], devices: 8, gib: 16, value: 431, source: azure}
  - {name: B200-all-reduce, check: all_reduce, pci_ids: ["10de:2901"], devices: 8, gib: 16, value: 440, source: oracle}
  - {name: B300-all-reduce, check: all_reduce, pci_ids: ["10de:3182"], devices: 8, gib: 16, value: 800, source: oracle}
