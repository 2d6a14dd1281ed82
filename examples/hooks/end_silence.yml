---
# For the hook before_release: ends the silences that silence_alerts.yml made for the node, in this run or an earlier
# one. Use it for on_failure as well if a node that has failed is to raise its alerts at once.
#
# It needs site_alertmanager_url and site_alert_node, as silence_alerts.yml does.

- name: End the node's silences
  delegate_to: localhost
  vars:
    ansible_become: false
    site_matcher: node="{{ site_alert_node | default(inventory_hostname) }}"
  block:
    - name: List the node's silences
      ansible.builtin.uri:
        url: "{{ site_alertmanager_url }}/api/v2/silences?filter={{ site_matcher | urlencode }}"
      register: site_silences

    - name: End those that silence_alerts.yml made
      ansible.builtin.uri:
        url: "{{ site_alertmanager_url }}/api/v2/silence/{{ item }}"
        method: DELETE
      changed_when: true
      loop: >-
        {{ site_silences.json
           | selectattr('createdBy', 'equalto', 'accel-nodes')
           | rejectattr('status.state', 'equalto', 'expired')
           | map(attribute='id') | list }}
