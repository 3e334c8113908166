# The values from which make manifests renders the plain files in deploy/.
scaleshim:
  image: YOUR_IMAGE
  minimalRBAC: true
nameOverride: cluster-autoscaler
# A Deployment's selector cannot change, and this is the one that the files have always had.
deployment: {selector: {app: cluster-autoscaler}}
podLabels: {app: cluster-autoscaler}
autoDiscovery: {clusterName: YOUR_CLUSTER}
image: {tag: v1.35.2}
extraArgs: {logtostderr: null, stderrthreshold: null, v: null}
customArgs: [--balance-similar-node-groups]
resources: {requests: {cpu: 100m, memory: 512Mi}}
nodeSelector: {kubernetes.io/os: linux}
securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
containerSecurityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
service: {create: false}
podDisruptionBudget: null
