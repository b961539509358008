# Alert rules for `driftbandit serve`, scraped under the job name "driftbandit".
# Replicas report the same store, so each rule takes the maximum or minimum over them.
groups:
  - name: driftbandit-arms
    rules:
      - alert: DriftbanditArmWorse
        # It resolves on recovery, or three days after the change, which nightly rewards show late.
        expr: |
          max by (bandit, arm, metric, segment) (
            driftbandit_change_after{direction="worse"}
            and driftbandit_change_recovered == 0
            and time() - driftbandit_change_timestamp_seconds < 3 * 86400
          )
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.bandit }}: the mean {{ or $labels.metric "reward" }} of {{ $labels.arm }} has worsened to
            {{ printf "%.3g" $value }}{{ with $labels.segment }} in {{ . }}{{ end }}.
      - alert: DriftbanditArmBreaksGuardrail
        expr: max by (bandit, arm, metric) (driftbandit_guardrail_broken) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.bandit }}: {{ $labels.arm }} breaks its guardrail on {{ $labels.metric }}
            {{- range $place, $one := printf "max by (segment) (driftbandit_guardrail_broken_in{bandit=%q, arm=%q, metric=%q})"
            $labels.bandit $labels.arm $labels.metric | query | sortByLabel "segment" }}
            {{- if $place }}, {{ else }} in {{ end }}{{ $one.Labels.segment }}{{ end }}.
      - alert: DriftbanditArmNotAnswering
        expr: max by (bandit, arm) (driftbandit_overdue) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bandit }}: {{ $labels.arm }} has stopped answering."
      - alert: DriftbanditGuardrailsBroken
        expr: min by (bandit) (driftbandit_guardrails_met) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.bandit }}: every arm breaks a guardrail."
      - alert: DriftbanditWorseThanHoldout
        expr: max by (bandit) (driftbandit_lift{bound="high"}) < 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bandit }} does worse than its holdout."
      - alert: DriftbanditRewardsStopped
        # The last line spares a bandit whose rewards are rare, or come in batches.
        expr: |
          sum by (bandit) (max by (bandit, arm) (increase(driftbandit_rewards_total[15m]))) == 0
          and sum by (bandit) (max by (bandit, arm) (increase(driftbandit_decisions_total[15m]))) > 100
          and quantile_over_time(0.5, sum by (bandit) (max by (bandit, arm) (increase(driftbandit_rewards_total[15m])))[6h:5m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bandit }} makes decisions, but has had no reward for 15 minutes."
      - alert: DriftbanditRewardsTooLate
        expr: |
          max by (bandit) (increase(driftbandit_refused_total[15m]))
          > 10 + 0.05 * sum by (bandit) (max by (bandit, arm) (increase(driftbandit_rewards_total[15m])))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bandit }}: rewards come after their decisions expire. Raise expire_after."
      - alert: DriftbanditRewardsUnmatched
        # A reward waits a week before it counts as unmatched, so a growing queue counts too.
        expr: |
          max by (bandit) (delta(driftbandit_unmatched[1d]) + delta(driftbandit_waiting[1d]))
          > 10 + 0.05 * sum by (bandit) (max by (bandit, arm) (increase(driftbandit_rewards_total[1d])))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bandit }}: many rewards match no decision. Check their ids and keys."
      - alert: DriftbanditTrafficMismatch
        expr: max by (bandit, arm) (driftbandit_mismatched) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bandit }}: {{ $labels.arm }} has had more traffic than its probabilities allow."
  - name: driftbandit-service
    rules:
      - alert: DriftbanditDown
        expr: up{job="driftbandit"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."
      - alert: DriftbanditStoreDown
        expr: driftbandit_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to its store."
      - alert: DriftbanditErrors
        expr: |
          sum(rate(driftbandit_request_seconds_count{route=~"/(bandits|ofrep)/.+", status=~"5.."}[5m]))
          / sum(rate(driftbandit_request_seconds_count{route=~"/(bandits|ofrep)/.+"}[5m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail."
      - alert: DriftbanditSlowDecisions
        expr: |
          histogram_quantile(0.99, sum by (le) (
            rate(driftbandit_request_seconds_bucket{route=~".+/(decisions.*|rankings|calls)|/ofrep/.+"}[5m])
          )) > 0.25
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "One request for decisions in a hundred takes over 250 ms."
      - alert: DriftbanditWebhookFailing
        expr: sum(increase(driftbandit_webhooks_total{outcome!="delivered"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Alerts did not reach the webhook. They are in the log."
