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
customArgs:
  - --skip-nodes-with-system-pods=false
  - --cloud-config=/etc/externalgrpc/client.yaml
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
extraEnv:
  GOMEMLIMIT: 2GiB
  HTTPS_PROXY: http://proxy.example:3128
extraVolumeSecrets:
  bundle: {name: proxy-ca, mountPath: /etc/proxy}
extraVolumes:
  - {name: scratch, emptyDir: {}}
  - name: externalgrpc
    configMap:
      name: scaleshim-397c0e-externalgrpc
  - name: scaleshim-socket
    emptyDir: {}
extraVolumeMounts:
  - {name: scratch, mountPath: /scratch}
  - name: externalgrpc
    mountPath: /etc/externalgrpc
    readOnly: true
  - name: scaleshim-socket
    mountPath: /var/run/scaleshim
initContainers:
  - {name: mine, image: busybox}
  - name: scaleshim
    restartPolicy: Always
    image: registry.example/scaleshim:v1
    args:
      - serve
      - --cloud-provider=aws
      - --nodes=0:4:gpu
      - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod
      - --nodes=1:3:base
      - --address=unix:///var/run/scaleshim/grpc.sock
      - --extra-address=127.0.0.1:8086
      - --metrics-address=:8087
      - --log-format=json
      - --pod-events
    env:
      - {name: GOMEMLIMIT, value: 200MiB}
      - name: AWS_REGION
        value: eu-west-1
      - name: HTTPS_PROXY
        value: http://proxy.example:3128
    volumeMounts:
      - name: bundle
        mountPath: /etc/proxy
        readOnly: true
      - {name: scratch, mountPath: /scratch, readOnly: true}
      - name: scaleshim-socket
        mountPath: /var/run/scaleshim
    ports:
      - {name: shim-metrics, containerPort: 8087}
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
      runAsUser: 1000
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: mine}}
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: scaleshim-397c0e-externalgrpc
      namespace: '{{ .Release.Namespace }}'
      annotations:
        scaleshim/same-settings: |-
          {{- $copied := list }}
          {{- range .Values.autoscalingGroups }}{{ $copied = append $copied (printf "=%v:%v:%v" .minSize .maxSize .name) }}{{ end }}
          {{- if .Values.autoDiscovery.clusterName }}{{ $copied = append $copied (print "asg:tag=" (tpl (join "," .Values.autoDiscovery.tags) .)) }}{{ end }}
          {{- if .Values.awsRegion }}{{ $copied = append $copied (tpl .Values.awsRegion .) }}{{ end }}
          {{- if and .Values.awsRegion .Values.awsAccessKeyID }}{{ $copied = append $copied "AWS_ACCESS_KEY_ID" }}{{ end }}
          {{- range $copied }}{{ if not (contains (toJson . | trimPrefix "\"") (toJson $.Values.initContainers)) }}
          {{- fail (printf "scaleshim's container in initContainers lacks %s: change it there too" .) }}
          {{- end }}{{ end }}
    data:
      client.yaml: |
        address: unix:///var/run/scaleshim/grpc.sock
        grpc_timeout: 30s
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: scaleshim-events.{{ .Release.Namespace }}.{{ include `cluster-autoscaler.serviceAccountName` . }}
    rules:
      - apiGroups: [""]
        resources: [events]
        verbs: [list]
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: scaleshim-events.{{ .Release.Namespace }}.{{ include `cluster-autoscaler.serviceAccountName` . }}
    roleRef:
      apiGroup: rbac.authorization.k8s.io
      kind: ClusterRole
      name: scaleshim-events.{{ .Release.Namespace }}.{{ include `cluster-autoscaler.serviceAccountName` . }}
    subjects:
      - {kind: ServiceAccount, name: "{{ include `cluster-autoscaler.serviceAccountName` . }}", namespace: "{{ .Release.Namespace }}"}
containerSecurityContext:
  runAsUser: 1000
rbac:
  serviceAccount:
    annotations:
      eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/autoscaler
cloudProvider: externalgrpc
nameOverride: aws-cluster-autoscaler
