---
# For the hook before_drain: silences the node's alerts in Alertmanager. end_silence.yml ends the silence.
#
# The controller has to reach Alertmanager's API v2. If yours needs a login, add it to the task.
#
#   site_alertmanager_url   such as http://alertmanager.example:9093
#   site_alert_node         the value of the label `node` in this host's alerts; by default its inventory name
#   site_silence_hours      when the silence ends by itself; by default 4. A wait for jobs counts towards it.

- name: Silence the node's alerts
  ansible.builtin.uri:
    url: "{{ site_alertmanager_url }}/api/v2/silences"
    method: POST
    body_format: json
    body:
      matchers:
        - name: node
          value: "{{ site_alert_node | default(inventory_hostname) }}"
          isRegex: false
      startsAt: "{{ '%Y-%m-%dT%H:%M:%SZ' | strftime(utc=true) }}"
      endsAt: "{{ '%Y-%m-%dT%H:%M:%SZ' | strftime(now().timestamp() + site_seconds | float, utc=true) }}"
      createdBy: accel-nodes
      comment: "Out of service to {{ accel_result.plan | join('; ') }}"
  changed_when: true
  delegate_to: localhost
  vars:
    ansible_become: false
    site_seconds: "{{ site_silence_hours | default(4) | float * 3600 }}"
