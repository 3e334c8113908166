# Values for the official cluster-autoscaler chart that both clouds share.
cloudProvider: externalgrpc

# Without a name the chart renders no Deployment, and does not say so. The name
# itself goes unused: the sidecar's flags choose the groups.
autoDiscovery:
  clusterName: unused

extraArgs:
  cloud-config: /etc/externalgrpc/client.yaml
  balance-similar-node-groups: true

extraObjects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: cluster-autoscaler-externalgrpc
      namespace: "{{ .Release.Namespace }}"
    data:
      client.yaml: |
        address: 127.0.0.1:8086
extraVolumes:
  - name: externalgrpc
    configMap: {name: cluster-autoscaler-externalgrpc}
extraVolumeMounts:
  - {name: externalgrpc, mountPath: /etc/externalgrpc, readOnly: true}

nodeSelector: {kubernetes.io/os: linux}
resources:
  requests: {cpu: 100m, memory: 512Mi}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
