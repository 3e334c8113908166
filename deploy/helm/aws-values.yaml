# Values for Cluster Autoscaler's official chart, with scaleshim for AWS Auto Scaling groups.
# Fill in each YOUR_ value: see docs/deployment.md.
# To convert a release that you already run, use scaleshim inject --values instead.
cloudProvider: externalgrpc
nameOverride: cluster-autoscaler
fullnameOverride: cluster-autoscaler
autoDiscovery:
  # The chart renders nothing without it. The sidecar's own flags choose the groups.
  clusterName: unused

rbac:
  # For --pod-events.
  additionalRules:
    - {apiGroups: [""], resources: [events], verbs: [list]}
  serviceAccount:
    annotations:
      # IRSA. With EKS Pod Identity, drop the annotation.
      eks.amazonaws.com/role-arn: YOUR_ROLE_ARN
podAnnotations:
  # Only scaleshim calls the cloud.
  eks.amazonaws.com/skip-containers: cluster-autoscaler
nodeSelector: {kubernetes.io/os: linux}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
containerSecurityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

initContainers:
  - name: scaleshim
    # A native sidecar: it starts before the autoscaler and stops after it.
    restartPolicy: Always
    image: YOUR_IMAGE
    args:
      - serve
      - --cloud-provider=aws
      - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/YOUR_CLUSTER
      - --address=unix:///var/run/scaleshim/grpc.sock
      # For scaleshim status, and grpcurl through a port-forward.
      - --extra-address=127.0.0.1:8086
      - --metrics-address=:8087
      # Tells pending pods why capacity failed.
      - --pod-events
    env:
      # Has Go collect garbage before the memory limit is reached. Raise both together.
      - {name: GOMEMLIMIT, value: 200MiB}
      - {name: AWS_REGION, value: YOUR_REGION}
    volumeMounts:
      - {name: scaleshim-socket, mountPath: /var/run/scaleshim}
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
      requests: {cpu: 50m, memory: 80Mi}
      limits: {memory: 256Mi}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}

extraArgs:
  balance-similar-node-groups: true
customArgs:
  - --cloud-config=/etc/externalgrpc/client.yaml
  # These differ between groups that should be balanced.
  - --balancing-ignore-label=alpha.eksctl.io/instance-id
  - --balancing-ignore-label=alpha.eksctl.io/nodegroup-name
  - --balancing-ignore-label=eks.amazonaws.com/nodegroup
  - --balancing-ignore-label=eks.amazonaws.com/nodegroup-image
  - --balancing-ignore-label=eks.amazonaws.com/sourceLaunchTemplateId
  - --balancing-ignore-label=eks.amazonaws.com/sourceLaunchTemplateVersion
  - --balancing-ignore-label=k8s.amazonaws.com/eniConfig
  - --balancing-ignore-label=lifecycle
  - --balancing-ignore-label=nodegroup-name
  - --balancing-ignore-label=topology.ebs.csi.aws.com/zone
  - --balancing-ignore-label=topology.k8s.aws/zone-id
extraVolumeMounts:
  - {name: externalgrpc, mountPath: /etc/externalgrpc, readOnly: true}
  - {name: scaleshim-socket, mountPath: /var/run/scaleshim}
extraVolumes:
  - name: externalgrpc
    configMap: {name: cluster-autoscaler-externalgrpc}
  - name: scaleshim-socket
    emptyDir: {}
extraObjects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: cluster-autoscaler-externalgrpc
      namespace: "{{ .Release.Namespace }}"
    data:
      client.yaml: |
        address: unix:///var/run/scaleshim/grpc.sock
        # The default, 5 s, is shorter than a write to the cloud may take.
        grpc_timeout: 30s
