apiVersion: apps/v1
kind: Deployment
metadata:
  name: autoscaler
  resourceVersion: "812"
  uid: 0b0e9f0c-3a52-4a0b-8a53-6d0c0c1f2a11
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
      initContainers: [] # none yet
      terminationGracePeriodSeconds: 300
      volumes:
      - hostPath:
          path: /etc/kubernetes/azure.json
        name: azure-json
status: {}
