# docs/metrics.md says what to do about each alert. Without the Prometheus Operator,
# what follows "spec:" is a rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: scaleshim
  namespace: kube-system
spec:
  groups:
    - name: scaleshim
      rules:
        - alert: ScaleshimAbsent
          expr: absent(scaleshim_build_info)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No scaleshim answers scrapes. If none runs, nothing scales.

        - alert: ScaleshimCannotReadCloud
          expr: scaleshim_refresh_ok == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: scaleshim cannot read the cloud, so its autoscaler scales nothing.

        - alert: ScaleshimGroupStale
          expr: scaleshim_group_snapshot_age_seconds > 600 unless ignoring (group) scaleshim_refresh_ok == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Group {{ $labels.group }} cannot be read, and is served from an old state.

        - alert: ScaleshimGroupsLeftOut
          expr: scaleshim_groups_left_out > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: scaleshim leaves out {{ $value }} of the groups that it was told to serve.

        - alert: ScaleshimGroupWithoutTemplate
          expr: scaleshim_group_has_template == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Group {{ $labels.group }} has no node template, and cannot grow from zero.

        # A series that is born at 1 shows no increase, hence the second half of this
        # rule and of the next.
        - alert: ScaleshimCapacityFailed
          expr: |
            increase(scaleshim_group_failures_total[30m]) > 0
              or (scaleshim_group_failures_total unless last_over_time(scaleshim_group_failures_total[1h] offset 30m))
          labels: {severity: info}
          annotations:
            summary: Group {{ $labels.group }} did not deliver a node ({{ $labels.code }}).

        - alert: ScaleshimWriteFailed
          expr: |
            increase(scaleshim_group_writes_total{outcome!="ok"}[30m]) > 0
              or (scaleshim_group_writes_total{outcome!="ok"} unless last_over_time(scaleshim_group_writes_total[1h] offset 30m))
          labels: {severity: warning}
          annotations:
            summary: A write ({{ $labels.kind }}) to group {{ $labels.group }} had the outcome "{{ $labels.outcome }}".

        - alert: ScaleshimCapacityWrittenOff
          expr: scaleshim_group_written_off > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: The cloud's size for group {{ $labels.group }} holds capacity that the autoscaler gave up on.

        - alert: ScaleshimSizeRepaired
          expr: increase(scaleshim_group_repairs_total[30m]) > 0
          labels: {severity: warning}
          annotations:
            summary: A launch crossed the lowering of group {{ $labels.group }}. Check that it lost no node.

        - alert: ScaleshimThrottled
          expr: |
            sum without (operation, outcome) (rate(scaleshim_cloud_calls_total{outcome="throttled"}[10m]))
              / sum without (operation, outcome) (rate(scaleshim_cloud_calls_total[10m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The cloud throttles {{ $value | humanizePercentage }} of scaleshim's calls.

        - alert: ScaleshimPanicked
          expr: increase(scaleshim_panics_total[30m]) > 0
          labels: {severity: warning}
          annotations:
            summary: A call to scaleshim ended in a panic. Its log has the stack.

        - alert: ScaleshimTLSFileBroken
          expr: scaleshim_tls_files_ok == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A TLS file is broken. scaleshim uses its old contents, and could not start again.

        - alert: ScaleshimCertificateExpiring
          expr: scaleshim_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: scaleshim's certificate has less than a week left.
