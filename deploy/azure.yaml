# Cluster Autoscaler with scaleshim, for Azure scale sets. The identity needs a federated credential for the service account.
# Fill in each YOUR_ value, and apply it with common.yaml: see docs/deployment.md.
# To convert an autoscaler that you already run, use the chart or scaleshim inject instead.
# make manifests generates this file from deploy/chart.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "cluster-autoscaler"
  namespace: "kube-system"
  annotations:
    azure.workload.identity/client-id: YOUR_CLIENT_ID
automountServiceAccountToken: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "cluster-autoscaler"
  namespace: "kube-system"
spec:
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: cluster-autoscaler
  template:
    metadata:
      labels:
        app: cluster-autoscaler
        app.kubernetes.io/name: cluster-autoscaler
        azure.workload.identity/use: "true"
      annotations:
        azure.workload.identity/skip-containers: cluster-autoscaler
    spec:
      dnsPolicy: ClusterFirst
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: cluster-autoscaler
      initContainers:
      - name: scaleshim
        # A native sidecar: it starts before the autoscaler and stops after it.
        restartPolicy: Always
        image: YOUR_IMAGE
        args:
        - serve
        - --cloud-provider=azure
        - --node-group-auto-discovery=label:cluster-autoscaler-enabled=true,cluster-autoscaler-name=YOUR_CLUSTER
        - --address=unix:///var/run/scaleshim/grpc.sock
        - --extra-address=127.0.0.1:8086
        - --metrics-address=:8087
        - --pod-events
        - --state-configmap=cluster-autoscaler-scaleshim
        env:
        - name: GOMEMLIMIT
          value: 200MiB
        - name: ARM_SUBSCRIPTION_ID
          value: YOUR_SUBSCRIPTION_ID
        - name: ARM_RESOURCE_GROUP
          value: YOUR_RESOURCE_GROUP
        - name: ARM_VM_TYPE
          value: vmss
        - name: AZURE_ENABLE_FORCE_DELETE
          value: "false"
        - name: AZURE_ENABLE_VMSS_ETAG
          value: "false"
        - name: ARM_USE_WORKLOAD_IDENTITY_EXTENSION
          value: "true"
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 50m
            memory: 80Mi
        volumeMounts:
        - mountPath: /var/run/scaleshim
          name: scaleshim-socket
        ports:
        - {name: shim-metrics, containerPort: 8087}
        # Holds the autoscaler back until the cloud has been read, which can take minutes for a large fleet.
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
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
      containers:
      - name: cluster-autoscaler
        image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.35.2
        command:
        - ./cluster-autoscaler
        - --cloud-provider=externalgrpc
        - --namespace=kube-system
        - --balance-similar-node-groups
        - --cloud-config=/etc/externalgrpc/client.yaml
        - --balancing-ignore-label=agentpool
        - --balancing-ignore-label=aks-managed-consolidated-additional-properties
        - --balancing-ignore-label=aks-managed-createOperationID
        - --balancing-ignore-label=aks-managed-creationSource
        - --balancing-ignore-label=aks-managed-operationID
        - --balancing-ignore-label=aks-managed-poolName
        - --balancing-ignore-label=aks-managed-resourceNameSuffix
        - --balancing-ignore-label=aksEngineVersion
        - --balancing-ignore-label=creationSource
        - --balancing-ignore-label=kubernetes.azure.com/agentpool
        - --balancing-ignore-label=kubernetes.azure.com/consolidated-additional-properties
        - --balancing-ignore-label=kubernetes.azure.com/node-image-version
        - --balancing-ignore-label=max
        - --balancing-ignore-label=min
        - --balancing-ignore-label=poolName
        - --balancing-ignore-label=resourceNameSuffix
        - --balancing-ignore-label=topology.disk.csi.azure.com/zone
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: SERVICE_ACCOUNT
          valueFrom:
            fieldRef:
              fieldPath: spec.serviceAccountName
        - name: ARM_SUBSCRIPTION_ID
          value: YOUR_SUBSCRIPTION_ID
        - name: ARM_RESOURCE_GROUP
          value: YOUR_RESOURCE_GROUP
        - name: ARM_VM_TYPE
          value: vmss
        - name: AZURE_ENABLE_FORCE_DELETE
          value: "false"
        - name: AZURE_ENABLE_VMSS_ETAG
          value: "false"
        - name: ARM_USE_WORKLOAD_IDENTITY_EXTENSION
          value: "true"
        imagePullPolicy: IfNotPresent
        resources:
          requests:
            cpu: 100m
            memory: 512Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/externalgrpc
          name: externalgrpc
          readOnly: true
        - mountPath: /var/run/scaleshim
          name: scaleshim-socket
        ports: [{containerPort: 8085}]
        livenessProbe:
          httpGet: {path: /health-check, port: 8085}
      volumes:
      - configMap:
          name: cluster-autoscaler-externalgrpc
        name: externalgrpc
      - emptyDir: {}
        name: scaleshim-socket
