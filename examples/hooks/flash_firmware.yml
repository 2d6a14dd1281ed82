---
# For the hook drained: flashes ConnectX adapters, and reboots the node to load their firmware. It does nothing on a
# node whose adapters run that version already. To flash nodes that have no upgrade due, use it with maintenance.yml.
#
# This has not met a real adapter, so try it on one node first. Its commands and their output follow the files
# flint/cmd_line_parser.cpp and flint/subcommands.cpp of Mellanox/mstflint, at commit b9d9e844a14a.
#
# The node needs mstflint.
#
#   site_firmware_devices   a list of PCI addresses, one for each adapter, such as ["0000:25:00.0"]
#   site_firmware_version   as mstflint prints it, such as 28.43.1014
#   site_firmware_image     the unpacked .bin file, by its absolute path on the controller
#   site_firmware_sha256    that file's digest

- name: Bring the adapters to their firmware
  become: true
  vars:
    site_copy: /root/connectx-firmware.bin
    site_version_line: "(?m)^FW Version: +{{ site_firmware_version | regex_escape }}$"
    site_psid_line: "(?m)^PSID: .*"
    site_running_line: FW Version(Running)  # printed only while the flash holds another version than the one that runs
    site_outdated: "{{ site_adapters.results | rejectattr('stdout', 'search', site_version_line) | list }}"
  block:
    - name: Query the adapters
      ansible.builtin.command: mstflint --device {{ item }} query
      loop: "{{ site_firmware_devices }}"
      register: site_adapters
      changed_when: false

    - name: Flash those that have another version
      when: site_outdated | length > 0
      block:
        - name: Copy the image
          ansible.builtin.copy:
            src: "{{ site_firmware_image }}"
            dest: "{{ site_copy }}"
            mode: "0600"

        - name: Check the image's digest
          ansible.builtin.command: sha256sum {{ site_copy }}
          register: site_digest
          changed_when: false
          failed_when: site_digest.stdout.split() | first != site_firmware_sha256 | lower

        - name: Check the image's version
          ansible.builtin.command: mstflint --image {{ site_copy }} query
          register: site_image
          changed_when: false
          failed_when: site_image.stdout is not search(site_version_line)

        - name: Check that the image has each adapter's PSID
          ansible.builtin.assert:
            that:
              - site_image.stdout is search(site_psid_line)
              - item.stdout | regex_search(site_psid_line) == site_image.stdout | regex_search(site_psid_line)
            fail_msg: The image is not made for {{ item.item }}.
          loop: "{{ site_outdated }}"
          loop_control:
            label: "{{ item.item }}"

        # `async` lets it go on if SSH is lost. --no declines every question, such as whether to flash an older version.
        - name: Flash the adapters
          ansible.builtin.command: mstflint --device {{ item }} --image {{ site_copy }} --no burn
          loop: "{{ site_outdated | map(attribute='item') | list }}"
          changed_when: true
          async: 1800
          poll: 5

    - name: Load the new firmware
      when: site_outdated | length > 0 or site_running_line in site_adapters.results | map(attribute='stdout') | join
      block:
        - name: Reboot
          ansible.builtin.reboot:
            reboot_timeout: 1800

        - name: Check that the adapters run the new version
          ansible.builtin.command: mstflint --device {{ item }} query
          loop: "{{ site_firmware_devices }}"
          register: site_loaded
          changed_when: false
          failed_when: site_loaded.stdout is not search(site_version_line) or site_running_line in site_loaded.stdout
