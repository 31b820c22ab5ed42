# Every worker reports the whole cluster, so rules take the max over a job's workers and never their sum.
groups:
  - name: wowcast-news
    rules:
      # These page on notifications, which each watchlist's budget has chosen, and not on every alert.
      - alert: ViralTweet
        expr: max without (instance) (wowcast_notification{kind="viral"})
        keep_firing_for: 10s # one failed scrape must not resolve it and page again
        labels:
          severity: news
        annotations: &news
          summary: "{{ $labels.title }}"
          description: "{{ $labels.text }}"
          link: "{{ $labels.url }}"

      - alert: Moment
        expr: max without (instance) (wowcast_notification{kind="moment"})
        keep_firing_for: 10s
        labels:
          severity: news
        annotations: *news

      - alert: Story
        expr: max without (instance) (wowcast_notification{kind="story"})
        keep_firing_for: 10s
        labels:
          severity: news
        annotations: *news

      - alert: PileOn
        expr: max without (instance) (wowcast_notification{kind="pile_on"})
        keep_firing_for: 10s
        labels:
          severity: news
        annotations: *news

      - alert: Coordination
        expr: max without (instance) (wowcast_notification{kind="coordination"})
        keep_firing_for: 10s
        labels:
          severity: news
        annotations: *news

  - name: wowcast-health
    rules:
      - alert: FeedStalled
        # A feed that has never delivered is timed from the start of the process.
        expr: |
          time() - (max by (job) (wowcast_last_event_timestamp_seconds) or min by (job) (process_start_time_seconds)) > 300
          and max by (job) (wowcast_finished) == 0
        labels:
          severity: critical
        annotations:
          summary: "No event has arrived for {{ $value | humanizeDuration }}"
          description: Check the source, or the feeder if this is a cluster.

      - alert: FallingBehind
        expr: max by (job) (wowcast_lag_seconds) > 30 and max by (job) (wowcast_finished) == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Results are {{ $value | humanizeDuration }} behind the input"
          description: Alerts are late by as much. Add workers, or narrow the source.

      - alert: ManyRejects
        expr: |
          max by (job) (
            rate(wowcast_rejects_total[5m])
            / (rate(wowcast_rejects_total[5m]) + sum without (kind) (rate(wowcast_events_total[5m])))
          ) > 0.05
          and max by (job) (increase(wowcast_rejects_total[5m])) >= 10
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of records cannot be read"
          description: The source's format may have changed. Each record is kept with its reason.

      - alert: LateEvents
        expr: |
          max by (job) (
            rate(wowcast_late_events_total[5m]) / sum without (kind) (rate(wowcast_events_total{kind=~"tweet|retweet"}[5m]))
          ) > 0.2
          and max by (job) (increase(wowcast_late_events_total[5m])) >= 10
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of events are over an hour behind the stream's clock"
          description: They get no forecasts or alerts. Check the producers' clocks, and whether one is backfilling.

      - alert: DestinationFailing
        expr: max without (instance) (wowcast_destination_failing) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Notifications for {{ $labels.watchlist }} are not reaching {{ $labels.service }}"
          description: They wait for up to a day. The dashboard says why, and `wowcast notify` tries the address.

      - alert: WorkerDown
        expr: up{job=~"wowcast.*"} == 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Other workers, if there are any, take over its shards.

      - alert: WorkerNotReady
        expr: wowcast_ready == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is running but has no fresh results"
          description: Its /readyz says why.
