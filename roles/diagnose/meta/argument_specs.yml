---
argument_specs:
  main:
    short_description: Explain why a node or a pod has no device
    description: >-
      Follows the chain from the PCI bus to the pod, and names each broken link with its remedy. It changes nothing on
      the node.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/operations.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      diagnose_pod:
        type: str
        description: A pod to explain as well, as namespace/name.
      diagnose_archive_dir:
        type: str
        default: ~/accel-nodes-reports
        description: The folder on the controller that gets the support archive.
