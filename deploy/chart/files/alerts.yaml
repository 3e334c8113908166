# docs/runbooks.md says what to do about each alert. Without the Prometheus Operator,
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
        # The second half finds one cluster of many, for a day after it was last scraped.
        - alert: ScaleshimAbsent
          expr: |
            absent(scaleshim_build_info)
              or (group by (cluster) (last_over_time(scaleshim_build_info[1d])) unless on (cluster) scaleshim_build_info)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No scaleshim answers scrapes{{ with $labels.cluster }} in {{ . }}{{ end }}. If none runs, nothing scales.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimabsent

        - alert: ScaleshimCannotReadCloud
          expr: scaleshim_refresh_ok == 0 unless scaleshim_read_only == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: scaleshim cannot read the cloud, so its autoscaler scales nothing.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcannotreadcloud

        - alert: ScaleshimWatcherCannotReadCloud
          expr: scaleshim_refresh_ok == 0 and scaleshim_read_only == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A read-only scaleshim cannot read the cloud. Scaling is not affected.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimwatchercannotreadcloud

        # Only the leader is called, so the replicas are taken together. A read-only
        # scaleshim has no such series.
        - alert: ScaleshimAutoscalerSilent
          expr: time() - max by (cluster, namespace, job) (scaleshim_autoscaler_last_call_timestamp_seconds) > 300
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: The autoscaler has stopped calling scaleshim, so nothing scales.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimautoscalersilent

        - alert: ScaleshimSourceDown
          expr: scaleshim_source_up == 0 unless ignoring (source) scaleshim_refresh_ok == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: '{{ with $labels.source }}Source {{ . }}{{ else }}The first source{{ end }} cannot be read, so its groups do not scale.'
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimsourcedown

        - alert: ScaleshimNotesNotSaved
          expr: scaleshim_state_configmap_ok == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: scaleshim's ConfigMap is refused, unreachable, full or damaged, or names flags that it cannot clear.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimnotesnotsaved

        - alert: ScaleshimGroupStale
          expr: |
            scaleshim_group_snapshot_age_seconds > 600 unless ignoring (group) scaleshim_refresh_ok == 0
              unless ignoring (reason) scaleshim_group_cannot_grow{reason="source-down"}
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Group {{ $labels.group }} cannot be read, so the autoscaler is shown an old state.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimgroupstale

        - alert: ScaleshimGroupsLeftOut
          expr: scaleshim_groups_left_out > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: scaleshim leaves out {{ $value }} of the groups that it was told to serve.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimgroupsleftout

        - alert: ScaleshimGroupWithoutTemplate
          expr: scaleshim_group_has_template == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Group {{ $labels.group }} has no node template, and cannot grow from zero.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimgroupwithouttemplate

        # A pause and a maximum are someone's choice, and a backoff passes. The other two
        # reasons have the alerts above.
        - alert: ScaleshimGroupCannotGrow
          expr: scaleshim_group_cannot_grow{reason=~"suspended|denied|other-cluster"} == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Group {{ $labels.group }} cannot grow ({{ $labels.reason }}).
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimgroupcannotgrow

        # Every replica sees the same cluster, so this rule and the next take them together.
        - alert: ScaleshimAutoscalerHalted
          expr: max by (cluster, namespace, job) (scaleshim_autoscaler_halted) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The autoscaler has stopped all scaling, since too many Nodes are unready.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimautoscalerhalted

        - alert: ScaleshimPodsBlocked
          expr: max by (cluster, namespace, job) (scaleshim_pending_pods{outlook="blocked"}) > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: "{{ $value }} pods are waiting, and every group that they fit is sold out, failing or full."
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimpodsblocked

        - alert: ScaleshimClusterViewLost
          expr: scaleshim_cluster_view_ok == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: scaleshim cannot use its view of the cluster, so it cannot tell whether new Nodes are usable.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimclusterviewlost

        # With the autoscaler's default backoff, this is the third failure in a row.
        - alert: ScaleshimCapacityKeepsFailing
          expr: scaleshim_group_failing_seconds{cause!="stock-out"} > 600
          labels: {severity: warning}
          annotations:
            summary: Group {{ $labels.group }} keeps failing for a cause that will not pass by itself ({{ $labels.cause }}).
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcapacitykeepsfailing

        # A series that starts at 1 shows no increase, hence the second half of this
        # rule and of the next.
        - alert: ScaleshimCapacityFailed
          expr: |
            increase(scaleshim_group_failures_total[30m]) > 0
              or (scaleshim_group_failures_total unless last_over_time(scaleshim_group_failures_total[1h] offset 30m))
          labels: {severity: info}
          annotations:
            summary: Group {{ $labels.group }} did not deliver a node ({{ $labels.code }}).
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcapacityfailed

        - alert: ScaleshimWriteFailed
          expr: |
            increase(scaleshim_group_writes_total{outcome!="ok"}[30m]) > 0
              or (scaleshim_group_writes_total{outcome!="ok"} unless last_over_time(scaleshim_group_writes_total[1h] offset 30m))
          labels: {severity: warning}
          annotations:
            summary: A write ({{ $labels.kind }}) to group {{ $labels.group }} had the outcome "{{ $labels.outcome }}".
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimwritefailed

        - alert: ScaleshimCapacityWrittenOff
          expr: scaleshim_group_written_off > 0
          for: 1h
          labels: {severity: info}
          annotations:
            summary: The cloud's size for group {{ $labels.group }} holds capacity that the autoscaler gave up on.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcapacitywrittenoff

        - alert: ScaleshimSizeRepaired
          expr: increase(scaleshim_group_repairs_total[30m]) > 0
          labels: {severity: warning}
          annotations:
            summary: Machines launched just as the size of group {{ $labels.group }} was written. Check that it lost no node.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimsizerepaired

        - alert: ScaleshimProtectionFlagsOld
          expr: scaleshim_group_protected_seconds > 600
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Instances of group {{ $labels.group }} are still protected from scale-in, long after its size was changed.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimprotectionflagsold

        - alert: ScaleshimProtectionDenied
          expr: scaleshim_group_protection_denied == 1
          labels: {severity: warning}
          annotations:
            summary: Machines of group {{ $labels.group }} cannot be protected from scale-in. Allow autoscaling:SetInstanceProtection.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimprotectiondenied

        - alert: ScaleshimStrayFlags
          expr: scaleshim_group_stray_flags == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: scaleshim cannot clear the scale-in protection that it set in group {{ $labels.group }}.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimstrayflags

        - alert: ScaleshimThrottled
          expr: |
            sum without (operation, outcome) (rate(scaleshim_cloud_calls_total{outcome="throttled"}[10m]))
              / sum without (operation, outcome) (rate(scaleshim_cloud_calls_total[10m])) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The cloud throttles {{ $value | humanizePercentage }} of scaleshim's calls.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimthrottled

        - alert: ScaleshimPanicked
          expr: increase(scaleshim_panics_total[30m]) > 0
          labels: {severity: warning}
          annotations:
            summary: A call to scaleshim ended in a panic. Its log has the stack.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimpanicked

        - alert: ScaleshimTLSFileBroken
          expr: scaleshim_tls_files_ok == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: A TLS file is broken. scaleshim uses its old contents, and could not start again.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimtlsfilebroken

        - alert: ScaleshimCertificateExpiring
          expr: scaleshim_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: scaleshim's certificate has less than a week left.
            runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcertificateexpiring
