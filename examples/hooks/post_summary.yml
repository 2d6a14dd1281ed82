---
# For the hook finished: posts a summary of the run to a chat. Under --check it posts nothing.
#
# The controller has to reach a webhook that takes {"text": "..."} as JSON.
#
#   site_chat_webhook   its URL. That is a secret, so keep it in Ansible Vault.

- name: Tell the chat
  when: not accel_run_result.check_mode
  block:
    - name: Post the summary
      ansible.builtin.uri:
        url: "{{ site_chat_webhook }}"
        method: POST
        body_format: json
        body:
          text: |-
            accel.nodes: the {{ accel_run_result.kind or 'run' }} has {{ accel_run_result.outcome }}.
            {% for verdict, count in accel_run_result.totals.items() %}
            {{ verdict }}: {{ count }}
            {% endfor %}
            {% if accel_run_result.failed %}
            Look at {{ accel_run_result.failed[:10] | join(', ') }}.
            {% endif %}
      register: site_post
      no_log: true
      failed_when: false

    # The error of the task above would show the URL.
    - name: Fail if the summary did not arrive
      ansible.builtin.fail:
        msg: The webhook did not take the summary (status {{ site_post.status | default(-1) }}; -1 is no answer).
      when: not 200 <= site_post.status | default(-1) < 300
