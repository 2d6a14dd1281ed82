---
argument_specs:
  main:
    short_description: A read-only audit of the fleet
    description: >-
      Reports drift in what runs, what is installed and what boots next, and can propose inventory variables. It
      changes nothing.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/audit.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      audit_report_dir:
        type: path
        default: ~/accel-nodes-reports
        description: The directory on the controller that gets audit.json, audit.html and audit.csv.
      audit_cluster:
        type: bool
        default: true
        description: >-
          Read the Nodes of joined hosts, and fail if that is not possible. With false, the audit needs no kubeconfig
          and sees no gate, no NotReady Node and no allocatable count.
      audit_images:
        type: dict
        default: {}
        description: >-
          The versions in your workload images, as lists of quoted strings under the keys rocm, cuda and cann.
          The audit says which nodes can run each.
      audit_firmware:
        type: dict
        default: {}
        description: The versions that parts of the server must have, under the names that its BMC gives them.
      audit_bios:
        type: dict
        default: {}
        description: The values that BIOS settings must have, under the names that the BMC gives them.
      audit_kinds:
        type: path
        description: A .json file on the controller that gets a description of each kind of node, for bundle.yml.
      audit_proposal:
        type: path
        description: A .yml file on the controller that gets an inventory with the stacks that the nodes have.
