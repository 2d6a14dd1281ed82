---
argument_specs:
  main:
    short_description: Labels and taints on the Node
    description: >-
      Describes the hardware and the stack on the Node, and removes only the labels and taints that it set.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/cluster.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      node_labels_extra:
        type: dict
        default: {}
        description: Your own labels. One that you drop from the inventory is removed from the Node.
      node_labels_taints:
        type: list
        elements: str
        default: []
        description: Your own taints, each as key=value:Effect or key:Effect.
