---
# The exporters' images. docs/compatibility.md describes how the inventory amends rows.
sources:
  amd: {source: "ROCm/device-metrics-exporter v1.5.1, helm-charts/", date: 2026-12-25}
  nvidia:
    source: NVIDIA/dcgm-exporter 4.5.3-4.8.2, dcgm-exporter.yaml; the digest from NVIDIA/gpu-operator v26.3.3, bundle/
    date: 2026-12-29
  ascend: {source: "Ascend/mind-cluster@22bb3d9, docs/en/scheduling/", date: 2026-12-25}

images:
  - {name: amd, reference: "docker.io/rocm/device-metrics-exporter:v1.5.1", source: amd}
  - name: nvidia
    reference: "nvcr.io/nvidia/k8s/dcgm-exporter:4.5.3-4.8.2-distroless\
      @sha256:60d3b00ac80b4ae77f94dae2f943685605585ad9e92fdccda3154d009ae317cc"
    source: nvidia
  - {name: ascend, reference: "swr.cn-south-1.myhuaweicloud.com/ascendhub/npu-exporter:v26.0.0", source: ascend}
