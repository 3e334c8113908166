# Only the keys under scaleshim are new. The others have the names, the meaning and the defaults that they
# have in the autoscaler's official chart, 9.59.0. "tpl" marks a value that may hold a Helm template.

scaleshim:
  # Required: the image that you built or mirrored, with its tag or digest.
  image: ""
  # Leave the scaling to the in-tree provider, and only watch.
  readOnly: false
  # For Azure scale sets that park their machines: let scaleshim delete Nodes that have the autoscaler's taint.
  parking: false
  # Further regions, accounts or resource groups, as in the file of --sources (tpl).
  sources: []
  # More flags of scaleshim serve, written as in extraArgs below.
  extraArgs: {}
  # GOMEMLIMIT follows the memory limit.
  resources:
    requests: {cpu: 50m, memory: 80Mi}
    limits: {memory: 256Mi}
  # Grant only what the autoscaler's defaults and its priority expander need. ProvisioningRequests,
  # capacity buffers and the forced deletion of pods then need rbac.additionalRules.
  minimalRBAC: false
  # These two need the Prometheus Operator. An empty namespace is the release's.
  podMonitor: {enabled: false, namespace: "", labels: {}, interval: 30s}
  alerts: {enabled: false, namespace: "", labels: {}}
  # A ConfigMap for Grafana's dashboard loader.
  dashboard: {enabled: false, namespace: "", labels: {grafana_dashboard: "1"}}

# ---- The cloud and the groups

# aws or azure.
cloudProvider: aws
autoDiscovery:
  # Serve the groups that are tagged for this cluster (tpl on Azure).
  clusterName:
  # On AWS, the tags that a group must have (tpl).
  tags:
    - k8s.io/cluster-autoscaler/enabled
    - k8s.io/cluster-autoscaler/{{ .Values.autoDiscovery.clusterName }}
# Groups by name, each as {name, minSize, maxSize}.
autoscalingGroups: []
# On AWS, a mounted file of service overrides.
cloudConfigPath: ""

# (tpl)
awsRegion: ""
# Static keys, which are used only together with awsRegion. Prefer IRSA or Pod Identity.
awsAccessKeyID: ""
awsSecretAccessKey: ""

azureSubscriptionID: ""
azureResourceGroup: ""
azureVMType: vmss
azureEnableForceDelete: false
# For the in-tree provider. scaleshim always writes with an ETag.
azureEnableVMSSEtag: false
# The first of these three ways to sign in that is set counts.
azureUseWorkloadIdentityExtension: false
azureUseManagedIdentityExtension: false
azureUserAssignedIdentityID: ""
azureTenantID: ""
azureClientID: ""
azureClientSecret: ""

# A Secret of your own with the keys of templates/secret.yaml, in place of that one.
secretKeyRefNameOverride: ""

# ---- The autoscaler

image:
  repository: registry.k8s.io/autoscaling/cluster-autoscaler
  # Use the release that matches the cluster's minor version.
  tag: v1.35.0
  pullPolicy: IfNotPresent
  # Names of Secrets, for both images.
  pullSecrets: []
# Its flags. A key ends at its first underscore, so nodes_1 and nodes_2 repeat a flag. Null gives a flag with no value.
# nodes, node-group-auto-discovery and cloud-config go to scaleshim.
extraArgs:
  logtostderr: true
  stderrthreshold: info
  v: 4
# More flags, as whole words.
customArgs: []
# For extraArgs.expander=priority: lists of patterns by priority, or that file's text.
expanderPriorities: {}
priorityConfigMapAnnotations: {}
resources: {}
# scaleshim takes its user, group and profiles from here too.
containerSecurityContext: {}

# ---- What both containers get

# NAME: value. Go's own settings, such as GOMEMLIMIT, reach only the autoscaler.
extraEnv: {}
# NAME: {name, key}.
extraEnvConfigMaps: {}
extraEnvSecrets: {}
envFromConfigMap: ""
envFromSecret: ""
extraVolumes: []
extraVolumeMounts: []
# VOLUME: {name, mountPath, items}.
extraVolumeSecrets: {}

# ---- The pod and its Deployment

replicaCount: 1
revisionHistoryLimit: 10
updateStrategy: {}
deployment:
  annotations: {}
  # Labels that replace the usual selector.
  selector: {}
podAnnotations: {}
# They are part of the usual selector, which cannot change.
podLabels: {}
# They run before scaleshim.
initContainers: []
priorityClassName: system-cluster-critical
securityContext: {}
hostNetwork: false
dnsPolicy: ClusterFirst
dnsConfig: {}
nodeSelector: {}
affinity: {}
tolerations: []
topologySpreadConstraints: []

# ---- Names and other objects

nameOverride: ""
fullnameOverride: ""
# For the objects and the pod.
additionalLabels: {}
# The cluster's version, for a tool that renders without asking the cluster.
kubeTargetVersionOverride: ""

rbac:
  create: true
  # With false, there is no ClusterRole.
  clusterScoped: true
  # (tpl)
  annotations: {}
  # For both the ClusterRole and the Role.
  additionalRules: []
  serviceAccount:
    create: true
    name: ""
    # The place for a cloud identity (tpl).
    annotations: {}
    automountServiceAccountToken: true

# Set maxUnavailable or minAvailable, and the other to null.
podDisruptionBudget:
  annotations: {}
  selector: {}
  maxUnavailable: 1

# For the autoscaler's metrics.
service:
  create: true
  type: ClusterIP
  servicePort: 8085
  portName: http
  annotations: {}
  labels: {}
  selector: {}
  clusterIP: ""
  externalIPs: []
  loadBalancerIP: ""
  loadBalancerSourceRanges: []
serviceMonitor:
  enabled: false
  namespace: monitoring
  # Its own labels, by which Prometheus selects it.
  selector:
    release: prometheus-operator
  annotations: {}
  interval: 10s
  path: /metrics
  # (tpl)
  relabelings: {}
  metricRelabelings: {}
# Rules of your own. scaleshim's are under scaleshim.alerts.
prometheusRule:
  enabled: false
  namespace: monitoring
  additionalLabels: {}
  interval:
  # (tpl)
  rules: []

# It sizes only the autoscaler.
vpa:
  enabled: false
  updateMode: Auto
  recommender: default
  containerPolicy: {}

# (tpl)
extraObjects: []
