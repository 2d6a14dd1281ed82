---
# meta/argument_specs.yml describes each variable.
device_access_render_group: render
device_access_render_gid: null
device_access_video_gid: null
device_access_renumber: false
device_access_members: []
