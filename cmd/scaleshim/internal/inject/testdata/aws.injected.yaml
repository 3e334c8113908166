# Production's autoscaler.
apiVersion: v1
kind: ServiceAccount
metadata: {name: autoscaler, namespace: ops} # odd spacing stays
---
# The workload.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: autoscaler
  namespace: ops
spec:
  selector:
    matchLabels: {app: autoscaler}
  template:
    metadata:
      labels: {app: autoscaler}
      annotations:
        note: |
          Folded text keeps its lines.
    spec:
      terminationGracePeriodSeconds: 30 # was enough
      containers:
        - name: autoscaler
          image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.35.2
          command:
            - ./cluster-autoscaler
            - --cloud-provider=externalgrpc # the cloud
            - '--balance-similar-node-groups=false'
            - --balancing-ignore-label=lifecycle
            # - --v=4

            - --cloud-config=/etc/externalgrpc/client.yaml
            - --balancing-ignore-label=alpha.eksctl.io/instance-id
            - --balancing-ignore-label=alpha.eksctl.io/nodegroup-name
            - --balancing-ignore-label=eks.amazonaws.com/nodegroup
            - --balancing-ignore-label=eks.amazonaws.com/nodegroup-image
            - --balancing-ignore-label=eks.amazonaws.com/sourceLaunchTemplateId
            - --balancing-ignore-label=eks.amazonaws.com/sourceLaunchTemplateVersion
            - --balancing-ignore-label=k8s.amazonaws.com/eniConfig
            - --balancing-ignore-label=nodegroup-name
            - --balancing-ignore-label=topology.ebs.csi.aws.com/zone
            - --balancing-ignore-label=topology.k8s.aws/zone-id
          env:
            - {name: STAGE, value: prod}
            - {name: CLUSTER, value: $(STAGE)-1}
            - {name: GOMEMLIMIT, value: 2GiB}
            - {name: AWS_REGION, value: eu-west-1} # Ireland
            - {name: https_proxy, value: "http://proxy.example:3128"}
          resources:
            limits: {cpu: 1, memory: 3Gi}
          volumeMounts:
            - name: keys
              mountPath: /home/nonroot/.aws
            - name: externalgrpc
              mountPath: /etc/externalgrpc
              readOnly: true
            - name: scaleshim-socket
              mountPath: /var/run/scaleshim
      # Static keys.
      volumes:
        - name: keys
          secret: {secretName: aws, defaultMode: 0440}
        - name: externalgrpc
          configMap:
            name: autoscaler-externalgrpc
        - name: scaleshim-socket
          emptyDir: {}
      initContainers:
        - name: scaleshim
          restartPolicy: Always
          image: registry.example/scaleshim:v1
          args:
            - serve
            - --cloud-provider=aws
            # The GPU pool.
            - --nodes=0:4:gpu # costly
            - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/$(CLUSTER)
            - --address=unix:///var/run/scaleshim/grpc.sock
            - --extra-address=127.0.0.1:8086
            - --metrics-address=:8087
            - --pod-events
            - --state-configmap=autoscaler-scaleshim
          env:
            - {name: GOMEMLIMIT, value: 200MiB}
            - {name: STAGE, value: prod}
            - {name: CLUSTER, value: $(STAGE)-1}
            - {name: AWS_REGION, value: eu-west-1}
            - {name: https_proxy, value: "http://proxy.example:3128"}
            - name: HOME
              value: /home/nonroot
          volumeMounts:
            - name: keys
              mountPath: /home/nonroot/.aws
              readOnly: true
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

# The end of the workload.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: autoscaler-externalgrpc
  namespace: ops
data:
  client.yaml: |
    address: unix:///var/run/scaleshim/grpc.sock
    grpc_timeout: 30s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "autoscaler-scaleshim"
  namespace: ops
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: ["autoscaler-scaleshim"], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "autoscaler-scaleshim"
  namespace: ops
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "autoscaler-scaleshim"}
subjects:
  - {kind: ServiceAccount, name: "default", namespace: "ops"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-priority-expander, namespace: ops}
data:
  priorities: |-
    10:
      - .*
