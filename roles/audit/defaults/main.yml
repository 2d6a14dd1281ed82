---
# meta/argument_specs.yml describes each variable.
audit_report_dir: ~/accel-nodes-reports
audit_cluster: true
audit_images: {}
audit_firmware: {}
audit_bios: {}
audit_kinds: null
audit_proposal: null
