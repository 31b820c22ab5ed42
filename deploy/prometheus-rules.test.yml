# promtool test rules deploy/prometheus-rules.test.yml
rule_files: [prometheus-rules.yml]
evaluation_interval: 5s

tests:
  - name: two workers give one page, which outlives a failed scrape and then resolves; an alert alone gives none
    interval: 5s
    input_series:
      - series: 'wowcast_notification{job="wowcast", instance="a", watchlist="all", kind="viral", id="f1", tweet_id="7", user="ana", title="Taking off: @ana: {{ Goal }}", text="@ana: {{ Goal }}", url="https://x.com/i/status/7"}'
        values: 1 1 stale 1 1 stale
      - series: 'wowcast_notification{job="wowcast", instance="b", watchlist="all", kind="viral", id="f1", tweet_id="7", user="ana", title="Taking off: @ana: {{ Goal }}", text="@ana: {{ Goal }}", url="https://x.com/i/status/7"}'
        values: 1 1 stale
      - {series: 'wowcast_alert_firing{job="wowcast", instance="a", kind="viral", id="viral:8"}', values: 1x10}
    alert_rule_test:
      - &viral
        eval_time: 5s
        alertname: ViralTweet
        exp_alerts:
          - exp_labels: {severity: news, job: wowcast, watchlist: all, kind: viral, id: f1, tweet_id: "7", user: ana, title: "Taking off: @ana: {{ Goal }}", text: "@ana: {{ Goal }}", url: "https://x.com/i/status/7"}
            exp_annotations:
              summary: "Taking off: @ana: {{ Goal }}"
              description: "@ana: {{ Goal }}"
              link: https://x.com/i/status/7
      - {<<: *viral, eval_time: 10s}
      - {eval_time: 40s, alertname: ViralTweet}
      - {eval_time: 5s, alertname: Moment}

  - name: each other kind of notification has its rule, and resolves
    interval: 5s
    input_series:
      - series: 'wowcast_notification{job="wowcast", instance="a", watchlist="cup", kind="moment", id="f2", title="Red card", text="Off he goes"}'
        values: 1 1 stale
      - series: 'wowcast_notification{job="wowcast", instance="a", watchlist="cup", kind="story", id="f3", title="Red card", text="Off he goes"}'
        values: 1 1 stale
      - series: 'wowcast_notification{job="wowcast", instance="a", watchlist="cup", kind="coordination", id="f4", title="Red card", text="Off he goes"}'
        values: 1 1 stale
      - series: 'wowcast_notification{job="wowcast", instance="a", watchlist="cup", kind="pile_on", id="f5", title="Red card", text="Off he goes"}'
        values: 1 1 stale
    alert_rule_test:
      - eval_time: 5s
        alertname: PileOn
        exp_alerts:
          - exp_labels: {severity: news, job: wowcast, watchlist: cup, kind: pile_on, id: f5, title: Red card, text: Off he goes}
            exp_annotations: {summary: Red card, description: Off he goes, link: ""}
      - {eval_time: 30s, alertname: PileOn}
      - eval_time: 5s
        alertname: Moment
        exp_alerts:
          - exp_labels: {severity: news, job: wowcast, watchlist: cup, kind: moment, id: f2, title: Red card, text: Off he goes}
            exp_annotations: {summary: Red card, description: Off he goes, link: ""}
      - {eval_time: 30s, alertname: Moment}
      - eval_time: 5s
        alertname: Story
        exp_alerts:
          - exp_labels: {severity: news, job: wowcast, watchlist: cup, kind: story, id: f3, title: Red card, text: Off he goes}
            exp_annotations: {summary: Red card, description: Off he goes, link: ""}
      - {eval_time: 30s, alertname: Story}
      - eval_time: 5s
        alertname: Coordination
        exp_alerts:
          - exp_labels: {severity: news, job: wowcast, watchlist: cup, kind: coordination, id: f4, title: Red card, text: Off he goes}
            exp_annotations: {summary: Red card, description: Off he goes, link: ""}
      - {eval_time: 30s, alertname: Coordination}

  - name: a feed that stops or never starts is stalled until it delivers; a finished replay is not
    interval: 1m
    input_series:
      - {series: 'wowcast_last_event_timestamp_seconds{job="stops", instance="a"}', values: 0 60x7 540+60x5}
      - {series: 'wowcast_finished{job="stops", instance="a"}', values: 0x15}
      - {series: 'process_start_time_seconds{job="stops", instance="a"}', values: 0x15}
      - {series: 'wowcast_last_event_timestamp_seconds{job="late", instance="b"}', values: _x9 540+60x5}
      - {series: 'wowcast_finished{job="late", instance="b"}', values: 0x15}
      - {series: 'process_start_time_seconds{job="late", instance="b"}', values: 0x15}
      - {series: 'wowcast_last_event_timestamp_seconds{job="done", instance="c"}', values: 0x15}
      - {series: 'wowcast_finished{job="done", instance="c"}', values: 1x15}
      - {series: 'process_start_time_seconds{job="another program", instance="d"}', values: 0x15}
    alert_rule_test:
      - {eval_time: 5m, alertname: FeedStalled}
      - eval_time: 7m
        alertname: FeedStalled
        exp_alerts:
          - exp_labels: {severity: critical, job: stops}
            exp_annotations: {summary: No event has arrived for 6m 0s, description: &source "Check the source, or the feeder if this is a cluster."}
          - exp_labels: {severity: critical, job: late}
            exp_annotations: {summary: No event has arrived for 7m 0s, description: *source}
      - {eval_time: 10m, alertname: FeedStalled}

  - name: lag must last, and two workers' lags do not add up
    interval: 1m
    input_series:
      - {series: 'wowcast_lag_seconds{job="wowcast", instance="a"}', values: 20 20 20 45 45 45 1}
      - {series: 'wowcast_lag_seconds{job="wowcast", instance="b"}', values: 20 20 20 45 45 45 1}
      - {series: 'wowcast_finished{job="wowcast", instance="a"}', values: 0x6}
    alert_rule_test:
      - {eval_time: 4m, alertname: FallingBehind}
      - eval_time: 5m
        alertname: FallingBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: wowcast}
            exp_annotations: {summary: Results are 45s behind the input, description: "Alerts are late by as much. Add workers, or narrow the source."}
      - {eval_time: 6m, alertname: FallingBehind}

  - name: rejects matter when they are both many and a large share
    interval: 1m
    input_series:
      - {series: 'wowcast_rejects_total{job="broken", instance="a"}', values: 0+100x10 1000x10}
      - {series: 'wowcast_events_total{job="broken", instance="a", kind="tweet"}', values: 0+100x20}
      - {series: 'wowcast_events_total{job="broken", instance="a", kind="retweet"}', values: 0+200x20}
      - {series: 'wowcast_rejects_total{job="busy", instance="b"}', values: 0+100x20}
      - {series: 'wowcast_events_total{job="busy", instance="b", kind="tweet"}', values: 0+9000x20}
      - {series: 'wowcast_rejects_total{job="quiet", instance="c"}', values: 0+1x20}
      - {series: 'wowcast_events_total{job="quiet", instance="c", kind="tweet"}', values: 0+1x20}
    alert_rule_test:
      - eval_time: 8m
        alertname: ManyRejects
        exp_alerts:
          - exp_labels: {severity: warning, job: broken}
            exp_annotations: {summary: 25% of records cannot be read, description: The source's format may have changed. Each record is kept with its reason.}
      - {eval_time: 17m, alertname: ManyRejects}

  - name: late events matter while they are a large share
    interval: 1m
    input_series:
      - {series: 'wowcast_late_events_total{job="stuck", instance="a"}', values: 0+150x10 1500x10}
      - {series: 'wowcast_events_total{job="stuck", instance="a", kind="tweet"}', values: 0+100x20}
      - {series: 'wowcast_events_total{job="stuck", instance="a", kind="retweet"}', values: 0+200x20}
      - {series: 'wowcast_late_events_total{job="busy", instance="b"}', values: 0+100x20}
      - {series: 'wowcast_events_total{job="busy", instance="b", kind="tweet"}', values: 0+9000x20}
    alert_rule_test:
      - eval_time: 8m
        alertname: LateEvents
        exp_alerts:
          - exp_labels: {severity: warning, job: stuck}
            exp_annotations:
              summary: 50% of events are over an hour behind the stream's clock
              description: They get no forecasts or alerts. Check the producers' clocks, and whether one is backfilling.
      - {eval_time: 17m, alertname: LateEvents}

  - name: a destination may fail for a moment, but not for minutes
    interval: 1m
    input_series:
      - {series: 'wowcast_destination_failing{job="wowcast", instance="a", watchlist="all", service="Slack"}', values: 1 0 1 1 1 0}
    alert_rule_test:
      - {eval_time: 55s, alertname: DestinationFailing}
      - eval_time: 4m
        alertname: DestinationFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: wowcast, watchlist: all, service: Slack}
            exp_annotations:
              summary: Notifications for all are not reaching Slack
              description: They wait for up to a day. The dashboard says why, and `wowcast notify` tries the address.
      - {eval_time: 5m, alertname: DestinationFailing}

  - name: only the worker that is down is named, and only while it is
    interval: 15s
    input_series:
      - {series: 'up{job="wowcast", instance="a"}', values: 1 0 0 0 0 1}
      - {series: 'up{job="wowcast", instance="b"}', values: 1 1 1 0 1 1}
      - {series: 'up{job="another program", instance="c"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 30s, alertname: WorkerDown}
      - eval_time: 50s
        alertname: WorkerDown
        exp_alerts:
          - exp_labels: {severity: critical, job: wowcast, instance: a}
            exp_annotations: {summary: a does not answer, description: "Other workers, if there are any, take over its shards."}
      - {eval_time: 75s, alertname: WorkerDown}

  - name: a worker may take a minute to start, but may not stay unready
    interval: 1m
    input_series:
      - {series: 'wowcast_ready{job="wowcast", instance="a"}', values: 0 1 0 0 0 1}
    alert_rule_test:
      - {eval_time: 55s, alertname: WorkerNotReady}
      - eval_time: 4m
        alertname: WorkerNotReady
        exp_alerts:
          - exp_labels: {severity: critical, job: wowcast, instance: a}
            exp_annotations: {summary: a is running but has no fresh results, description: Its /readyz says why.}
      - {eval_time: 5m, alertname: WorkerNotReady}
