# Scrapes the sidecar, whether it comes from the plain manifests or from the chart.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: scaleshim
  namespace: kube-system
spec:
  # The chart's labels follow nameOverride, so the name of the port is what finds the pod.
  selector: {}
  podMetricsEndpoints:
    - port: shim-metrics
      interval: 30s
