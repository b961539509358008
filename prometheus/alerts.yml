# Alert rules for `driftbandit serve`, scraped under the job name "driftbandit".
# Replicas report the same store, so each rule takes the maximum or minimum over them.
groups:
  - name: driftbandit-arms
    rules:
      - alert: DriftbanditArmWorse
        # It resolves on recovery, or after a day, when the new level counts as usual.
        expr: |
          max by (bandit, arm) (
            driftbandit_change_after{direction="worse"}
            and driftbandit_change_recovered == 0
            and time() - driftbandit_change_timestamp_seconds < 86400
          )
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.bandit }}: the mean of {{ $labels.arm }} has worsened to {{ printf "%.3g" $value }}.'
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
        # The last line spares a bandit whose rewards were always rare.
        expr: |
          sum by (bandit) (max by (bandit, arm) (increase(driftbandit_rewards_total[15m]))) == 0
          and sum by (bandit) (max by (bandit, arm) (increase(driftbandit_decisions_total[15m]))) > 100
          and sum by (bandit) (max by (bandit, arm) (increase(driftbandit_rewards_total[6h]))) > 200
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bandit }} makes decisions, but has had no reward for 15 minutes."
      - alert: DriftbanditRewardsTooLate
        expr: |
          max by (bandit) (increase(driftbandit_refused_total[15m]))
          > 10 + 0.05 * sum by (bandit) (max by (bandit, arm) (increase(driftbandit_rewards_total[15m])))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.bandit }}: rewards come after their decisions expire. Raise expire_after or max_pending."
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
