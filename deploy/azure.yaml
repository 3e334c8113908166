# Cluster Autoscaler with scaleshim, for Azure scale sets.
# Fill in each YOUR_ value, and apply it with common.yaml: see docs/deployment.md.
# To convert an autoscaler that you already run, use scaleshim inject instead.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cluster-autoscaler
  namespace: kube-system
  annotations:
    # The identity needs a federated credential for this service account.
    azure.workload.identity/client-id: YOUR_CLIENT_ID
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster-autoscaler
  namespace: kube-system
spec:
  replicas: 1
  selector:
    matchLabels: {app: cluster-autoscaler}
  template:
    metadata:
      labels:
        app: cluster-autoscaler
        app.kubernetes.io/name: cluster-autoscaler
        azure.workload.identity/use: "true"
      annotations:
        # Only scaleshim calls the cloud.
        azure.workload.identity/skip-containers: cluster-autoscaler
    spec:
      serviceAccountName: cluster-autoscaler
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      # Once the autoscaler has exited, scaleshim may need 10 s for open calls, and
      # 130 s to finish its writes.
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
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
            # For scaleshim status, and grpcurl through a port-forward.
            - --extra-address=127.0.0.1:8086
            - --metrics-address=:8087
            # Tells pending pods why capacity failed.
            - --pod-events
          env:
            # Has Go collect garbage before the memory limit is reached. Raise both together.
            - {name: GOMEMLIMIT, value: 200MiB}
            - {name: ARM_SUBSCRIPTION_ID, value: YOUR_SUBSCRIPTION_ID}
            - {name: ARM_RESOURCE_GROUP, value: YOUR_RESOURCE_GROUP}
            - {name: ARM_USE_WORKLOAD_IDENTITY_EXTENSION, value: "true"}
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
      containers:
        - name: cluster-autoscaler
          # Use the release that matches the cluster's minor version.
          image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.35.2
          command:
            - /cluster-autoscaler
            - --cloud-provider=externalgrpc
            - --cloud-config=/etc/externalgrpc/client.yaml
            - --namespace=kube-system
            - --balance-similar-node-groups
            # These differ between groups that should be balanced.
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
          ports:
            - {name: metrics, containerPort: 8085}
          livenessProbe:
            httpGet: {path: /health-check, port: metrics}
            timeoutSeconds: 5
          # It caches every pod and node, so its memory grows with the cluster.
          resources:
            requests: {cpu: 100m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: externalgrpc, mountPath: /etc/externalgrpc, readOnly: true}
            - {name: scaleshim-socket, mountPath: /var/run/scaleshim}
      volumes:
        - name: externalgrpc
          configMap: {name: cluster-autoscaler-externalgrpc}
        - name: scaleshim-socket
          emptyDir: {}
