# Production's autoscaler.
autoDiscovery:
  clusterName: prod
autoscalingGroups:
  - {name: gpu, minSize: 0, maxSize: 4}
awsRegion: eu-west-1
image:
  tag: v1.35.2
extraArgs:
  expander: priority # ours
  nodes_1: 1:3:base
  log-format: json
customArgs:
  - --skip-nodes-with-system-pods=false
extraEnv:
  GOMEMLIMIT: 2GiB
  HTTPS_PROXY: http://proxy.example:3128
extraVolumeSecrets:
  bundle: {name: proxy-ca, mountPath: /etc/proxy}
extraVolumes:
  - {name: scratch, emptyDir: {}}
extraVolumeMounts:
  - {name: scratch, mountPath: /scratch}
initContainers:
  - {name: mine, image: busybox}
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: mine}}
containerSecurityContext:
  runAsUser: 1000
rbac:
  serviceAccount:
    annotations:
      eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/autoscaler
