apiVersion: 1
providers:
  - name: wowcast
    type: file
    options:
      path: /etc/grafana/dashboards
