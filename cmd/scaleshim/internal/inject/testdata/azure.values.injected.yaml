cloudProvider: externalgrpc
fullnameOverride: autoscaler
autoscalingGroups:
- name: pool
  minSize: 1
  maxSize: 10
azureSubscriptionID: 00000000-0000-0000-0000-000000000001
azureResourceGroup: nodes
azureTenantID: 00000000-0000-0000-0000-000000000002
azureClientID: 00000000-0000-0000-0000-000000000003
azureClientSecret: hunter2
extraArgs:
  balancing-label: pool
initContainers:
- name: scaleshim
  restartPolicy: Always
  image: registry.example/scaleshim:v1
  args:
  - serve
  - --cloud-provider=azure
  - --nodes=1:10:pool
  - --address=unix:///var/run/scaleshim/grpc.sock
  - --extra-address=127.0.0.1:8086
  - --metrics-address=:8087
  - --pod-events
  env:
  - {name: GOMEMLIMIT, value: 200MiB}
  - name: ARM_TENANT_ID
    valueFrom:
      secretKeyRef:
        name: autoscaler-credentials
        key: TenantID
  - name: ARM_CLIENT_ID
    valueFrom:
      secretKeyRef:
        name: autoscaler-credentials
        key: ClientID
  - name: ARM_CLIENT_SECRET
    valueFrom:
      secretKeyRef:
        name: autoscaler-credentials
        key: ClientSecret
  - name: ARM_SUBSCRIPTION_ID
    valueFrom:
      secretKeyRef:
        name: autoscaler-credentials
        key: SubscriptionID
  - name: ARM_RESOURCE_GROUP
    valueFrom:
      secretKeyRef:
        name: autoscaler-credentials
        key: ResourceGroup
  - name: ARM_VM_TYPE
    valueFrom:
      secretKeyRef:
        name: autoscaler-credentials
        key: VMType
  - name: AZURE_ENABLE_FORCE_DELETE
    value: "false"
  volumeMounts:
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
extraObjects:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: autoscaler-externalgrpc
    namespace: '{{ .Release.Namespace }}'
    annotations:
      scaleshim/same-settings: |-
        {{- $copied := list }}
        {{- range .Values.autoscalingGroups }}{{ $copied = append $copied (printf "=%v:%v:%v" .minSize .maxSize .name) }}{{ end }}
        {{- with .Values.autoDiscovery.clusterName }}{{ $copied = append $copied (print "cluster-autoscaler-name=" .) }}{{ end }}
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
- apiVersion: v1
  kind: Secret
  metadata:
    name: autoscaler-credentials
    namespace: '{{ .Release.Namespace }}'
  data:
    TenantID: '{{ .Values.azureTenantID | b64enc }}'
    ClientID: '{{ .Values.azureClientID | b64enc }}'
    ClientSecret: '{{ .Values.azureClientSecret | b64enc }}'
    SubscriptionID: '{{ .Values.azureSubscriptionID | b64enc }}'
    ResourceGroup: '{{ .Values.azureResourceGroup | b64enc }}'
    VMType: '{{ .Values.azureVMType | b64enc }}'
nameOverride: azure-cluster-autoscaler
customArgs:
- --cloud-config=/etc/externalgrpc/client.yaml
extraVolumeMounts:
- name: externalgrpc
  mountPath: /etc/externalgrpc
  readOnly: true
- name: scaleshim-socket
  mountPath: /var/run/scaleshim
extraVolumes:
- name: externalgrpc
  configMap:
    name: autoscaler-externalgrpc
- name: scaleshim-socket
  emptyDir: {}
