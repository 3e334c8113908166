# For promtool test rules. alerts.yaml is cut from deploy/monitoring/alerts.yaml.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a short gap in the scrapes is not an outage
    interval: 1m
    input_series:
      - {series: 'scaleshim_build_info{version="v1"}', values: 1x10 stale _x5 1x10 stale}
    alert_rule_test:
      - {eval_time: 17m, alertname: ScaleshimAbsent, exp_alerts: []}
      - eval_time: 45m
        alertname: ScaleshimAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No scaleshim answers scrapes. If none runs, nothing scales.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimabsent

  - name: a start is not an outage
    interval: 1m
    input_series:
      - {series: 'scaleshim_refresh_ok{pod="a"}', values: 0x2 1x10 0x20}
    alert_rule_test:
      - {eval_time: 2m, alertname: ScaleshimCannotReadCloud, exp_alerts: []}
      - eval_time: 25m
        alertname: ScaleshimCannotReadCloud
        exp_alerts:
          - exp_labels: {severity: critical, pod: a}
            exp_annotations:
              summary: scaleshim cannot read the cloud, so its autoscaler scales nothing.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcannotreadcloud

  - name: a source that is down is named once, and not by each of its groups
    interval: 1m
    input_series:
      - {series: 'scaleshim_refresh_ok{pod="a"}', values: 1x30}
      - {series: 'scaleshim_refresh_ok{pod="b"}', values: 0x30}
      - {series: 'scaleshim_source_up{pod="a"}', values: 1x20 0x10}
      - {series: 'scaleshim_source_up{pod="a", source="west"}', values: 0x30}
      - {series: 'scaleshim_source_up{pod="b", source="west"}', values: 0x30}
      - {series: 'scaleshim_group_snapshot_age_seconds{pod="a", group="west/gpu"}', values: 0+60x30}
      - {series: 'scaleshim_group_cannot_grow{pod="a", group="west/gpu", reason="source-down"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 30m, alertname: ScaleshimGroupStale, exp_alerts: []}
      - eval_time: 30m
        alertname: ScaleshimSourceDown
        exp_alerts:
          - exp_labels: {severity: warning, pod: a, source: west}
            exp_annotations:
              summary: Source west cannot be read, so its groups do not scale.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimsourcedown
          - exp_labels: {severity: warning, pod: a}
            exp_annotations:
              summary: The first source cannot be read, so its groups do not scale.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimsourcedown

  - name: a short outage of the API server is no trouble for the notes
    interval: 1m
    input_series:
      - {series: 'scaleshim_state_configmap_ok{pod="a"}', values: 0x5 1x5 0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: ScaleshimNotesNotSaved, exp_alerts: []}
      - eval_time: 30m
        alertname: ScaleshimNotesNotSaved
        exp_alerts:
          - exp_labels: {severity: warning, pod: a}
            exp_annotations:
              summary: scaleshim's ConfigMap is refused, unreachable, full or damaged, or names flags that it cannot clear.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimnotesnotsaved

  - name: a stale group is named, unless the whole cloud is unreadable
    interval: 1m
    input_series:
      - {series: 'scaleshim_refresh_ok{pod="a"}', values: 1x30}
      - {series: 'scaleshim_refresh_ok{pod="b"}', values: 0x30}
      - {series: 'scaleshim_group_snapshot_age_seconds{pod="a", group="sick"}', values: 0+60x30}
      - {series: 'scaleshim_group_snapshot_age_seconds{pod="a", group="well"}', values: 59x30}
      - {series: 'scaleshim_group_snapshot_age_seconds{pod="b", group="sick"}', values: 0+60x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: ScaleshimGroupStale, exp_alerts: []}
      - eval_time: 20m
        alertname: ScaleshimGroupStale
        exp_alerts:
          - exp_labels: {severity: warning, pod: a, group: sick}
            exp_annotations:
              summary: Group sick cannot be read, so the autoscaler is shown an old state.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimgroupstale

  - name: a group may be left out while it is being deleted
    interval: 1m
    input_series:
      - {series: 'scaleshim_groups_left_out', values: 1x10 0x10 2x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: ScaleshimGroupsLeftOut, exp_alerts: []}
      - eval_time: 40m
        alertname: ScaleshimGroupsLeftOut
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: scaleshim leaves out 2 of the groups that it was told to serve.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimgroupsleftout

  - name: a template may take a while
    interval: 1m
    input_series:
      - {series: 'scaleshim_group_has_template{group="slow"}', values: 0x3 1x20}
      - {series: 'scaleshim_group_has_template{group="denied"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 3m, alertname: ScaleshimGroupWithoutTemplate, exp_alerts: []}
      - eval_time: 20m
        alertname: ScaleshimGroupWithoutTemplate
        exp_alerts:
          - exp_labels: {severity: warning, group: denied}
            exp_annotations:
              summary: Group denied has no node template, and cannot grow from zero.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimgroupwithouttemplate

  - name: the first failure counts, as does a later one, and a missed scrape does not
    interval: 1m
    input_series:
      - {series: 'scaleshim_group_failures_total{group="g", code="LaunchTimeout"}', values: _x10 1x40 stale 1x60 2x20}
    alert_rule_test:
      - eval_time: 11m
        alertname: ScaleshimCapacityFailed
        exp_alerts:
          - exp_labels: {severity: info, group: g, code: LaunchTimeout}
            exp_annotations:
              summary: Group g did not deliver a node (LaunchTimeout).
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcapacityfailed
      - {eval_time: 81m, alertname: ScaleshimCapacityFailed, exp_alerts: []}
      - eval_time: 120m
        alertname: ScaleshimCapacityFailed
        exp_alerts:
          - exp_labels: {severity: info, group: g, code: LaunchTimeout}
            exp_annotations:
              summary: Group g did not deliver a node (LaunchTimeout).
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcapacityfailed

  - name: only writes that went wrong count, from the first
    interval: 1m
    input_series:
      - {series: 'scaleshim_group_writes_total{group="g", kind="delete", outcome="ok"}', values: 1+1x90}
      - {series: 'scaleshim_group_writes_total{group="g", kind="delete", outcome="failed"}', values: _x10 1x60 2x20}
    alert_rule_test:
      - eval_time: 11m
        alertname: ScaleshimWriteFailed
        exp_alerts:
          - exp_labels: {severity: warning, group: g, kind: delete, outcome: failed}
            exp_annotations:
              summary: A write (delete) to group g had the outcome "failed".
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimwritefailed
      - {eval_time: 60m, alertname: ScaleshimWriteFailed, exp_alerts: []}
      - eval_time: 80m
        alertname: ScaleshimWriteFailed
        exp_alerts:
          - exp_labels: {severity: warning, group: g, kind: delete, outcome: failed}
            exp_annotations:
              summary: A write (delete) to group g had the outcome "failed".
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimwritefailed

  - name: written-off capacity matters once it stays
    interval: 1m
    input_series:
      - {series: 'scaleshim_group_written_off{group="brief"}', values: 1x5 0x70}
      - {series: 'scaleshim_group_written_off{group="stuck"}', values: 2x70}
    alert_rule_test:
      - {eval_time: 5m, alertname: ScaleshimCapacityWrittenOff, exp_alerts: []}
      - eval_time: 65m
        alertname: ScaleshimCapacityWrittenOff
        exp_alerts:
          - exp_labels: {severity: info, group: stuck}
            exp_annotations:
              summary: The cloud's size for group stuck holds capacity that the autoscaler gave up on.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcapacitywrittenoff

  - name: one repair is worth a look
    interval: 1m
    input_series:
      - {series: 'scaleshim_group_repairs_total{group="g"}', values: 0x10 1x50}
    alert_rule_test:
      - eval_time: 12m
        alertname: ScaleshimSizeRepaired
        exp_alerts:
          - exp_labels: {severity: warning, group: g}
            exp_annotations:
              summary: Machines launched just as the size of group g was written. Check that it lost no node.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimsizerepaired
      - {eval_time: 50m, alertname: ScaleshimSizeRepaired, exp_alerts: []}

  - name: throttles count as a share of each pod's calls
    interval: 1m
    input_series:
      - {series: 'scaleshim_cloud_calls_total{pod="a", operation="ListVMs", outcome="ok"}', values: 0+30x30}
      - {series: 'scaleshim_cloud_calls_total{pod="a", operation="ListSKUs", outcome="throttled"}', values: 0+10x30}
      - {series: 'scaleshim_cloud_calls_total{pod="b", operation="ListVMs", outcome="ok"}', values: 0+30x30}
      - {series: 'scaleshim_cloud_calls_total{pod="b", operation="ListVMs", outcome="throttled"}', values: 0+1x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: ScaleshimThrottled, exp_alerts: []}
      - eval_time: 30m
        alertname: ScaleshimThrottled
        exp_alerts:
          - exp_labels: {severity: warning, pod: a}
            exp_annotations:
              summary: The cloud throttles 25% of scaleshim's calls.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimthrottled

  - name: one panic is enough
    interval: 1m
    input_series:
      - {series: 'scaleshim_panics_total', values: 0x10 1x50}
    alert_rule_test:
      - {eval_time: 10m, alertname: ScaleshimPanicked, exp_alerts: []}
      - eval_time: 12m
        alertname: ScaleshimPanicked
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A call to scaleshim ended in a panic. Its log has the stack.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimpanicked

  - name: a file may be broken for the moment of a rotation
    interval: 1m
    input_series:
      - {series: 'scaleshim_tls_files_ok', values: 1 0 1x10 0x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: ScaleshimTLSFileBroken, exp_alerts: []}
      - eval_time: 30m
        alertname: ScaleshimTLSFileBroken
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A TLS file is broken. scaleshim uses its old contents, and could not start again.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimtlsfilebroken

  - name: a certificate that has a week and half an hour left at the start
    interval: 1m
    input_series:
      - {series: 'scaleshim_tls_certificate_expiry_timestamp_seconds', values: 606600x60}
    alert_rule_test:
      - {eval_time: 25m, alertname: ScaleshimCertificateExpiring, exp_alerts: []}
      - eval_time: 45m
        alertname: ScaleshimCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: scaleshim's certificate has less than a week left.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcertificateexpiring

  - name: a watcher that cannot read the cloud pages nobody
    interval: 1m
    input_series:
      - {series: 'scaleshim_refresh_ok{pod="watcher"}', values: 0x30}
      - {series: 'scaleshim_read_only{pod="watcher"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 25m, alertname: ScaleshimCannotReadCloud, exp_alerts: []}
      - {eval_time: 25m, alertname: ScaleshimAutoscalerSilent, exp_alerts: []}
      - eval_time: 25m
        alertname: ScaleshimWatcherCannotReadCloud
        exp_alerts:
          - exp_labels: {severity: warning, pod: watcher}
            exp_annotations:
              summary: A read-only scaleshim cannot read the cloud. Scaling is not affected.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimwatchercannotreadcloud

  - name: neither a standby nor a former leader is silence, but a leader that stops is
    interval: 1m
    input_series:
      - {series: 'scaleshim_autoscaler_last_call_timestamp_seconds{namespace="n", pod="standby"}', values: 0x90}
      - {series: 'scaleshim_autoscaler_last_call_timestamp_seconds{namespace="n", pod="former"}', values: 0+60x10 600x80}
      - {series: 'scaleshim_autoscaler_last_call_timestamp_seconds{namespace="n", pod="leader"}', values: 0x10 660+60x49 3600x30}
    alert_rule_test:
      - {eval_time: 60m, alertname: ScaleshimAutoscalerSilent, exp_alerts: []}
      - eval_time: 80m
        alertname: ScaleshimAutoscalerSilent
        exp_alerts:
          - exp_labels: {severity: critical, namespace: "n"}
            exp_annotations:
              summary: The autoscaler has stopped calling scaleshim, so nothing scales.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimautoscalersilent

  - name: an autoscaler that never calls is silent too, whatever other clusters do
    interval: 1m
    input_series:
      - {series: 'scaleshim_autoscaler_last_call_timestamp_seconds{cluster="sick", pod="a"}', values: 0x30}
      - {series: 'scaleshim_autoscaler_last_call_timestamp_seconds{cluster="well", pod="a"}', values: 0+60x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: ScaleshimAutoscalerSilent
        exp_alerts:
          - exp_labels: {severity: critical, cluster: sick}
            exp_annotations:
              summary: The autoscaler has stopped calling scaleshim, so nothing scales.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimautoscalersilent

  - name: old flags fire although the group is being written to
    interval: 1m
    input_series:
      - {series: 'scaleshim_group_protected_seconds{pod="a", group="stuck"}', values: 0+60x30}
      - {series: 'scaleshim_group_writes_total{pod="a", group="stuck", kind="delete", outcome="ok"}', values: 0+1x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: ScaleshimProtectionFlagsOld, exp_alerts: []}
      - eval_time: 20m
        alertname: ScaleshimProtectionFlagsOld
        exp_alerts:
          - exp_labels: {severity: warning, pod: a, group: stuck}
            exp_annotations:
              summary: Instances of group stuck are still protected from scale-in, long after its size was changed.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimprotectionflagsold

  - name: a denied shield fires at once, and stray flags after a while
    interval: 1m
    input_series:
      - {series: 'scaleshim_group_protection_denied{group="a"}', values: 0 1x30}
      - {series: 'scaleshim_group_stray_flags{group="b"}', values: 0 1x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: ScaleshimStrayFlags, exp_alerts: []}
      - eval_time: 2m
        alertname: ScaleshimProtectionDenied
        exp_alerts:
          - exp_labels: {severity: warning, group: a}
            exp_annotations:
              summary: Machines of group a cannot be protected from scale-in. Allow autoscaling:SetInstanceProtection.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimprotectiondenied
      - eval_time: 20m
        alertname: ScaleshimStrayFlags
        exp_alerts:
          - exp_labels: {severity: warning, group: b}
            exp_annotations:
              summary: scaleshim cannot clear the scale-in protection that it set in group b.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimstrayflags

  - name: one cluster of many is missed, and a replaced pod is not
    interval: 1m
    input_series:
      - {series: 'scaleshim_build_info{cluster="east", pod="a"}', values: 1x10 stale}
      - {series: 'scaleshim_build_info{cluster="west", pod="b"}', values: 1x10 stale}
      - {series: 'scaleshim_build_info{cluster="west", pod="c"}', values: _x11 1x30}
    alert_rule_test:
      - eval_time: 30m
        alertname: ScaleshimAbsent
        exp_alerts:
          - exp_labels: {severity: critical, cluster: east}
            exp_annotations:
              summary: No scaleshim answers scrapes in east. If none runs, nothing scales.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimabsent

  - name: only a reason that needs a person is raised
    interval: 1m
    input_series:
      - {series: 'scaleshim_group_cannot_grow{cluster="east", group="a", reason="suspended"}', values: 1x30}
      - {series: 'scaleshim_group_cannot_grow{group="b", reason="paused"}', values: 1x30}
      - {series: 'scaleshim_group_cannot_grow{group="c", reason="at-maximum"}', values: 1x30}
      - {series: 'scaleshim_group_cannot_grow{group="d", reason="backed-off"}', values: 1x30}
      - {series: 'scaleshim_group_cannot_grow{group="e", reason="none"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: ScaleshimGroupCannotGrow, exp_alerts: []}
      - eval_time: 20m
        alertname: ScaleshimGroupCannotGrow
        exp_alerts:
          - exp_labels: {severity: warning, cluster: east, group: a, reason: suspended}
            exp_annotations:
              summary: Group a cannot grow (suspended).
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimgroupcannotgrow

  - name: a quota that keeps failing is raised, and a stock-out or a single fault is not
    interval: 1m
    input_series:
      - {series: 'scaleshim_group_failing_seconds{group="a", cause="quota"}', values: 0x5 310x10 920x10}
      - {series: 'scaleshim_group_failing_seconds{group="b", cause="stock-out"}', values: 0+60x30}
      - {series: 'scaleshim_group_failing_seconds{group="c", cause="fault"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: ScaleshimCapacityKeepsFailing, exp_alerts: []}
      - eval_time: 20m
        alertname: ScaleshimCapacityKeepsFailing
        exp_alerts:
          - exp_labels: {severity: warning, group: a, cause: quota}
            exp_annotations:
              summary: Group a keeps failing for a cause that will not pass by itself (quota).
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimcapacitykeepsfailing

  - name: pods with nowhere to go page once, and pods that no group fits do not
    interval: 1m
    input_series:
      - {series: 'scaleshim_pending_pods{pod="a", outlook="blocked"}', values: 0 3x8 0 3x20}
      - {series: 'scaleshim_pending_pods{pod="b", outlook="blocked"}', values: 0 2x8 0 2x20}
      - {series: 'scaleshim_pending_pods{pod="a", outlook="unfit"}', values: 9x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: ScaleshimPodsBlocked, exp_alerts: []}
      - eval_time: 21m
        alertname: ScaleshimPodsBlocked
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 3 pods are waiting, and every group that they fit is sold out, failing or full.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimpodsblocked

  - name: a halted autoscaler pages, and a lost view warns
    interval: 1m
    input_series:
      - {series: 'scaleshim_autoscaler_halted{pod="a"}', values: 1x2 0x5 1x20}
      - {series: 'scaleshim_cluster_view_ok{pod="a"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: ScaleshimAutoscalerHalted, exp_alerts: []}
      - {eval_time: 10m, alertname: ScaleshimClusterViewLost, exp_alerts: []}
      - eval_time: 15m
        alertname: ScaleshimAutoscalerHalted
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The autoscaler has stopped all scaling, since too many Nodes are unready.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimautoscalerhalted
      - eval_time: 15m
        alertname: ScaleshimClusterViewLost
        exp_alerts:
          - exp_labels: {severity: warning, pod: a}
            exp_annotations:
              summary: scaleshim cannot use its view of the cluster, so it cannot tell whether new Nodes are usable.
              runbook_url: https://github.com/scaleshim/scaleshim/blob/HEAD/docs/runbooks.md#scaleshimclusterviewlost
