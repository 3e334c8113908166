# Values for the official cluster-autoscaler chart, for AWS Auto Scaling groups.
# Fill in each YOUR_ value, and pass it after common.yaml: see docs/deployment.md.

# The chart names things after cloudProvider. This keeps the in-tree names, and so
# the selector, and the service account that the cloud trusts.
nameOverride: aws-cluster-autoscaler

rbac:
  serviceAccount:
    annotations:
      # IRSA. With EKS Pod Identity, drop the annotation.
      eks.amazonaws.com/role-arn: YOUR_ROLE_ARN

# Only scaleshim calls the cloud.
podAnnotations:
  eks.amazonaws.com/skip-containers: aws-cluster-autoscaler

# The in-tree provider ignores these without being told.
customArgs:
  - --balancing-ignore-label=alpha.eksctl.io/instance-id
  - --balancing-ignore-label=alpha.eksctl.io/nodegroup-name
  - --balancing-ignore-label=eks.amazonaws.com/nodegroup
  - --balancing-ignore-label=k8s.amazonaws.com/eniConfig
  - --balancing-ignore-label=lifecycle
  - --balancing-ignore-label=topology.ebs.csi.aws.com/zone
  - --balancing-ignore-label=topology.k8s.aws/zone-id

# None of the chart's other values reach this container, not even extraEnv.
initContainers:
  - name: scaleshim
    # A native sidecar: it starts before the autoscaler and stops after it.
    restartPolicy: Always
    image: YOUR_IMAGE
    args:
      - serve
      - --cloud-provider=aws
      - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/YOUR_CLUSTER
      - --address=127.0.0.1:8086
      - --metrics-address=:8087
    env:
      - {name: AWS_REGION, value: YOUR_REGION}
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
