---
# meta/argument_specs.yml describes each variable.
bundle_kinds: kinds.json
bundle_dir: bundle
bundle_base: null
bundle_urls: {}
