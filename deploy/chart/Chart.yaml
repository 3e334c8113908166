apiVersion: v2
name: scaleshim
description: The unmodified Cluster Autoscaler with scaleshim as its sidecar, for AWS and Azure. It takes the values of the autoscaler's official chart.
type: application
# make dist replaces both with the release's.
version: 0.2.0
appVersion: v0.2.0
home: https://github.com/scaleshim/scaleshim
