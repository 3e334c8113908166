# Only for Azure scale sets that park their machines: see docs/parking.md.
# It lets scaleshim delete the Node of a parked machine, and needs Kubernetes 1.30 or later.
# make manifests generates this file from deploy/chart.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "scaleshim-parking.kube-system.cluster-autoscaler"
spec:
  # scaleshim shares the autoscaler's service account, so the autoscaler gains the verb too.
  # The autoscaler deletes no Node by itself, so this policy takes nothing away from it.
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: ["*"], resources: [nodes], operations: [DELETE]}
  matchConditions:
  - name: only-this-account
    expression: request.userInfo.username == "system:serviceaccount:kube-system:cluster-autoscaler"
  validations:
  - expression: has(oldObject.spec.taints) && oldObject.spec.taints.exists(t, t.key == "ToBeDeletedByClusterAutoscaler")
    message: this account may delete only Nodes that have the taint ToBeDeletedByClusterAutoscaler
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "scaleshim-parking.kube-system.cluster-autoscaler"
spec:
  policyName: "scaleshim-parking.kube-system.cluster-autoscaler"
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "scaleshim-parking.kube-system.cluster-autoscaler"
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "scaleshim-parking.kube-system.cluster-autoscaler"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "scaleshim-parking.kube-system.cluster-autoscaler"}
subjects:
- {kind: ServiceAccount, name: "cluster-autoscaler", namespace: "kube-system"}
