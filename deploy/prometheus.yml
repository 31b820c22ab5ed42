global:
  scrape_interval: 5s
  scrape_timeout: 4s
  evaluation_interval: 5s

rule_files:
  - prometheus-rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # One job for each cluster or process, with a name that starts with "wowcast". List all of a cluster's workers.
  - job_name: wowcast
    # The file that WOWCAST_READ_TOKEN_FILE names. The one beside this is empty, which does for loopback.
    authorization:
      credentials_file: tokens/read-token
    static_configs:
      - targets: [worker-1:8000, worker-2:8000]
