# promtool test rules prometheus/alerts.test.yml
# Each rule is checked at a time when it must fire, and at one when it must not.
rule_files: [alerts.yml]
tests:
  # One outage on two replicas gives one alert, which ends on recovery. A gain gives none.
  - interval: 1m
    input_series:
      - series: 'driftbandit_change_after{bandit="sms", arm="north", direction="worse", instance="a"}'
        values: 0.1x30
      - series: 'driftbandit_change_recovered{bandit="sms", arm="north", direction="worse", instance="a"}'
        values: 0x10 1x19
      - series: 'driftbandit_change_timestamp_seconds{bandit="sms", arm="north", direction="worse", instance="a"}'
        values: 0x30
      - series: 'driftbandit_change_after{bandit="sms", arm="north", direction="worse", instance="b"}'
        values: 0.1x30
      - series: 'driftbandit_change_recovered{bandit="sms", arm="north", direction="worse", instance="b"}'
        values: 0x10 1x19
      - series: 'driftbandit_change_timestamp_seconds{bandit="sms", arm="north", direction="worse", instance="b"}'
        values: 0x30
      - series: 'driftbandit_change_after{bandit="sms", arm="south", direction="better", instance="a"}'
        values: 0.1x30
      - series: 'driftbandit_change_recovered{bandit="sms", arm="south", direction="better", instance="a"}'
        values: 0x10 1x19
      - series: 'driftbandit_change_timestamp_seconds{bandit="sms", arm="south", direction="better", instance="a"}'
        values: 0x30
    alert_rule_test:
      - {alertname: DriftbanditArmWorse, eval_time: 15m}
      - alertname: DriftbanditArmWorse
        eval_time: 5m
        exp_alerts:
          - exp_labels: {bandit: sms, arm: north, severity: warning}
            exp_annotations: {summary: "sms: the mean reward of north has worsened to 0.1."}
  # A change that stays is no longer news after three days.
  - interval: 5m
    input_series:
      - series: 'driftbandit_change_after{bandit="sms", arm="north", direction="worse", metric="ms", segment="eu"}'
        values: 900x900
      - series: 'driftbandit_change_recovered{bandit="sms", arm="north", direction="worse", metric="ms", segment="eu"}'
        values: 0x900
      - series: 'driftbandit_change_timestamp_seconds{bandit="sms", arm="north", direction="worse", metric="ms", segment="eu"}'
        values: 0x900
    alert_rule_test:
      - {alertname: DriftbanditArmWorse, eval_time: 72h5m}
      - alertname: DriftbanditArmWorse
        eval_time: 71h
        exp_alerts:
          - exp_labels: {bandit: sms, arm: north, metric: ms, segment: eu, severity: warning}
            exp_annotations: {summary: "sms: the mean ms of north has worsened to 900 in eu."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_guardrail_broken{bandit="sms", arm="north", metric="ms"}'
        values: 1x5 stale
      - series: 'driftbandit_guardrail_broken_in{bandit="sms", arm="north", metric="ms", segment="us"}'
        values: 1x5 stale
      - series: 'driftbandit_guardrail_broken_in{bandit="sms", arm="north", metric="ms", segment="eu"}'
        values: 1x5 stale
      - series: 'driftbandit_mismatched{bandit="sms", arm="north"}'
        values: 1x15 stale
    alert_rule_test:
      - {alertname: DriftbanditArmBreaksGuardrail, eval_time: 7m}
      - alertname: DriftbanditArmBreaksGuardrail
        eval_time: 4m
        exp_alerts:
          - exp_labels: {bandit: sms, arm: north, metric: ms, severity: warning}
            exp_annotations: {summary: "sms: north breaks its guardrail on ms in eu, us."}
      - {alertname: DriftbanditTrafficMismatch, eval_time: 17m}
      - alertname: DriftbanditTrafficMismatch
        eval_time: 12m
        exp_alerts:
          - exp_labels: {bandit: sms, arm: north, severity: warning}
            exp_annotations: {summary: "sms: north has had more traffic than its probabilities allow."}
  # Rewards wait through a short outage, and are matched. Later they begin to pile up.
  - interval: 5m
    input_series:
      - series: 'driftbandit_waiting{bandit="sms"}'
        values: 0x10 500x5 0x20 0+50x30
      - series: 'driftbandit_unmatched{bandit="sms"}'
        values: 0x70
      - series: 'driftbandit_rewards_total{bandit="sms", arm="north"}'
        values: 0+50x70
    alert_rule_test:
      - {alertname: DriftbanditRewardsUnmatched, eval_time: 80m}
      - {alertname: DriftbanditRewardsUnmatched, eval_time: 3h}
      - alertname: DriftbanditRewardsUnmatched
        eval_time: 5h30m
        exp_alerts:
          - exp_labels: {bandit: sms, severity: warning}
            exp_annotations: {summary: "sms: many rewards match no decision. Check their ids and keys."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_overdue{bandit="sms", arm="north"}'
        values: 1x5 stale
    alert_rule_test:
      - {alertname: DriftbanditArmNotAnswering, eval_time: 7m}
      - alertname: DriftbanditArmNotAnswering
        eval_time: 3m
        exp_alerts:
          - exp_labels: {bandit: sms, arm: north, severity: warning}
            exp_annotations: {summary: "sms: north has stopped answering."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_guardrails_met{bandit="sms"}'
        values: 1x5 0x10
    alert_rule_test:
      - {alertname: DriftbanditGuardrailsBroken, eval_time: 5m}
      - alertname: DriftbanditGuardrailsBroken
        eval_time: 10m
        exp_alerts:
          - exp_labels: {bandit: sms, severity: critical}
            exp_annotations: {summary: "sms: every arm breaks a guardrail."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_lift{bandit="sms", bound="high"}'
        values: 0.1x15 -0.1x15
      - series: 'driftbandit_lift{bandit="sms", bound="low"}'
        values: -0.5x31
    alert_rule_test:
      - {alertname: DriftbanditWorseThanHoldout, eval_time: 15m}
      - alertname: DriftbanditWorseThanHoldout
        eval_time: 30m
        exp_alerts:
          - exp_labels: {bandit: sms, severity: warning}
            exp_annotations: {summary: "sms does worse than its holdout."}
  # The shop gets its rewards in one batch, so its silence is usual.
  - interval: 1m
    input_series:
      - series: 'driftbandit_decisions_total{bandit="sms", arm="north"}'
        values: 0+60x90
      - series: 'driftbandit_rewards_total{bandit="sms", arm="north"}'
        values: 0+60x60 3600x30
      - series: 'driftbandit_decisions_total{bandit="shop", arm="red"}'
        values: 0+60x90
      - series: 'driftbandit_rewards_total{bandit="shop", arm="red"}'
        values: 0x45 900x45
    alert_rule_test:
      - {alertname: DriftbanditRewardsStopped, eval_time: 65m}
      - alertname: DriftbanditRewardsStopped
        eval_time: 80m
        exp_alerts:
          - exp_labels: {bandit: sms, severity: warning}
            exp_annotations: {summary: "sms makes decisions, but has had no reward for 15 minutes."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_refused_total{bandit="sms"}'
        values: 0+1x20 20+20x20
      - series: 'driftbandit_rewards_total{bandit="sms", arm="north"}'
        values: 0+60x41
    alert_rule_test:
      - {alertname: DriftbanditRewardsTooLate, eval_time: 20m}
      - alertname: DriftbanditRewardsTooLate
        eval_time: 40m
        exp_alerts:
          - exp_labels: {bandit: sms, severity: warning}
            exp_annotations: {summary: "sms: rewards come after their decisions expire. Raise expire_after."}
  - interval: 1m
    input_series:
      - series: 'up{job="driftbandit", instance="a"}'
        values: 1x5 0x5
    alert_rule_test:
      - {alertname: DriftbanditDown, eval_time: 5m}
      - alertname: DriftbanditDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: driftbandit, instance: a, severity: critical}
            exp_annotations: {summary: "a does not answer Prometheus."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_store_up{instance="a"}'
        values: 1x5 0x5
    alert_rule_test:
      - {alertname: DriftbanditStoreDown, eval_time: 5m}
      - alertname: DriftbanditStoreDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a cannot write to its store."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_request_seconds_count{route="/bandits/{name}/decisions", status="200"}'
        values: 0+90x30
      - series: 'driftbandit_request_seconds_count{route="/bandits/{name}/decisions", status="503"}'
        values: 0x10 10+10x19
    alert_rule_test:
      - {alertname: DriftbanditErrors, eval_time: 10m}
      - alertname: DriftbanditErrors
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "10% of requests fail."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_request_seconds_bucket{route="/bandits/{name}/decisions", le="0.25"}'
        values: 0+100x10 1090+90x19
      - series: 'driftbandit_request_seconds_bucket{route="/bandits/{name}/decisions", le="1.0"}'
        values: 0+100x30
      - series: 'driftbandit_request_seconds_bucket{route="/bandits/{name}/decisions", le="+Inf"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: DriftbanditSlowDecisions, eval_time: 10m}
      - alertname: DriftbanditSlowDecisions
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "One request for decisions in a hundred takes over 250 ms."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_request_seconds_bucket{route="/bandits/{name}/calls", le="0.25"}'
        values: 0+100x10 1090+90x19
      - series: 'driftbandit_request_seconds_bucket{route="/bandits/{name}/calls", le="1.0"}'
        values: 0+100x30
      - series: 'driftbandit_request_seconds_bucket{route="/bandits/{name}/calls", le="+Inf"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: DriftbanditSlowDecisions, eval_time: 10m}
      - alertname: DriftbanditSlowDecisions
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "One request for decisions in a hundred takes over 250 ms."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_request_seconds_bucket{route="/ofrep/v1/evaluate/flags/{key}", le="0.25"}'
        values: 0+100x10 1090+90x19
      - series: 'driftbandit_request_seconds_bucket{route="/ofrep/v1/evaluate/flags/{key}", le="1.0"}'
        values: 0+100x30
      - series: 'driftbandit_request_seconds_bucket{route="/ofrep/v1/evaluate/flags/{key}", le="+Inf"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: DriftbanditSlowDecisions, eval_time: 10m}
      - alertname: DriftbanditSlowDecisions
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "One request for decisions in a hundred takes over 250 ms."}
  - interval: 1m
    input_series:
      - series: 'driftbandit_webhooks_total{outcome="failed"}'
        values: 0x10 1x10
      - series: 'driftbandit_webhooks_total{outcome="delivered"}'
        values: 0+1x21
    alert_rule_test:
      - {alertname: DriftbanditWebhookFailing, eval_time: 10m}
      - alertname: DriftbanditWebhookFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Alerts did not reach the webhook. They are in the log."}
