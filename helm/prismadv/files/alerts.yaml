# Prometheus rules, usable with or without the chart. No rule reads decision="shadow_reject".
# They need `prismadv` in every job's name, `validator` after it in the validators', a scrape at least once a minute,
# and process_start_time_seconds, which the services export on Linux.
groups:
  - name: prismadv.data
    rules:
      # increase() alone misses a counter's first event. The four terms: it rose; it rose during a gap in the
      # scrapes; it appeared above zero on a target that was already scraped; it is above zero in a new process.
      # An old count that Prometheus merely sees for the first time meets none of them.
      - alert: PrismaDVBatchRejected
        expr: |
          group by (namespace, task) (
            increase(prismadv_batches_total{decision="reject"}[10m]) > 0
            or prismadv_batches_total{decision="reject"}
              > last_over_time(prismadv_batches_total{decision="reject"}[1h] offset 10m)
            or (prismadv_batches_total{decision="reject"} > 0
              unless prismadv_batches_total{decision="reject"} offset 10m)
              and on (job, instance) up offset 10m == 1
            or prismadv_batches_total{decision="reject"} > 0
              and on (job, instance) process_start_time_seconds > time() - 600
          )
        labels:
          severity: warning
        annotations:
          summary: "A batch for {{ $labels.task }} was rejected, and its records are in quarantine."
          runbook: docs/runbook.md#prismadvbatchrejected

      - alert: PrismaDVHighRejectionRate
        expr: |
          sum by (namespace, task) (increase(prismadv_batches_total{decision="reject"}[15m])) >= 5
          and
          sum by (namespace, task) (rate(prismadv_batches_total{decision="reject"}[15m]))
            / sum by (namespace, task) (rate(prismadv_batches_total{decision=~"pass|reject"}[15m])) > 0.2
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Over 20% of the batches for {{ $labels.task }} are rejected."
          runbook: docs/runbook.md#prismadvhighrejectionrate

      # The terms are those of PrismaDVBatchRejected.
      - alert: PrismaDVUnvalidatedData
        expr: |
          group by (namespace, task) (
            increase(prismadv_batches_total{decision="unvalidated"}[10m]) > 0
            or prismadv_batches_total{decision="unvalidated"}
              > last_over_time(prismadv_batches_total{decision="unvalidated"}[1h] offset 10m)
            or (prismadv_batches_total{decision="unvalidated"} > 0
              unless prismadv_batches_total{decision="unvalidated"} offset 10m)
              and on (job, instance) up offset 10m == 1
            or prismadv_batches_total{decision="unvalidated"} > 0
              and on (job, instance) process_start_time_seconds > time() - 600
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.task }} received a batch that was not validated."
          runbook: docs/runbook.md#prismadvunvalidateddata

      - alert: PrismaDVCheckErrors
        expr: |
          group by (namespace, task) (
            increase(prismadv_check_errors_total[10m]) > 0
            or prismadv_check_errors_total
              > last_over_time(prismadv_check_errors_total[1h] offset 10m)
            or (prismadv_check_errors_total > 0
              unless prismadv_check_errors_total offset 10m)
              and on (job, instance) up offset 10m == 1
            or prismadv_check_errors_total > 0
              and on (job, instance) process_start_time_seconds > time() - 600
          )
        labels:
          severity: warning
        annotations:
          summary: "Checks for {{ $labels.task }} could not run."
          runbook: docs/runbook.md#prismadvcheckerrors

      - alert: PrismaDVRecordsSetAside
        expr: |
          group by (namespace, task) (
            increase(prismadv_set_aside_records_total[10m]) > 0
            or prismadv_set_aside_records_total
              > last_over_time(prismadv_set_aside_records_total[1h] offset 10m)
            or (prismadv_set_aside_records_total > 0
              unless prismadv_set_aside_records_total offset 10m)
              and on (job, instance) up offset 10m == 1
            or prismadv_set_aside_records_total > 0
              and on (job, instance) process_start_time_seconds > time() - 600
          )
        labels:
          severity: warning
        annotations:
          summary: "Records for {{ $labels.task }} could not be copied, and were set aside."
          runbook: docs/runbook.md#prismadvrecordssetaside

      - alert: PrismaDVSuiteMissing
        expr: max by (namespace, task) (prismadv_suite_missing) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.task }} has no usable suite."
          runbook: docs/runbook.md#prismadvsuitemissing

      - alert: PrismaDVSuiteBlind
        expr: max by (namespace, task) (prismadv_suite_blind) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The suite of {{ $labels.task }} is empty or mostly lost, so harmful batches may pass."
          runbook: docs/runbook.md#prismadvsuiteblind

  - name: prismadv.gate
    rules:
      - alert: PrismaDVGateStalled
        expr: |
          max by (namespace, source) (prismadv_oldest_waiting_seconds) > 300
          or max by (namespace, source) (prismadv_source_waiting) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Records of {{ $labels.source }} are not getting through the gate."
          runbook: docs/runbook.md#prismadvgatestalled

      # The loop that moves records also sets the gauges, so their last values can look healthy after it has stopped.
      # A suite's age changes on every turn.
      - alert: PrismaDVValidatorFrozen
        expr: max by (namespace, job, instance) (changes(prismadv_suite_age_seconds[5m])) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The validator {{ $labels.instance }} is stuck or cannot reach Kafka."
          runbook: docs/runbook.md#prismadvvalidatorfrozen

      # The first part sees one installation vanish among several. A validator with no task yet is known by its job.
      - alert: PrismaDVGateAbsent
        expr: |
          (
            group by (namespace) (last_over_time(prismadv_source_waiting[6h]))
            unless on (namespace) (prismadv_source_waiting or up{job=~".*prismadv.*validator.*"} == 1)
          )
          or on () (absent(prismadv_source_waiting) unless on () up{job=~".*prismadv.*validator.*"} == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No validator is running, or Prometheus cannot scrape any."
          runbook: docs/runbook.md#prismadvgateabsent

      - alert: PrismaDVTaskHeld
        expr: max by (namespace, task) (prismadv_held_seconds) > 300
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Records for {{ $labels.task }} have been waiting for over 5 minutes."
          runbook: docs/runbook.md#prismadvtaskheld

      - alert: PrismaDVServiceDown
        expr: up{job=~".*prismadv.*"} == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} does not answer scrapes."
          runbook: docs/runbook.md#prismadvservicedown

  - name: prismadv.learning
    rules:
      # The terms are those of PrismaDVBatchRejected.
      - alert: PrismaDVPassedBatchBrokeConsumer
        expr: |
          group by (namespace, task) (
            increase(prismadv_misses_total[10m]) > 0
            or prismadv_misses_total
              > last_over_time(prismadv_misses_total[1h] offset 10m)
            or (prismadv_misses_total > 0
              unless prismadv_misses_total offset 10m)
              and on (job, instance) up offset 10m == 1
            or prismadv_misses_total > 0
              and on (job, instance) process_start_time_seconds > time() - 600
          )
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.task }} failed on a batch that the gate passed."
          runbook: docs/runbook.md#prismadvpassedbatchbrokeconsumer

      # Reporting is optional, so only a task that has reported can fall silent. A batch has an hour to get its outcome.
      - alert: PrismaDVFeedbackSilent
        expr: |
          time() - max by (namespace, task) (prismadv_last_outcome_timestamp_seconds > 0) > 6 * 3600
          and sum by (namespace, task) (increase(prismadv_batches_total{decision="pass"}[5h] offset 1h)) > 0
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.task }} receives batches but has reported no outcome for 6 hours."
          runbook: docs/runbook.md#prismadvfeedbacksilent

      - alert: PrismaDVOptimizerFailing
        expr: |
          sum by (namespace, kind) (increase(prismadv_optimizer_runs_total{result="failed"}[6h])) >= 3
          and
          sum by (namespace, kind) (rate(prismadv_optimizer_runs_total{result="failed"}[6h]))
            / sum by (namespace, kind) (rate(prismadv_optimizer_runs_total[6h])) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Most of the optimizer's {{ $labels.kind }} runs fail."
          runbook: docs/runbook.md#prismadvoptimizerfailing

      # Longer than the default window of an hour, so that drift which goes on is one alert.
      - alert: PrismaDVDataDrift
        expr: |
          group by (namespace, task, kind) (increase(prismadv_drifts_total[75m]) > 0)
        labels:
          severity: warning
        annotations:
          summary: "The data of {{ $labels.task }} departs from its history: {{ $labels.kind }}."
          runbook: docs/runbook.md#prismadvdatadrift
