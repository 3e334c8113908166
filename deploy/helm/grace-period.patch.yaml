# For kubectl patch, since the chart has no value for it. Once the autoscaler has
# exited, scaleshim may need 10 s for open calls, 30 s for a write, 60 s to watch a
# lowered size and 30 s to repair it.
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 150
