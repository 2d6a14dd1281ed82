---
argument_specs:
  main:
    short_description: Exporters, scrape configuration, alert rules and a dashboard
    description: >-
      Deploys each vendor's exporter on its nodes, and publishes drift and burn-in state for node-exporter.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/operations.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      monitoring_enabled:
        type: bool
        description: >-
          Run the vendor's exporter on the node and publish its state. Unset, it is true when the role runs alone, and
          otherwise the node stays as it is.
      monitoring_amd_image:
        type: str
        description: The image of AMD's metrics exporter. Unset, it is the catalogue's.
      monitoring_nvidia_image:
        type: str
        description: The image of dcgm-exporter. Unset, it is the catalogue's.
      monitoring_ascend_image:
        type: str
        description: The image of npu-exporter. Unset, it is the catalogue's.
      monitoring_textfile_directory:
        type: str
        default: /var/lib/prometheus/node-exporter
        description: The directory that node-exporter's textfile collector reads.
      monitoring_operator_labels:
        type: dict
        default: {}
        description: Labels by which your Prometheus operator selects the PodMonitor and the PrometheusRule.
