---
argument_specs:
  main:
    short_description: Groups and udev rules for the accelerator's device nodes
    description: >-
      Gives the device nodes their groups and modes, so that pods and the listed users can open them.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/amd.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      device_access_render_group:
        type: str
        default: render
        description: The group of /dev/kfd and the render nodes. A new group of your own avoids renumbering.
      device_access_render_gid:
        type: int
        description: Its gid on every node. Unset, each node keeps the gid it has.
      device_access_video_gid:
        type: int
        description: The gid of the video group on every node. Unset, each node keeps the gid it has.
      device_access_renumber:
        type: bool
        default: false
        description: >-
          Allow changing the gid of an existing group. The node is drained and rebooted, and files keep the old gid.
      device_access_members:
        type: list
        elements: str
        default: []
        description: Existing users to put in both groups.
