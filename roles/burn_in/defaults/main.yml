---
# meta/argument_specs.yml describes each variable.
burn_in_level: null
burn_in_duration: null
burn_in_skip: []
burn_in_checks: []
burn_in_limits: {}
burn_in_peer_gap: 7
burn_in_max_temperature: null
burn_in_packages: []
burn_in_paths: []
burn_in_images: {}
burn_in_pytorch: null
burn_in_max_age: null
burn_in_only_expired: false
burn_in_report_dir: ~/accel-nodes-reports
burn_in_fabric: auto
burn_in_fabric_options: {}
burn_in_fabric_address: null
burn_in_fabric_all_reduce: null
