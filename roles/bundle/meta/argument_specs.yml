---
argument_specs:
  main:
    short_description: Build an offline bundle
    description: >-
      Gathers in one folder all that the inventory's stacks need. It runs on a connected machine, and reaches no node.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/mirrors.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      bundle_kinds:
        type: str
        default: kinds.json
        description: The description of the nodes that the audit has written to C(audit_kinds).
      bundle_dir:
        type: str
        default: bundle
        description: The folder that gets the bundle. It must be new, empty, or a bundle's.
      bundle_base:
        type: str
        description: The folder or the manifest.json of a bundle that the site has. Its files are left out.
      bundle_urls:
        type: dict
        default: {}
        description: >-
          For the nodes' own repositories that the builder cannot reach, the start of each URL with what replaces it,
          or with null to leave the repository out.
