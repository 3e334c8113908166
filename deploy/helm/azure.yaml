# Values for the official cluster-autoscaler chart, for Azure scale sets.
# Fill in each YOUR_ value, and pass it after common.yaml: see docs/deployment.md.

# The chart names things after cloudProvider. This keeps the in-tree names, and so
# the selector, and the service account that the cloud trusts.
nameOverride: azure-cluster-autoscaler

rbac:
  serviceAccount:
    annotations:
      # The identity needs a federated credential for this service account.
      azure.workload.identity/client-id: YOUR_CLIENT_ID

# podLabels would also change the selector, which an upgrade cannot do.
additionalLabels:
  azure.workload.identity/use: "true"

# Only scaleshim calls the cloud.
podAnnotations:
  azure.workload.identity/skip-containers: azure-cluster-autoscaler

# The in-tree provider ignores these without being told.
customArgs:
  - --balancing-ignore-label=agentpool
  - --balancing-ignore-label=aksEngineVersion
  - --balancing-ignore-label=creationSource
  - --balancing-ignore-label=kubernetes.azure.com/agentpool
  - --balancing-ignore-label=kubernetes.azure.com/consolidated-additional-properties
  - --balancing-ignore-label=kubernetes.azure.com/node-image-version
  - --balancing-ignore-label=poolName
  - --balancing-ignore-label=resourceNameSuffix
  - --balancing-ignore-label=topology.disk.csi.azure.com/zone

# None of the chart's other values reach this container, not even extraEnv.
initContainers:
  - name: scaleshim
    # A native sidecar: it starts before the autoscaler and stops after it.
    restartPolicy: Always
    image: YOUR_IMAGE
    args:
      - serve
      - --cloud-provider=azure
      - --node-group-auto-discovery=label:cluster-autoscaler-enabled=true,cluster-autoscaler-name=YOUR_CLUSTER
      - --address=127.0.0.1:8086
      - --metrics-address=:8087
    env:
      - {name: ARM_SUBSCRIPTION_ID, value: YOUR_SUBSCRIPTION_ID}
      - {name: ARM_RESOURCE_GROUP, value: YOUR_RESOURCE_GROUP}
      - {name: ARM_USE_WORKLOAD_IDENTITY_EXTENSION, value: "true"}
    ports:
      - {name: shim-metrics, containerPort: 8087}
    # Holds the autoscaler back until the cloud has been read, which can take
    # minutes for a large fleet.
    startupProbe:
      httpGet: {path: /readyz, port: shim-metrics}
      periodSeconds: 2
      failureThreshold: 150
    readinessProbe:
      httpGet: {path: /readyz, port: shim-metrics}
      timeoutSeconds: 5
    livenessProbe:
      httpGet: {path: /healthz, port: shim-metrics}
      timeoutSeconds: 5
      failureThreshold: 6
    resources:
      requests: {cpu: 50m, memory: 48Mi}
      limits: {memory: 256Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
