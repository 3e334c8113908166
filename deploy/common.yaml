# What both clouds share. Apply it together with aws.yaml or azure.yaml.
# make manifests generates this file from deploy/chart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: "cluster-autoscaler-externalgrpc"
  namespace: "kube-system"
data:
  client.yaml: |
    address: unix:///var/run/scaleshim/grpc.sock
    grpc_timeout: 30s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "scaleshim:kube-system:cluster-autoscaler"
rules:
# To taint a node, drain it, and say why.
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
# To tell whether a pod may be evicted, and would come back.
- {apiGroups: [""], resources: [replicationcontrollers], verbs: [list, watch]}
- {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
# To predict where the scheduler would put a pod.
- {apiGroups: [""], resources: [namespaces, persistentvolumeclaims, persistentvolumes, services], verbs: [list, watch]}
- {apiGroups: [storage.k8s.io], resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "scaleshim:kube-system:cluster-autoscaler"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "scaleshim:kube-system:cluster-autoscaler"}
subjects:
- {kind: ServiceAccount, name: "cluster-autoscaler", namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "cluster-autoscaler"
  namespace: "kube-system"
rules:
# The status report.
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: ["cluster-autoscaler-status"]
  verbs: [get, update, delete]
# For --expander=priority, which watches the whole namespace.
- {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
# Leader election. RBAC cannot limit a create to one name.
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "cluster-autoscaler-scaleshim"
  namespace: "kube-system"
rules:
# scaleshim creates this ConfigMap itself, so that no deployment tool resets it.
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: ["cluster-autoscaler-scaleshim"], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "cluster-autoscaler"
  namespace: "kube-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "cluster-autoscaler"}
subjects:
- {kind: ServiceAccount, name: "cluster-autoscaler", namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "cluster-autoscaler-scaleshim"
  namespace: "kube-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "cluster-autoscaler-scaleshim"}
subjects:
- {kind: ServiceAccount, name: "cluster-autoscaler", namespace: "kube-system"}
