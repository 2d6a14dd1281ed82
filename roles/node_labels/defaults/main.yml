---
# meta/argument_specs.yml describes each variable.
node_labels_extra: {}
node_labels_taints: []
