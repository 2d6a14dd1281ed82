---
argument_specs:
  main:
    short_description: Pin the kernel, its arguments and sysctls
    description: >-
      Installs and holds the kernel, and makes it the default only after a trial boot has been verified.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/upgrades.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      kernel_version:
        type: raw
        description: >-
          A quoted kernel release, exact (6.8.0-60-generic) or partial (6.8). Unset, the kernel and the boot default
          are left alone.
      kernel_args:
        type: raw
        default: []
        description: >-
          Kernel arguments, as a list or a string with spaces, in order and with repeats. They need kernel_version.
      kernel_vendor_args:
        type: bool
        default: true
        description: Add the arguments that the accelerator's vendor requires.
      kernel_extra_modules:
        type: bool
        default: true
        description: Install Ubuntu's linux-modules-extra package. Some flavours have none.
      kernel_skip_modules:
        type: list
        elements: str
        default: []
        description: Third-party DKMS modules that the target kernel can do without.
      kernel_build_ahead:
        type: bool
        default: true
        description: Compile DKMS modules at idle priority while the node still serves, and not under the drain.
      kernel_sysctls:
        type: dict
        default: {}
        description: Kernel parameters to set now and at each boot.
      kernel_disable_auto_updates:
        type: bool
        description: Turn unattended upgrades off. Unset, it is true when a version is pinned.
      kernel_trial_timeout:
        type: int
        default: 900
        description: Seconds after which a trial boot that the controller has not reached reboots into the old entry.
      kernel_allow_no_fallback:
        type: bool
        default: false
        description: Change the kernel or its arguments even where a one-shot boot cannot work.
