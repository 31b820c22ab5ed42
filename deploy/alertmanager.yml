templates: [alertmanager.tmpl]

route:
  receiver: operations
  group_by: [alertname, job]
  group_wait: 15s
  group_interval: 1m
  repeat_interval: 1h
  routes:
    # News goes out at once, one message for each tweet or moment, and is not repeated.
    - matchers: [severity="news"]
      receiver: newsroom
      group_by: [alertname, job, id]
      group_wait: 0s
      group_interval: 10s
      repeat_interval: 24h

# Put your own addresses here, or slack_configs, email_configs and so on. As shipped, nothing leaves the machine.
# Slack needs no more than `slack_configs: [{api_url_file: FILE}]`. Give other services the title
# '{{ template "wowcast.title" . }}' and the text '{{ template "wowcast.text" . }}'.
receivers:
  - name: newsroom
    webhook_configs:
      - url: http://127.0.0.1:5001/news
        send_resolved: true
  - name: operations
    webhook_configs:
      - url: http://127.0.0.1:5001/operations
        send_resolved: true
