apiVersion: apps/v1
kind: Deployment
metadata:
  name: autoscaler
spec:
  selector:
    matchLabels:
      app: autoscaler
  template:
    metadata:
      labels:
        app: autoscaler
    spec:
      containers:
      - args: [--cloud-provider, azure, --cloud_config=/etc/kubernetes/azure.json, --nodes, "1:10:pool", --balancing-label=pool]
        env:
        - name: ARM_CLIENT_SECRET
          valueFrom:
            secretKeyRef:
              key: ClientSecret
              name: azure
        - name: ARM_USE_MANAGED_IDENTITY_EXTENSION
          value: "false"
        envFrom:
        - configMapRef:
            name: azure
        image: registry.example/ca:v1
        name: main
        securityContext:
          runAsUser: 0
        volumeMounts:
        - mountPath: /etc/kubernetes/azure.json
          name: azure-json
      - name: scaleshim
        image: registry.example/scaleshim:v1
        args:
        - serve
        - --read-only
        - --cloud-provider=azure
        - --cloud-config=/etc/kubernetes/azure.json
        - --nodes=1:10:pool
        - --address=127.0.0.1:8086
        - --metrics-address=:8087
        - --state-configmap=autoscaler-scaleshim
        env:
        - {name: GOMEMLIMIT, value: 200MiB}
        - name: ARM_CLIENT_SECRET
          valueFrom:
            secretKeyRef:
              key: ClientSecret
              name: azure
        - name: ARM_USE_MANAGED_IDENTITY_EXTENSION
          value: "false"
        envFrom:
        - configMapRef:
            name: azure
        volumeMounts:
        - mountPath: /etc/kubernetes/azure.json
          name: azure-json
          readOnly: true
        ports:
        - {name: shim-metrics, containerPort: 8087}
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
          runAsUser: 0
      initContainers: [] # none yet
      terminationGracePeriodSeconds: 300
      volumes:
      - hostPath:
          path: /etc/kubernetes/azure.json
        name: azure-json
status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "autoscaler-scaleshim"
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: ["autoscaler-scaleshim"], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "autoscaler-scaleshim"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "autoscaler-scaleshim"}
subjects:
- {kind: ServiceAccount, name: "default", namespace: ""}
