---
# HAMi, and the two device plugins for Ascend. docs/hami.md describes the rows.
sources:
  charts:
    source: Project-HAMi/HAMi, the chart archives on the branch gh-pages, rendered with Helm
    date: 2026-12-25
  index:
    source: Project-HAMi/HAMi@5566835 (gh-pages), index.yaml, whose digests are those of the archives beside it
    date: 2026-12-29
  templates:
    source: Project-HAMi/HAMi v2.7.1 and v2.8.0, charts/hami/templates/scheduler/device-configmap.yaml
    date: 2026-12-29
  pairs:
    source: >-
      Project-HAMi/HAMi v2.9.0 and v2.10.0, the chart and pkg/device/ascend/device.go;
      Ascend/mind-cluster v26.0.0, component/ascend-docker-runtime/runtime/dcmi/dcmi_api.go
    date: 2026-12-29
  plugin:
    source: Project-HAMi/ascend-device-plugin, the manifest and README at that tag
    date: 2026-12-25
  inferred:
    source: Project-HAMi/ascend-device-plugin; unconfirmed, inferred from release dates and the layout of vnpus
    date: 2026-12-25
  mindcluster:
    source: Ascend/mind-cluster@22bb3d9, component/ascend-device-plugin and the manual's installation pages
    date: 2026-12-25

releases:
  - {version: "2.4.1", sha256: a9151a78340c06525b9071bef1f0f24cf52bddc3aa5f20d3045310449b37657a, source: index}
  - {version: "2.5.0", sha256: 18405c6324453ce63ed2708436b802d2aa0f96f921c3a00aa8e6c03eb3de4e6a, source: index}
  - {version: "2.5.1", sha256: 8b979607de49b6b1b2706b1ec59ef1c5cd56a69d9a2fa06d9549c0cb0bce3ea2, source: index}
  - {version: "2.5.2", sha256: 05eeec9d417620afaa7b34d69a8af073681f58f078c5a2cd99714afcee18846d, source: index}
  - {version: "2.5.3", sha256: dfa421d12be76156b1893974e17313373811809d78c08fd198de17a06de7f2fd, source: index}
  - {version: "2.6.0", sha256: 21d7db257bdb4b5230d034be984a3d3d3901dbacf8f41150c1e0175654d33c06, source: index}
  - {version: "2.6.1", sha256: e6699c47df7af201914432b491031a0002a98af6a4a9ce20bc20593e89c5406b, source: index}
  - {version: "2.7.0", sha256: 5c3a6234c6c3ed05ea8fffe722ba83450f3480c2a1c023a26415489a62313b2f, source: index}
  - {version: "2.7.1", sha256: 6342c99d39b5128090b9cc4a64cd7bd124298331f617a3f175763c27aa8a8622, source: index}
  - {version: "2.8.0", sha256: 784ffb6d82c2c06be0f6add91fd9c23239ba6c81ec881fb843f257c628965c30, source: index}
  - {version: "2.8.1", sha256: 42d8c308b7f86d4d9a06c4c31c20b4126dcdf4b8375364998229c71acbcc141c, source: index}
  - {version: "2.8.3", sha256: 57835bd9da24eec5916e528ded7fcfbc4c05fa60020efd16370c1c2f4050f4f6, source: index}
  - {version: "2.9.0", sha256: 784420b747325aa19aea59a43da8d54517859fcebe82a89560cfaf55b2fd78a1, source: index}
  - {version: "2.10.0", sha256: e1d8429b2270da1a5c26343d6d6fd2a0099ba7b944cf0f52eb20d6b9f14e5099, source: index}

# v1.3.0 and v1.4.0 cannot read the chip table of HAMi 2.8 and older.
plugins:
  - {releases: "2.4.1", tag: v1.0.1, source: plugin}
  - {releases: "2.5..2.6", tag: v1.0.1, source: inferred}
  - {releases: "2.7", tag: v1.1.0, source: inferred}
  - {releases: "2.8", tag: v1.2.0, source: inferred}
  - {releases: "2.9", tag: v1.3.0, drivers: "25.5..", source: plugin}
  - {releases: "2.10..", tag: v1.4.0, drivers: "25.5..", source: plugin}

# The last row that matches counts. `name` is npu-smi's, and `model` is that of the PCI id.
chips:
  - {name: 310P3, model: 310P, releases: "2.4..", resource: huawei.com/Ascend310P, memory: 21527,
     slices: ["3072", "6144", "12288"], source: charts}
  - {name: 910B, model: "910", releases: "2.4..2.6", resource: huawei.com/Ascend910A, memory: 32768,
     slices: ["2184", "4369", "8738", "17476"], source: charts}
  - {name: 910A, model: "910", releases: "2.7..", resource: huawei.com/Ascend910A, memory: 32768,
     slices: ["2184", "4369", "8738", "17476"], source: charts}
  - {name: 910B2, model: 910B, releases: "2.6..", resource: huawei.com/Ascend910B2, memory: 65536,
     slices: ["8192", "16384", "32768"], source: charts}
  - {name: 910B3, model: 910B, releases: "2.4..2.6", resource: huawei.com/Ascend910B, memory: 65536,
     slices: ["16384", "32768"], source: charts}
  - {name: 910B3, model: 910B, releases: "2.7..", resource: huawei.com/Ascend910B3, memory: 65536,
     slices: ["16384", "32768"], source: charts}
  - {name: 910B4, model: 910B, releases: "2.5..", resource: huawei.com/Ascend910B4, memory: 32768,
     slices: ["8192", "16384"], source: charts}
  - {name: 910B4-1, model: 910B, releases: "2.7", resource: huawei.com/Ascend910B4-1, memory: 65536,
     slices: ["8192", "16384"], source: templates,
     slice_defect: "in this release each slice takes twice the memory that the scheduler books, which HAMi 2.8 fixes"}
  - {name: 910B4-1, model: 910B, releases: "2.8..", resource: huawei.com/Ascend910B4-1, memory: 65536,
     slices: ["16384", "32768"], source: charts}
  - {name: Ascend910, model: 910C, releases: "2.9", resource: huawei.com/Ascend910C, memory: 65536,
     paired: true, source: pairs}
  - {name: Ascend910, model: 910C, releases: "2.10..", resource: huawei.com/Ascend910C, memory: 65536,
     slices: ["16384", "32768"], paired: true, source: pairs,
     slice_defect: "such a pod never starts, since it gets two chips and Huawei's runtime slices only a single one"}

locations:
  - {name: chart, reference: "https://project-hami.github.io/HAMi", source: charts}
  - {name: hami, reference: docker.io/projecthami/hami, source: charts}
  - {name: kube_scheduler, reference: registry.cn-hangzhou.aliyuncs.com/google_containers/kube-scheduler,
     source: charts}
  - {name: certgen, reference: "docker.io/liangjw/kube-webhook-certgen:v1.1.1", source: charts}
  - {name: hami_ascend_plugin, reference: docker.io/projecthami/ascend-device-plugin, source: plugin}
  - {name: ascend_plugin, reference: "swr.cn-south-1.myhuaweicloud.com/ascendhub/ascend-k8sdeviceplugin:v26.0.0",
     source: mindcluster}
