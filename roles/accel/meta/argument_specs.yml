---
argument_specs:
  main:
    short_description: The whole flow, and the settings that all roles share
    description: >-
      Observes, plans, drains, changes, reboots and verifies the hosts of the play as one wave, for every concern at
      once. The playbooks run it in several waves.
      Its page of the manual is C(ansible_collections/accel/nodes/docs/setup.md).
      C(ansible-galaxy collection list accel.nodes) shows where that directory is.
    options:
      accel_pool:
        type: str
        default: default
        description: The node's pool. A pool shares an unavailable budget and device plugin settings.
      accel_device_count:
        type: int
        description: >-
          Accelerators that the node must have, counted as PCI devices. Unset, it is the number found; fewer than at
          the last verification is a fault, and a count that no baseboard has, or that is below that of the pool's like
          servers, is refused.
      accel_include_cpu_hosts:
        type: bool
        default: false
        description: Pin and upgrade hosts that have no accelerator too. By default the playbooks leave them alone.
      accel_catalogue:
        type: dict
        default: {}
        description: Rows to add to the vendor catalogue.
      accel_allow_untested:
        type: bool
        default: false
        description: Accept a stack that is yellow in the compatibility matrix.
      accel_allow_drain:
        type: bool
        description: >-
          Allow draining a node that has workloads. Unset, it is true in rolling_upgrade.yml, rollback.yml,
          recover.yml and maintenance.yml, and false elsewhere.
      accel_allow_reboot:
        type: bool
        default: true
        description: Allow rebooting a node once it is drained.
      accel_allow_control_plane:
        type: bool
        default: false
        description: Allow disrupting control-plane and etcd hosts, one at a time.
      accel_retry_failed:
        type: bool
        default: false
        description: Try again a stack from which the node fell back, or a node that recover.yml keeps out.
      accel_os_updates:
        type: str
        choices: [none, security, all]
        default: none
        description: Other pending OS updates that rolling_upgrade.yml applies.
      accel_os_release:
        type: str
        description: The VERSION_ID of the OS release that nodes must have. rolling_upgrade.yml moves them there.
      accel_os_release_command:
        type: str
        description: A shell command that upgrades to that release, where no way is built in. It must not reboot.
      accel_allow_no_snapshot:
        type: bool
        default: false
        description: Upgrade the OS release where no LVM snapshot can undo a failure.
      accel_kubeconfig:
        type: path
        description: A kubeconfig on the controller. Unset, it is KUBECONFIG or ~/.kube/config.
      accel_kube_context:
        type: str
        description: The kubeconfig context. Unset, it is the current one.
      accel_node_name:
        type: str
        description: The name of the Node. Unset, the Node is found by machine identity.
      accel_namespace:
        type: str
        default: kube-system
        description: >-
          An existing namespace for the Lease, the device plugins and the test pod. It must admit privileged pods.
      accel_lock_takeover:
        type: str
        description: The id of a dead run whose lock this run takes without waiting for it to expire.
      accel_proxy:
        type: str
        description: >-
          Proxy URL for keys and packages on the node, and for installers and a bundle's build on the controller.
      accel_no_proxy:
        type: str
        description: Comma-separated hosts that are reached without the proxy.
      accel_artifact_cache:
        type: str
        default: ~/.cache/accel-nodes
        description: The folder on the controller that keeps downloaded installers, by their sha256.
      accel_bundle:
        type: str
        description: >-
          The URL at which an offline bundle is served. Packages, keys, installers, images and charts then come from
          there alone. With C(#sha256=...) at its end, the bundle's manifest must have that checksum.
      accel_image_pull_secrets:
        type: list
        elements: str
        default: []
        description: Names of existing pull secrets for the plugin and test images.
      accel_max_unavailable:
        type: raw
        default: "10%"
        description: >-
          Nodes of a pool that may be unavailable at once, as a number or a percentage (rounded down, at least one).
      accel_zone_labels:
        type: list
        elements: str
        default: [topology.kubernetes.io/zone]
        description: Node labels that name a rack or zone.
      accel_max_unavailable_per_zone:
        type: raw
        default: "25%"
        description: The same limit for each value of each zone label.
      accel_max_quarantined:
        type: int
        default: 5
        description: >-
          Serving nodes that one check may gate in one run, or a tenth of a pool if that is more. If more fail it, a
          common cause is likelier, and they are reported but left in service.
      accel_recover_attempts:
        type: int
        default: 2
        description: How often recover.yml returns one node within accel_recover_days. After that it stays out.
      accel_recover_days:
        type: int
        default: 7
        description: The days for which a recovery counts against a node.
      accel_drain_timeout:
        type: int
        default: 900
        description: Seconds for which refused evictions are retried.
      accel_drain_force:
        type: bool
        default: false
        description: >-
          Evict pods that will not come back as they are: those with no controller, those marked as not to be evicted
          that never finish, and those that ask for a resource name which goes away. A Job is still waited for, and
          evicted after accel_drain_wait_timeout.
      accel_drain_delete_emptydir:
        type: bool
        default: false
        description: Evict pods that have emptyDir volumes on disk, whose data is lost.
      accel_drain_wait_labels:
        type: dict
        default: {}
        description: Pods that carry all of these labels are left to finish instead of being evicted.
      accel_drain_wait_timeout:
        type: int
        default: 86400
        description: Seconds to wait for those pods, for marked ones, and for Jobs that an eviction would fail.
      accel_drain_pause_labels:
        type: list
        elements: str
        default: []
        description: >-
          Node labels that select other owners' DaemonSets. They are set to paused during a drain and restored
          afterwards.
      accel_drain_ignore_holders:
        type: list
        elements: str
        default: []
        description: Names of processes that may keep a device open on a drained node.
      accel_package_lock_timeout:
        type: int
        default: 300
        description: Seconds to wait while another process holds the lock of apt or dnf.
      accel_reboot_timeout:
        type: int
        default: 2700
        description: Seconds to wait for a node after a reboot. Allow for two boots and kernel_trial_timeout.
      accel_verify_timeout:
        type: int
        default: 600
        description: Seconds to wait for the driver after a boot, and again for the Node, its plugin and the test pod.
      accel_verify_image:
        type: str
        default: docker.io/library/busybox:1.37.0
        description: Image of the test pod. It needs only a POSIX shell.
      accel_verify_waive:
        type: list
        elements: str
        choices: [rocminfo, gfx, pcie, xgmi, ecc, kernel_log, nvlink, slowdown, acs, hccn, rdma_errors, rdma_ports]
        default: []
        description: Checks whose faults are reported without failing the node.
      accel_defer_verification:
        type: bool
        default: false
        description: >-
          Leave a node that was never verified in service and unverified while workloads hold all its devices,
          rather than drain it for the test pod.
      accel_roles:
        type: list
        elements: str
        description: >-
          The roles that the run covers, as one change with one drain and one reboot. Unset, it covers all of them.
      accel_hooks:
        type: dict
        default: {}
        description: >-
          Your own task files, under the keys before_drain, drained, before_release, on_failure and finished.
      accel_result_file:
        type: str
        description: A JSON file on the controller that gets the run's result, or its plan in check mode.
      accel_maintenance_window:
        type: raw
        description: >-
          The hours in which a wave may start, such as `02:00-04:00` or `Mon-Fri 22:00-05:00 Europe/Berlin`, or a list
          of such windows. They are in UTC unless they name a zone. Unset, a wave may start at any time.
      accel_maintenance:
        type: str
        description: What maintenance.yml does. `drained` takes the nodes out, and `released` verifies and returns them.
      accel_maintenance_reason:
        type: str
        description: Why maintenance.yml takes the nodes out. The Node shows it.
      accel_bmc_address:
        type: str
        description: The host's BMC, which the controller reaches over Redfish. It power-cycles a boot that hangs.
      accel_bmc_username:
        type: str
        description: An account of the BMC that may switch the power.
      accel_bmc_password:
        type: str
        no_log: true
        description: Its password.
      accel_bmc_ca_file:
        type: path
        description: A PEM file on the controller with the CA of the BMC's certificate.
      accel_bmc_fingerprint:
        type: str
        description: The SHA-256 of the BMC's certificate, which is then trusted without a CA.
