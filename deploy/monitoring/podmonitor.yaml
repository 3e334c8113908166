# Scrapes the sidecar, whether it comes from the plain manifests or from the chart.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: scaleshim
  namespace: kube-system
spec:
  selector:
    matchExpressions:
      - key: app.kubernetes.io/name
        operator: In
        values: [cluster-autoscaler, aws-cluster-autoscaler, azure-cluster-autoscaler]
  podMetricsEndpoints:
    - port: shim-metrics
      interval: 30s
